"""Routes for agent keys, which MCP clients use at `/mcp`."""

from typing import Annotated

from fastapi import Query

from orchestrator.api import routing
from orchestrator.api.pagination import Listing
from orchestrator.api.routes.access import TokenRequest, TokenView
from orchestrator.api.routing import Actor
from orchestrator.api.services import ServicesDep
from orchestrator.domain.errors import Invalid
from orchestrator.domain.model import Id
from orchestrator.engine.commands import agent_keys
from orchestrator.identity import keys
from orchestrator.identity.tables import AgentKey, User
from orchestrator.identity.tokens import principal_of
from orchestrator.infra.db.paging import Paging, page
from orchestrator.registry.agents import allowed_users
from orchestrator.registry.agents.resources import existing_agent

router = routing.router("keys")


class KeyRequest(TokenRequest):
    user_id: Id | None = None
    """The user that the key's runs belong to. The default is the key's creator."""


class KeyView(TokenView):
    agent_id: str
    user_id: str
    created_by: str


class NewKey(KeyView):
    token: str
    mcp_url: str


@router.post("/agents/{id}/keys", status_code=201)
async def create_key(
    services: ServicesDep, actor: Actor, id: str, body: KeyRequest | None = None
) -> NewKey:
    body = body or KeyRequest(expires_in_seconds=None)
    async with services.database.transaction() as tx:
        agent, user_id = await existing_agent(tx, actor, id), body.user_id or actor.id
        key, secret = await keys.issue(tx, actor, agent.id, user_id, body.expires_in_seconds)
        user = principal_of(await tx.get_one(User, (actor.tenant_id, user_id)))
        if refusal := allowed_users.refusal(user, [agent]):
            raise Invalid(refusal)
    return NewKey(**dict(_view(key)), token=secret, mcp_url=f"{services.public_url}/mcp")


@router.get("/agents/{id}/keys")
async def list_keys(
    services: ServicesDep, actor: Actor, id: str, paging: Annotated[Paging, Query()]
) -> Listing[KeyView]:
    async with services.database.reading() as tx:
        agent = await existing_agent(tx, actor, id)
        found = await page(tx, keys.visible_to(actor, agent.id), AgentKey.seq, paging)
    return Listing(items=[_view(key) for key in found.items], next_cursor=found.next_cursor)


@router.delete("/agents/{id}/keys/{key_id}", status_code=204)
async def revoke_key(services: ServicesDep, actor: Actor, id: str, key_id: str) -> None:
    async with services.database.transaction() as tx:
        agent = await existing_agent(tx, actor, id)
        await agent_keys.revoke_key(tx, services.run_control, actor, agent.id, key_id)


def _view(key: AgentKey) -> KeyView:
    return KeyView.model_validate(key, from_attributes=True)
