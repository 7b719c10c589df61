"""Decides who each channel tells of a surface, and when.

Audit events and reminders become planned messages. Those that are due for one recipient become a
delivery. All of it happens under the channel's row lock, so it happens once however many workers
run, and a restart loses nothing.
"""

from collections.abc import Collection, Sequence
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import (
    Select,
    Text,
    bindparam,
    cast,
    delete,
    exists,
    func,
    literal,
    or_,
    select,
    union_all,
    update,
)
from sqlalchemy.dialects.postgresql import ARRAY, insert

from orchestrator.domain.clock import now
from orchestrator.engine.surfaces import votes
from orchestrator.engine.surfaces.tables import Surface
from orchestrator.identity.tables import User
from orchestrator.infra.audit.tables import AuditEvent
from orchestrator.infra.db.database import Database, Tx
from orchestrator.infra.db.prepared import Query
from orchestrator.infra.resources.resource import in_tenant
from orchestrator.operations.audit_positions import head_for, take_events
from orchestrator.operations.notifications import recipients
from orchestrator.operations.notifications.channels import AnyChannel
from orchestrator.operations.notifications.deliveries import Deliveries, free_slots
from orchestrator.operations.notifications.notices import WEBHOOK_EVENTS, Occasion, is_for_people
from orchestrator.operations.notifications.recipients import PLACE, USER
from orchestrator.operations.notifications.tables import (
    ChannelRow,
    Delivery,
    DeliveryStatus,
    PlannedMessage,
    Reason,
)

_BATCH = 250
_EVENT_TYPES = [type for type, it in WEBHOOK_EVENTS.items() if it is not Occasion.RUN_FINISHED]
_RECIPIENT_NOT_CHOSEN = ""
"""The recipient of a reminder until it falls due, since who may answer can change."""


class Planner:
    def __init__(self, database: Database, deliveries: Deliveries, channels: Sequence[AnyChannel]):
        self._database = database
        self._deliveries = deliveries
        self._channels = {channel.name: channel for channel in channels}
        self._with_work = Query(select(union_all(*map(_rows_with_work, channels)).subquery()))

    async def plan(self) -> None:
        for name, tenant_id, id, head in await self._database.fetch(self._with_work, now=now()):
            channel = self._channels[name]
            async with self._database.transaction() as tx:
                lock = {"skip_locked": True, "key_share": True}
                if row := await tx.get(channel.table, (tenant_id, id), with_for_update=lock):
                    plan = _Plan(tx, channel, row)
                    await plan.follow_events(head or 0)
                    await plan.remind()
                    await plan.deliver(self._deliveries)

    async def prune(self) -> None:
        """Deletes what deleted channels had planned. Others delete theirs as a surface settles."""
        settled = exists().where(
            Surface.id == PlannedMessage.surface_id, Surface.settled_at < now() - timedelta(days=7)
        )
        async with self._database.transaction() as tx:
            await tx.execute(delete(PlannedMessage).where(settled))


def _rows_with_work(channel: AnyChannel) -> Select[*tuple[Any, ...]]:
    table, head = channel.table, head_for(channel.table)
    key = literal(f"{channel.name}:") + cast(table.seq, Text)
    is_due = exists().where(
        PlannedMessage.channel == key, PlannedMessage.due_at <= bindparam("now")
    )
    rows = select(literal(channel.name), table.tenant_id, table.id, head)
    return rows.where(or_(table.position < head, is_due))


class _Plan:
    """The planned messages of one channel, whose row is locked."""

    def __init__(self, tx: Tx, channel: AnyChannel, row: ChannelRow):
        self._tx = tx
        self._channel = channel
        self._row = row
        self._key = channel.key_of(row)
        self._own = PlannedMessage.channel == self._key
        self._users: dict[tuple[str, ...], list[User]] = {}

    async def follow_events(self, head: int) -> None:
        if self._row.position < head:
            for event in await take_events(self._tx, self._row, head, _EVENT_TYPES, _BATCH):
                await self._follow(event)

    async def remind(self) -> None:
        due = select(Surface).join(PlannedMessage, PlannedMessage.surface_id == Surface.id)
        due = due.where(self._own, PlannedMessage.recipient == _RECIPIENT_NOT_CHOSEN)
        due = due.where(PlannedMessage.due_at <= now())
        for surface in list(await self._tx.scalars(due.limit(_BATCH))):
            users = await self._pending_recipients(surface)
            await self._add(surface, Reason.REMINDER, users, now())
            await self._plan_reminder(surface)

    async def deliver(self, deliveries: Deliveries) -> None:
        due = (self._own, PlannedMessage.due_at <= now())
        waiting = (
            select(PlannedMessage.recipient)
            .where(*due, PlannedMessage.recipient != _RECIPIENT_NOT_CHOSEN)
            .group_by(PlannedMessage.recipient)
            .order_by(func.min(PlannedMessage.seq))
        )
        slots = await free_slots(self._tx, self._row.tenant_id, Delivery.channel == self._key)
        for recipient in list(await self._tx.scalars(waiting)):
            if not slots:
                return
            theirs = (*due, PlannedMessage.recipient == recipient)
            if (free_at := await self._busy_until(recipient)) is None:
                # If a pause ends early, what it has put off goes along.
                unsent = select(PlannedMessage).where(self._own, PlannedMessage.due_at.is_not(None))
                first = unsent.filter_by(recipient=recipient).order_by(PlannedMessage.seq)
                messages = list(await self._tx.scalars(first.limit(self._channel.batch_size)))
                await deliveries.add_batch(self._tx, self._row, self._key, recipient, messages)
                for message in messages:
                    message.due_at = None
                    if message.reason is Reason.CHANGED:
                        await self._tx.delete(message)
                slots -= 1
            elif free_at > now():
                await self._tx.execute(update(PlannedMessage).where(*theirs).values(due_at=free_at))

    async def _busy_until(self, recipient: str) -> datetime | None:
        """A recipient has one delivery at a time, so that a change cannot overtake its message."""
        theirs = select(Delivery).filter_by(channel=self._key, recipient=recipient)
        counted = theirs.where(Delivery.status != DeliveryStatus.SKIPPED)
        last = await self._tx.scalar(counted.order_by(Delivery.seq.desc()).limit(1))
        if last is None or last.last_attempt_at is None or last.next_attempt_at:
            return last.next_attempt_at if last else None
        ends = await self._end_of_pause(recipient, last.last_attempt_at)
        return ends if ends > now() else None

    async def _end_of_pause(self, recipient: str, began: datetime) -> datetime:
        """A pause ends halfway to the nearest expiry at the latest, to leave time to answer."""
        ends = began + timedelta(seconds=self._channel.pause_seconds(self._row))
        if ends <= now():
            return ends
        expiry = await self._tx.scalar(
            select(func.min(Surface.expires_at))
            .join(PlannedMessage, PlannedMessage.surface_id == Surface.id)
            .where(self._own, PlannedMessage.recipient == recipient)
            .where(PlannedMessage.due_at <= now(), Surface.expires_at > now())
        )
        return min(ends, began + (expiry - began) / 2) if expiry else ends

    async def _follow(self, event: AuditEvent) -> None:
        surface = await self._tx.get(Surface, event.data.get("surfaceId"))
        if surface is None or not is_for_people(surface):
            return
        occasion = WEBHOOK_EVENTS[event.type]
        places = [PLACE + place for place in self._channel.places(self._row)]
        if occasion is Occasion.SURFACE_OPENED:
            if surface.is_pending:
                users = await self._pending_recipients(surface)
                await self._add(surface, Reason.OPENED, [*users, *places], now())
                await self._plan_reminder(surface)
            return

        about = (self._own, PlannedMessage.surface_id == surface.id)
        rows = select(PlannedMessage.recipient, PlannedMessage.reason, PlannedMessage.due_at)
        planned = list(await self._tx.execute(rows.where(*about)))
        if self._channel.follows_changes:
            told = {to for to, why, due_at in planned if why is not Reason.OPENED or not due_at}
            await self._add(surface, Reason.CHANGED, told - {_RECIPIENT_NOT_CHOSEN}, now())
        if not surface.is_pending:
            unwanted = delete(PlannedMessage).where(*about, PlannedMessage.reason != Reason.CHANGED)
            await self._tx.execute(unwanted)
        elif occasion is Occasion.SURFACE_ESCALATED:
            users = await self._pending_recipients(surface)
            added = set(users) - {each.recipient for each in planned}
            await self._add(surface, Reason.ESCALATED, [*added, *places], now())

    async def _plan_reminder(self, surface: Surface) -> None:
        before = self._row.spec.remind_before_seconds
        due_at = recipients.next_reminder(surface.created_at, surface.expires_at, before, now())
        await self._add(surface, Reason.REMINDER, [_RECIPIENT_NOT_CHOSEN], due_at)

    async def _pending_recipients(self, surface: Surface) -> list[str]:
        """Returns the recipients who may answer, have not voted, and can be reached."""
        labels = tuple(surface.audience)
        if labels not in self._users:
            named = User.labels.op("&&", is_comparison=True)(cast(labels, ARRAY(Text)))
            users = await self._tx.scalars(in_tenant(User, surface.tenant_id).where(named))
            self._users[labels] = await self._channel.reachable(self._tx, self._row, list(users))
        voters = recipients.voters_of(await votes.for_surfaces(self._tx, [surface.id]))
        users_left = (u for u in self._users[labels] if recipients.waits_for(surface, u, voters))
        return [USER + user.id for user in users_left]

    async def _add(
        self, surface: Surface, reason: Reason, to: Collection[str], due_at: datetime | None
    ) -> None:
        if not to:
            return
        row = insert(PlannedMessage).values(
            channel=self._key, surface_id=surface.id, reason=reason, due_at=due_at
        )
        again = row.on_conflict_do_update(
            constraint="planned_messages_pkey", set_={"due_at": row.excluded.due_at}
        )
        await self._tx.execute(again, [{"recipient": recipient} for recipient in sorted(to)])
