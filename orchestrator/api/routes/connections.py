"""Routes that connect people to MCP servers by OAuth, and list and revoke their connections."""

from contextlib import suppress
from datetime import datetime
from typing import Annotated, Literal, Self
from urllib.parse import urlencode

from fastapi import Query, Request, Response
from fastapi.responses import RedirectResponse

from orchestrator.api import cookies, errors, routing
from orchestrator.api.pagination import Listing
from orchestrator.api.routes.sign_in import Link
from orchestrator.api.routing import Actor
from orchestrator.api.services import Services, ServicesDep
from orchestrator.domain.errors import Problem, Unauthenticated
from orchestrator.domain.json import JsonObject
from orchestrator.domain.model import Model
from orchestrator.domain.principals import Principal, Role
from orchestrator.engine.commands.connect import ConnectRequest
from orchestrator.infra.db.paging import Paging, page
from orchestrator.infra.resources.resource import in_tenant
from orchestrator.registry.connections import queries
from orchestrator.registry.connections.consents import Callback
from orchestrator.registry.connections.spec import OAuth, Per
from orchestrator.registry.connections.tables import ServerConnection
from orchestrator.registry.tools.tables import Server


class _CallbackRoute(routing.AuthenticatedRoute):
    max_body_bytes = routing.PublicRoute.max_body_bytes

    async def authenticate(self, request: Request) -> Principal | None:
        """The consent's own cookie identifies it, so the browser need not be signed in."""
        with suppress(Unauthenticated):
            return await super().authenticate(request)
        return None


router = routing.router("connections")
public_router = routing.router("connections", _CallbackRoute)

_Parameter = Annotated[str | None, Query(max_length=8000)]


class ConnectionQuery(Paging):
    all: bool = False
    """Everybody's, for an administrator or an auditor."""


class Connection(Model):
    id: str
    server: str
    per: Per
    user_id: str | None
    account_id: str | None
    scopes: list[str]
    status: Literal["connected", "needs_consent"]
    created_at: datetime
    refreshed_at: datetime | None

    @classmethod
    def of(cls, row: ServerConnection) -> Self:
        return cls(
            id=row.id,
            server=row.server_name,
            per="user" if row.account_id else "tenant",
            user_id=row.user_id,
            account_id=row.account_id,
            scopes=row.scopes,
            status="connected" if row.secrets else "needs_consent",
            created_at=row.created_at,
            refreshed_at=row.refreshed_at,
        )


class ConnectableServer(Model):
    name: str
    per: Per
    connected: bool


@router.post("/mcp-servers/{name}/connect")
async def connect_to_server(
    services: ServicesDep,
    actor: Actor,
    request: Request,
    response: Response,
    name: str,
    body: ConnectRequest | None = None,
) -> Link:
    """Gives the provider's page, and sets the cookie that the browser must come back with."""
    begun = await services.connector.begin(
        actor, name, body or ConnectRequest(), is_signed_in=not routing.bearer_token(request)
    )
    cookies.set_connecting(response, services, begun.state, begun.cookie)
    response.headers["cache-control"] = "no-store"
    return Link(url=begun.url)


@public_router.get("/connections/callback", status_code=303, response_class=RedirectResponse)
async def finish_connecting(
    services: ServicesDep,
    request: Request,
    state: _Parameter = None,
    code: _Parameter = None,
    iss: _Parameter = None,
    error: _Parameter = None,
) -> Response:
    """The provider sends the browser here, and this sends it on to the Portal."""
    state = state or ""
    cookie = cookies.get_connecting(request, services, state)
    callback = Callback(state, code or "", iss, error, cookie, request.state.principal)
    try:
        connection = await services.connector.finish(callback)
        response = _to_portal(services, connected=connection.server_name)
    except Problem as problem:
        is_browser = "text/html" in request.headers.get("accept", "")
        response = (
            _to_portal(services, error=problem.code)
            if is_browser
            else errors.error_response(problem)
        )
    cookies.set_connecting(response, services, state, None)
    response.headers.update({"cache-control": "no-store", "referrer-policy": "no-referrer"})
    return response


def _to_portal(services: Services, **outcome: str) -> Response:
    return RedirectResponse(f"{services.public_url}/connections?{urlencode(outcome)}", 303)


@public_router.get("/connections/client.json")
async def get_client_document(services: ServicesDep) -> JsonObject:
    """Describes the orchestrator to providers that accept a URL as a client's id."""
    return services.connector.consents.client_document()


@router.get("/connections")
async def list_connections(
    services: ServicesDep, actor: Actor, params: Annotated[ConnectionQuery, Query()]
) -> Listing[Connection]:
    """Your own connections to MCP servers. An administrator also gets the tenant's."""
    if params.all:
        actor.require(Role.AUDITOR, to="list everybody's connections")
    query = queries.in_tenant(actor.tenant_id) if params.all else queries.held_by(actor)
    async with services.database.reading() as tx:
        found = await page(tx, query, ServerConnection.seq, params)
    return Listing(items=list(map(Connection.of, found.items)), next_cursor=found.next_cursor)


@router.get("/connections/servers")
async def list_connectable_servers(
    services: ServicesDep, actor: Actor
) -> Listing[ConnectableServer]:
    own = queries.held_by(actor).where(
        ServerConnection.secrets.is_not(None),
        ServerConnection.user_id.is_not_distinct_from(ServerConnection.account_id),
    )
    async with services.database.reading() as tx:
        rows = list(await tx.scalars(in_tenant(Server, actor.tenant_id).order_by(Server.key)))
        connected = set(await tx.scalars(own.with_only_columns(ServerConnection.server_id)))
    items = [
        ConnectableServer(name=row.key, per=auth.per, connected=row.id in connected)
        for row in rows
        if isinstance(auth := row.spec.auth, OAuth) and (auth.per == "user" or actor.is_admin)
    ]
    return Listing(items=items, next_cursor=None)


@router.delete("/connections/{id}", status_code=204)
async def revoke_connection(services: ServicesDep, actor: Actor, id: str) -> None:
    """Deletes its tokens, and asks the provider to revoke them."""
    await services.connector.consents.revoke(actor, id)
