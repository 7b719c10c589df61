"""Routes with which people allow an MCP client, and list and revoke those that they allowed."""

from datetime import datetime
from typing import Annotated

from fastapi import Query, Request, Response
from pydantic import StrictBool

from orchestrator.api import cookies, routing
from orchestrator.api.oauth import consents
from orchestrator.api.pagination import Listing, filters_in
from orchestrator.api.routes.sign_in import Link
from orchestrator.api.routing import Actor
from orchestrator.api.services import ServicesDep
from orchestrator.domain.errors import Forbidden
from orchestrator.domain.model import Id, Model
from orchestrator.engine.commands.client_connections import visible_to
from orchestrator.identity import sign_ins
from orchestrator.identity.oauth import addresses
from orchestrator.identity.tables import AgentKey, ConnectedClient
from orchestrator.infra.db.paging import Paging, page

router = routing.router("client connections")


class _ClientView(Model):
    agent_id: str
    user_id: str
    client_name: str
    """What the client calls itself. Anyone can choose any name."""
    client_host: str | None
    """The host that publishes the client's metadata. Null if the client registered itself."""
    redirect_target: str
    """Who receives the authorization code."""


class ConsentTool(Model):
    name: str
    description: str


class ConsentView(_ClientView):
    agent_name: str
    is_local: bool
    """Whether the code goes to a program on the user's computer, which cannot be verified."""
    tools: list[ConsentTool]


class ConsentAnswer(Model):
    allow: StrictBool


class ClientConnectionView(_ClientView):
    id: str
    client_id: str
    created_at: datetime
    refreshed_at: datetime


class ClientConnectionQuery(Paging):
    user_id: Id | None = None
    agent_id: Id | None = None


@router.get("/consents/{id}")
async def get_consent(
    services: ServicesDep, actor: Actor, request: Request, response: Response, id: str
) -> ConsentView:
    """Only the browser that began the request can read it. From here on, so can only this user."""
    consent = consents.read(request, services, id, actor)
    agent, tools = await services.client_connections.preview(actor, consent.agent_id)
    consents.save(response, services, consent.shown_to(actor))
    response.headers["Cache-Control"] = "no-store"
    return ConsentView(
        **dict(_client_view(consent.client, agent.id, actor.id)),
        agent_name=agent.spec.name,
        is_local=addresses.is_local(consent.client.redirect_uri),
        tools=[ConsentTool(name=tool.name, description=tool.description) for tool in tools],
    )


@router.post("/consents/{id}")
async def answer_consent(
    services: ServicesDep,
    actor: Actor,
    request: Request,
    response: Response,
    id: str,
    body: ConsentAnswer,
) -> Link:
    """Gives the address that takes the answer back to the client."""
    consent = consents.read(request, services, id, actor)
    session = cookies.get_session(request, services)
    if not session or routing.bearer_token(request):
        raise Forbidden("Only a browser that is signed in to the Portal can answer this.")
    answer = {"error": "access_denied"}
    if body.allow:
        async with services.database.reading() as tx:
            signed_in_with = await sign_ins.token_digest_of(tx, session)
        origin = {"token_digest": signed_in_with, "consent_id": consent.id}
        client = consent.client.model_copy(update=origin)
        answer = {"code": await services.client_connections.allow(actor, consent.agent_id, client)}
    consents.end(response, services, id)
    return Link(url=consent.answer_url(services.public_url, **answer))


@router.get("/client-connections")
async def list_client_connections(
    services: ServicesDep, actor: Actor, query: Annotated[ClientConnectionQuery, Query()]
) -> Listing[ClientConnectionView]:
    """Lists your own, newest first. Administrators and auditors see everyone's."""
    matching = visible_to(actor).filter_by(**filters_in(query))
    async with services.database.reading() as tx:
        found = await page(tx, matching, AgentKey.seq, query, newest_first=True)
    return Listing(items=[_view(key) for key in found.items], next_cursor=found.next_cursor)


@router.delete("/client-connections/{id}", status_code=204)
async def revoke_client_connection(services: ServicesDep, actor: Actor, id: str) -> None:
    """Ends its tokens, and cancels its open calls."""
    await services.client_connections.revoke(actor, id)


def _client_view(client: ConnectedClient, agent_id: str, user_id: str) -> _ClientView:
    return _ClientView(
        agent_id=agent_id,
        user_id=user_id,
        client_name=client.name,
        client_host=client.host,
        redirect_target=addresses.redirect_target(client.redirect_uri),
    )


def _view(key: AgentKey) -> ClientConnectionView:
    assert key.client
    assert key.refreshed_at
    return ClientConnectionView(
        **dict(_client_view(key.client, key.agent_id, key.user_id)),
        id=key.id,
        client_id=key.client.id,
        created_at=key.created_at,
        refreshed_at=key.refreshed_at,
    )
