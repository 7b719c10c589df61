"""Routes that list a webhook's deliveries and send a test event."""

from typing import Annotated

from fastapi import Query

from orchestrator.api import routing
from orchestrator.api.pagination import Listing
from orchestrator.api.routing import Actor
from orchestrator.api.services import ServicesDep
from orchestrator.infra.db.paging import Paging
from orchestrator.infra.resources.change import Change
from orchestrator.operations.notifications import deliveries
from orchestrator.operations.notifications.deliveries import DeliveryView
from orchestrator.operations.notifications.tables import Delivery

router = routing.router("webhooks")


@router.get("/webhooks/{id}/deliveries")
async def list_deliveries(
    services: ServicesDep, actor: Actor, id: str, paging: Annotated[Paging, Query()]
) -> Listing[DeliveryView]:
    """Newest first."""
    async with services.database.reading() as tx:
        webhook = await services.configuration.stores["webhooks"].get(tx, actor, id)
        page = await deliveries.log(
            tx, webhook.tenant_id, Delivery.webhook_id == webhook.id, paging
        )
        return Listing(items=list(map(deliveries.view, page.items)), next_cursor=page.next_cursor)


@router.post("/webhooks/{id}/test", status_code=202)
async def send_test_delivery(services: ServicesDep, actor: Actor, id: str) -> DeliveryView:
    """Sends a `webhook.test` event, once. The delivery log shows what came of it."""
    actor.require(to="test a webhook")

    # Run as a configuration change, so that the webhook cannot be deleted in the meantime.
    async def write(change: Change) -> Delivery:
        webhook = await services.configuration.stores["webhooks"].get(change.tx, actor, id)
        return await services.deliveries.add_test(change.tx, webhook)

    delivery, _ = await services.configuration.change(actor, write)
    return deliveries.view(delivery)
