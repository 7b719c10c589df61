"""Creates webhook deliveries from sealed audit events, in the background.

A webhook's position advances under its row lock, in the transaction that adds the deliveries, so
each is created once however many workers run. A slow receiver's backlog stays in the audit chain.
"""

from sqlalchemy import func, select

from orchestrator.infra.audit.tables import AuditEvent, AuditLink
from orchestrator.infra.db.database import Database, Tx
from orchestrator.infra.db.prepared import Query
from orchestrator.operations.notifications.deliveries import Deliveries, free_slots
from orchestrator.operations.notifications.notices import WEBHOOK_EVENTS, notice_of
from orchestrator.operations.notifications.tables import Webhook

_BATCH = 2000
_HEAD = (
    select(func.max(AuditLink.position))
    .where(AuditLink.tenant_id == Webhook.tenant_id)
    .scalar_subquery()
)
_BEHIND = Query(select(Webhook.tenant_id, Webhook.id, _HEAD).where(Webhook.position < _HEAD))


class AuditFollower:
    def __init__(self, database: Database, deliveries: Deliveries, public_url: str):
        self._database = database
        self._deliveries = deliveries
        self._public_url = public_url

    async def follow(self) -> None:
        for tenant_id, id, head in await self._database.fetch(_BEHIND):
            async with self._database.transaction() as tx:
                lock = {"skip_locked": True, "key_share": True}
                webhook = await tx.get(Webhook, (tenant_id, id), with_for_update=lock)
                if webhook and webhook.position < head:
                    await self._advance(tx, webhook, head)

    async def _advance(self, tx: Tx, webhook: Webhook, head: int) -> None:
        if webhook.gone_at:
            webhook.position = head
            return
        if not (most := await free_slots(tx, webhook)):
            return
        until = min(head, webhook.position + _BATCH)
        types = [
            type for type, occasion in WEBHOOK_EVENTS.items() if occasion in webhook.spec.events
        ]
        query = (
            select(AuditLink.position, AuditEvent)
            .join(AuditEvent, AuditEvent.id == AuditLink.event_id)
            .where(AuditLink.tenant_id == webhook.tenant_id)
            .where(AuditLink.position.between(webhook.position + 1, until))
            .where(AuditEvent.type.in_(types), AuditEvent.seq > webhook.after_seq)
            .order_by(AuditLink.position)
        )
        found = list(await tx.execute(query.limit(most)))
        for _, event in found:
            if keyed := await notice_of(tx, event, self._public_url):
                await self._deliveries.add(tx, webhook, *keyed)
        webhook.position = found[-1].position if len(found) == most else until
