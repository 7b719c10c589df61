"""Routes that list a channel's deliveries and send a test message."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import Field
from pydantic.alias_generators import to_snake

from orchestrator.api import routing
from orchestrator.api.pagination import Listing
from orchestrator.api.routing import Actor
from orchestrator.api.services import ServicesDep
from orchestrator.domain.model import Id, Model
from orchestrator.infra.db.paging import Paging
from orchestrator.infra.resources.change import Change
from orchestrator.infra.resources.configuration import Configuration
from orchestrator.operations.notifications import deliveries
from orchestrator.operations.notifications.channels import AnyChannel, Channel
from orchestrator.operations.notifications.deliveries import DeliveryView
from orchestrator.operations.notifications.tables import Delivery


class ChannelTest(Model):
    user_id: Id | None = Field(None, description="Who gets the message. By default, you.")


def routers(configuration: Configuration) -> list[APIRouter]:
    resources = (store.resource for store in configuration.stores.values())
    return [_routes_of(each) for each in resources if isinstance(each, Channel)]


def _routes_of(channel: AnyChannel) -> APIRouter:
    router, name = routing.router(channel.name), to_snake(channel.name)
    path = f"/{name.replace('_', '-')}/{{id}}"

    @router.get(f"{path}/deliveries", name=f"list_deliveries_of_{name}")
    async def list_deliveries(
        services: ServicesDep, actor: Actor, id: str, paging: Annotated[Paging, Query()]
    ) -> Listing[DeliveryView]:
        """Newest first."""
        async with services.database.reading() as tx:
            row = await services.configuration.stores[channel.name].get(tx, actor, id)
            its = Delivery.channel == channel.key_of(row)
            page = await deliveries.log(tx, row.tenant_id, its, paging)
        return Listing(items=list(map(deliveries.view, page.items)), next_cursor=page.next_cursor)

    @router.post(f"{path}/test", name=f"test_{name}", status_code=202)
    async def send_test(
        services: ServicesDep, actor: Actor, id: str, body: ChannelTest | None = None
    ) -> DeliveryView:
        """Sends a test message, once. The delivery log shows what came of it."""
        actor.require(to=f"test a {channel.noun}")
        stores = services.configuration.stores

        async def write(change: Change) -> Delivery:
            row = await stores[channel.name].get(change.tx, actor, id)
            user = await stores["users"].get(change.tx, actor, (body and body.user_id) or actor.id)
            return await services.deliveries.add_channel_test(change.tx, channel, row, user)

        delivery, _ = await services.configuration.change(actor, write)
        return deliveries.view(delivery)

    return router
