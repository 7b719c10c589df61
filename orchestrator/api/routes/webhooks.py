"""Routes that list a webhook's deliveries and send a test event."""

from typing import Annotated

from fastapi import Query

from orchestrator.api import entry
from orchestrator.api.entry import Actor
from orchestrator.api.lists import Listing
from orchestrator.api.services import Use
from orchestrator.infra.db.paging import Paging
from orchestrator.infra.resources.change import Change
from orchestrator.operations.notifications import deliveries
from orchestrator.operations.notifications.deliveries import DeliveryView
from orchestrator.operations.notifications.tables import Delivery

router = entry.router("webhooks")


@router.get("/webhooks/{id}/deliveries")
async def list_deliveries(
    use: Use, actor: Actor, id: str, paging: Annotated[Paging, Query()]
) -> Listing[DeliveryView]:
    """Newest first."""
    async with use.database.reading() as tx:
        webhook = await use.configuration.stores["webhooks"].get(tx, actor, id)
        page = await deliveries.log(tx, webhook, paging)
        return Listing(items=list(map(deliveries.view, page.items)), next_cursor=page.next_cursor)


@router.post("/webhooks/{id}/test", status_code=202)
async def send_test_delivery(use: Use, actor: Actor, id: str) -> DeliveryView:
    """Sends a `webhook.test` event, once. The delivery log shows what came of it."""
    actor.require(to="test a webhook")

    # Run as a configuration change, so that the webhook cannot be deleted in the meantime.
    async def write(change: Change) -> Delivery:
        webhook = await use.configuration.stores["webhooks"].get(change.tx, actor, id)
        return await use.deliveries.add_test(change.tx, webhook)

    delivery, _ = await use.configuration.change(actor, write)
    return deliveries.view(delivery)
