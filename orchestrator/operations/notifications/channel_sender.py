"""Hands a delivery to its channel, after checking again that each message is still wanted."""

from collections.abc import Sequence

from sqlalchemy import select

from orchestrator.domain.errors import Conflict
from orchestrator.engine.surfaces import votes
from orchestrator.engine.surfaces.tables import Surface
from orchestrator.identity.tables import User
from orchestrator.infra.db.database import Database, Tx
from orchestrator.infra.resources.resource import in_tenant
from orchestrator.operations.notifications import recipients
from orchestrator.operations.notifications.channels import AnyChannel, Batch, Message, Outcome
from orchestrator.operations.notifications.notices import surface_link
from orchestrator.operations.notifications.recipients import PLACE, USER
from orchestrator.operations.notifications.tables import Delivery, Reason


class ChannelSender:
    def __init__(self, database: Database, channels: Sequence[AnyChannel], public_url: str):
        self._database = database
        self._channels = {channel.name: channel for channel in channels}
        self._public_url = public_url

    async def send(self, delivery: Delivery) -> Outcome | None:
        """Returns None if nothing is left to tell, or nobody to tell it to."""
        name, _, seq = (delivery.channel or "").partition(":")
        channel, recipient = self._channels[name], delivery.notice.data["recipient"]
        user = place = None
        async with self._database.reading() as tx:
            rows = in_tenant(channel.table, delivery.tenant_id)
            if (row := await tx.scalar(rows.filter_by(seq=int(seq)))) is None:
                return None
            if recipient.startswith(USER):
                user = await tx.get(User, (delivery.tenant_id, recipient.removeprefix(USER)))
                if user is None or not await channel.reachable(tx, row, [user]):
                    return None
            else:
                place = recipient.removeprefix(PLACE)
            messages = await self._still_wanted(tx, delivery, user)
        if place is not None and place not in channel.places(row):
            messages = [message for message in messages if message.reason is Reason.CHANGED]
        if not messages and not delivery.is_test:
            return None
        try:
            batch = Batch(delivery.id, delivery.created_at, user, place, messages)
            return await channel.send(row, batch)
        except Conflict as problem:
            return Outcome(error=problem.code)

    async def _still_wanted(self, tx: Tx, delivery: Delivery, user: User | None) -> list[Message]:
        reasons: dict[str, list[Reason]] = {}
        for each in delivery.notice.data["messages"]:
            reasons.setdefault(each["surfaceId"], []).append(Reason(each["reason"]))
        voters = recipients.voters_of(await votes.for_surfaces(tx, list(reasons)))
        query = select(Surface).where(Surface.id.in_(list(reasons)))
        messages = []
        for surface in await tx.scalars(query.order_by(Surface.expires_at, Surface.seq)):
            may_answer = user is not None and recipients.waits_for(surface, user, voters)
            is_news = may_answer if user else recipients.is_open(surface)
            if wanted := [it for it in reasons[surface.id] if is_news or it is Reason.CHANGED]:
                link = surface_link(surface, self._public_url)
                messages.append(Message(wanted[0], surface, link, may_answer))
        return messages
