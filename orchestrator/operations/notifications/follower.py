"""Creates webhook deliveries from sealed audit events, in the background.

A webhook's position advances under its row lock, in the transaction that adds the deliveries, so
each is created once however many workers run. A slow receiver's backlog stays in the audit chain.
"""

from sqlalchemy import select

from orchestrator.infra.db.database import Database, Tx
from orchestrator.infra.db.prepared import Query
from orchestrator.operations.audit_positions import head_for, take_events
from orchestrator.operations.notifications.deliveries import Deliveries, free_slots
from orchestrator.operations.notifications.notices import WEBHOOK_EVENTS, notice_of
from orchestrator.operations.notifications.tables import Delivery, Webhook

_HEAD = head_for(Webhook)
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
        if not (most := await free_slots(tx, webhook.tenant_id, Delivery.webhook_id == webhook.id)):
            return
        types = [
            type for type, occasion in WEBHOOK_EVENTS.items() if occasion in webhook.spec.events
        ]
        for event in await take_events(tx, webhook, head, types, most):
            if keyed := await notice_of(tx, event, self._public_url):
                await self._deliveries.add(tx, webhook, *keyed)
