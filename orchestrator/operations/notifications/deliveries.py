"""The log of deliveries to webhooks and people. A row commits with the start of its workflow."""

import secrets
from collections.abc import Sequence
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, delete, func, select
from sqlalchemy.dialects.postgresql import insert

from orchestrator.domain.clock import now
from orchestrator.domain.errors import Invalid, TooMany
from orchestrator.domain.model import Model
from orchestrator.domain.temporal import DELIVERY_WORKFLOW
from orchestrator.identity.tables import User
from orchestrator.infra.db.database import Database, Tx
from orchestrator.infra.db.paging import Page, Paging, page
from orchestrator.infra.db.tables import new_id
from orchestrator.infra.outbox.outbox import Outbox, Topic
from orchestrator.infra.workflows.recovery import LiveWork
from orchestrator.operations.notifications.channels import AnyChannel
from orchestrator.operations.notifications.notices import (
    CHANNEL_MESSAGES,
    CHANNEL_TEST,
    TASK_PUSH,
    TEST,
    Notice,
)
from orchestrator.operations.notifications.recipients import USER
from orchestrator.operations.notifications.tables import (
    ChannelRow,
    Delivery,
    DeliveryStatus,
    PlannedMessage,
    Webhook,
)

MAX_PER_WEBHOOK = 16
"""The most deliveries to one webhook, or through one channel, that may be in progress."""
RETENTION = timedelta(days=7)
_PRUNE_BATCH = 5000

PENDING_DELIVERIES = LiveWork(
    DELIVERY_WORKFLOW,
    select(Delivery.id, Delivery.tenant_id).where(Delivery.next_attempt_at.is_not(None)),
    Delivery.seq,
)


class DeliveryView(Model):
    id: str
    event: Notice
    status: DeliveryStatus
    attempts: int
    last_status_code: int | None
    last_error: str | None
    last_attempt_at: datetime | None
    next_attempt_at: datetime | None
    created_at: datetime


def view(delivery: Delivery) -> DeliveryView:
    columns = {f: getattr(delivery, f) for f in DeliveryView.model_fields if f != "event"}
    return DeliveryView(event=delivery.notice, **columns)


async def log(tx: Tx, tenant_id: str, which: ColumnElement[bool], paging: Paging) -> Page[Delivery]:
    query = select(Delivery).filter_by(tenant_id=tenant_id).where(which)
    return await page(tx, query, Delivery.seq, paging, newest_first=True)


async def free_slots(tx: Tx, tenant_id: str, which: ColumnElement[bool]) -> int:
    """Returns how many more deliveries a webhook or a channel can take now."""
    due = select(func.count()).where(
        Delivery.tenant_id == tenant_id, which, Delivery.next_attempt_at <= now()
    )
    return max(MAX_PER_WEBHOOK - (await tx.scalar(due) or 0), 0)


async def _require_a_slot(tx: Tx, tenant_id: str, which: ColumnElement[bool], noun: str) -> None:
    if not await free_slots(tx, tenant_id, which):
        raise TooMany(
            f"{MAX_PER_WEBHOOK} deliveries to this {noun} are under way. Try again shortly."
        )


class Deliveries:
    def __init__(self, database: Database, outbox: Outbox):
        self._database = database
        self._outbox = outbox

    async def add(self, tx: Tx, webhook: Webhook, key: str, notice: Notice) -> Delivery | None:
        """Adds a delivery, unless the webhook already has one with this key."""
        return await self._add(tx, webhook.tenant_id, key, notice, webhook_id=webhook.id)

    async def add_batch(
        self, tx: Tx, row: ChannelRow, key: str, recipient: str, planned: Sequence[PlannedMessage]
    ) -> None:
        messages = [{"surfaceId": each.surface_id, "reason": each.reason} for each in planned]
        data = {"recipient": recipient, "messages": messages}
        notice = Notice(type=CHANNEL_MESSAGES, timestamp=now(), data=data)
        await self._add(tx, row.tenant_id, new_id(), notice, channel=key, recipient=recipient)

    async def add_push(self, tx: Tx, tenant_id: str, channel: str, config_key: str) -> str:
        notice = Notice(type=TASK_PUSH, timestamp=now(), data={})
        to = {"channel": channel, "recipient": config_key}
        delivery = await self._add(tx, tenant_id, new_id(), notice, **to)
        assert delivery
        return delivery.id

    async def _add(
        self, tx: Tx, tenant_id: str, key: str, notice: Notice, **destination: str
    ) -> Delivery | None:
        row = insert(Delivery).values(
            id=f"msg_{secrets.token_hex(16)}",
            tenant_id=tenant_id,
            key=key,
            notice=notice,
            status=DeliveryStatus.PENDING,
            attempts=0,
            next_attempt_at=now(),
            created_at=now(),
            **destination,
        )
        delivery = await tx.scalar(row.on_conflict_do_nothing().returning(Delivery))
        if delivery:
            self._outbox.send(tx, Topic.START_DELIVERY, delivery.id)
        return delivery

    async def add_test(self, tx: Tx, webhook: Webhook) -> Delivery:
        await _require_a_slot(tx, webhook.tenant_id, Delivery.webhook_id == webhook.id, "webhook")
        data = {"tenantId": webhook.tenant_id, "webhookId": webhook.id}
        notice = Notice(type=TEST, timestamp=now(), data=data)
        delivery = await self.add(tx, webhook, new_id(), notice)
        assert delivery
        return delivery

    async def add_channel_test(
        self, tx: Tx, channel: AnyChannel, row: ChannelRow, user: User
    ) -> Delivery:
        key = channel.key_of(row)
        await _require_a_slot(tx, row.tenant_id, Delivery.channel == key, channel.noun)
        if not await channel.reachable(tx, row, [user]):
            raise Invalid(
                f"This {channel.noun} cannot reach {user.id!r}. {channel.how_to_reach}",
                code="user_unreachable",
            )
        data = {"recipient": USER + user.id, "messages": []}
        notice = Notice(type=CHANNEL_TEST, timestamp=now(), data=data)
        delivery = await self._add(tx, row.tenant_id, new_id(), notice, channel=key)
        assert delivery
        return delivery

    async def prune(self) -> None:
        old = select(Delivery.id).where(Delivery.created_at < now() - RETENTION)
        batch = old.limit(_PRUNE_BATCH).with_for_update(skip_locked=True)
        async with self._database.transaction() as tx:
            await tx.execute(delete(Delivery).where(Delivery.id.in_(batch)))
