from typing import Annotated

from fastapi import Query

from orchestrator.access import keys
from orchestrator.access.tables import AgentKey
from orchestrator.agents.tables import Agent
from orchestrator.api import entry
from orchestrator.api.entry import Actor
from orchestrator.api.lists import Listing
from orchestrator.api.routes.access import TokenRequest, TokenView
from orchestrator.api.services import Use
from orchestrator.db.database import Tx
from orchestrator.db.paging import Paging, page
from orchestrator.domain.errors import NotFound
from orchestrator.domain.model import Id
from orchestrator.domain.people import Principal
from orchestrator.resources.resource import find

router = entry.router("keys")


class KeyRequest(TokenRequest):
    user_id: Id | None = None
    """Whose its runs are. By default, the creator's."""


class KeyView(TokenView):
    agent_id: str
    user_id: str
    created_by: str


class NewKey(KeyView):
    token: str
    mcp_url: str


@router.post("/agents/{id}/keys", status_code=201)
async def create_key(use: Use, actor: Actor, id: str, body: KeyRequest | None = None) -> NewKey:
    body = body or KeyRequest(expires_in_seconds=None)
    async with use.database.transaction() as tx:
        agent_id, user_id = await _agent_id(tx, actor, id), body.user_id or actor.id
        key, secret = await keys.issue(tx, actor, agent_id, user_id, body.expires_in_seconds)
    return NewKey(**dict(_view(key)), token=secret, mcp_url=f"{use.public_url}/mcp")


@router.get("/agents/{id}/keys")
async def list_keys(
    use: Use, actor: Actor, id: str, paging: Annotated[Paging, Query()]
) -> Listing[KeyView]:
    async with use.database.reading() as tx:
        visible = keys.visible_to(actor, await _agent_id(tx, actor, id))
        found = await page(tx, visible, AgentKey.seq, paging)
    return Listing(items=[_view(key) for key in found.items], next_cursor=found.next_cursor)


@router.delete("/agents/{id}/keys/{key_id}", status_code=204)
async def revoke_key(use: Use, actor: Actor, id: str, key_id: str) -> None:
    async with use.database.reading() as tx:
        agent_id = await _agent_id(tx, actor, id)
    await use.calls.revoke_key(actor, agent_id, key_id)


async def _agent_id(tx: Tx, actor: Principal, reference: str) -> str:
    if (agent := await find(tx, Agent, actor.tenant_id, reference)) is None:
        raise NotFound(f"There is no agent {reference!r}. Check the name, or register it.")
    return agent.id


def _view(key: AgentKey) -> KeyView:
    return KeyView.model_validate(key, from_attributes=True)
