"""OAuth's own endpoints. They take and give what the RFCs say, so they are not in openapi.json."""

import json
from collections.abc import Awaitable, Callable
from ipaddress import IPv6Address, IPv6Network
from urllib.parse import urlsplit

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse
from starlette.requests import ClientDisconnect

from orchestrator.api import bodies, errors
from orchestrator.api.oauth import parameters
from orchestrator.api.oauth.authorize import authorize
from orchestrator.api.services import Services, services_of
from orchestrator.domain.errors import NotFound, Problem, TooMany
from orchestrator.identity.oauth import addresses, registration
from orchestrator.identity.oauth.clients import GRANT_TYPES, invalid_metadata
from orchestrator.identity.oauth.errors import InvalidClient, OAuthProblem

_RESOURCE_METADATA = "/.well-known/oauth-protected-resource"
_SERVER_METADATA = "/.well-known/oauth-authorization-server"
OPEN_TO_ANY_PAGE = (
    _RESOURCE_METADATA,
    _SERVER_METADATA,
    "/oauth/register",
    "/oauth/token",
    "/oauth/revoke",
)
"""These read no cookie, so clients that run in a browser may call them from any origin."""

_Handler = Callable[[Request, Services], Awaitable[Response]]


def challenge(public_url: str, agent_id: str, *, had_token: bool) -> str:
    """Returns the `WWW-Authenticate` header that leads a client to the metadata."""
    error = 'error="invalid_token", ' if had_token else ""
    return f'Bearer {error}resource_metadata="{public_url}{_RESOURCE_METADATA}/mcp/{agent_id}"'


def require_agent_id(request: Request) -> str:
    """Checks only its form, so that strangers cannot find out which agents exist."""
    agent_id: str = request.path_params["agent_id"]
    if not addresses.is_agent_id(agent_id):
        raise NotFound("The address must end with an agent's id.")
    return agent_id


def router(public_url: str) -> APIRouter:
    routes = APIRouter(include_in_schema=False)

    def add(method: str, path: str, handler: _Handler) -> None:
        routes.add_api_route(path, _endpoint(handler), methods=[method])

    # RFC 8414 and RFC 9728 put the path of the public URL after the well-known part.
    for prefix in {"", urlsplit(public_url).path}:
        add("GET", f"{_RESOURCE_METADATA}{prefix}/mcp/{{agent_id}}", _resource_metadata)
        add("GET", f"{_SERVER_METADATA}{prefix}", _server_metadata)
    add("GET", "/oauth/authorize", _limited(authorize))
    add("POST", "/oauth/register", _limited(_register))
    add("POST", "/oauth/token", _limited(_token))
    add("POST", "/oauth/revoke", _limited(_revoke))
    return routes


def _limited(handler: _Handler) -> _Handler:
    """Each endpoint has its own count, so that a flood of registrations stops no refresh."""

    async def limited(request: Request, services: Services) -> Response:
        await services.oauth_rate.charge("oauth", handler.__name__, _sender(request))
        return await handler(request, services)

    return limited


def _sender(request: Request) -> str:
    """Returns the client's address. With IPv6 that is its /64, since one host has all of those."""
    host = request.client.host if request.client else ""
    try:
        address = IPv6Address(host)
    except ValueError:
        return host
    return str(address.ipv4_mapped or IPv6Network((int(address), 64), strict=False))


def _endpoint(handler: _Handler) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(request: Request) -> Response:
        try:
            response = await handler(request, await services_of(request))
        except ClientDisconnect:
            response = Response(status_code=400)
        except TooMany as refusal:
            error = {"error": "temporarily_unavailable", "error_description": refusal.detail}
            response = JSONResponse(error, 429, {"Retry-After": str(refusal.retry_after)})
        except Problem as problem:
            code = problem.code if isinstance(problem, OAuthProblem) else "invalid_request"
            error = {"error": code, "error_description": problem.detail}
            response = JSONResponse(error, problem.status)
            if isinstance(problem, InvalidClient):
                response.headers["WWW-Authenticate"] = 'Basic realm="oauth"'
        except Exception as error:
            response = errors.error_response(error)
        response.headers["Cache-Control"] = "no-store"
        return response

    return endpoint


async def _resource_metadata(request: Request, services: Services) -> Response:
    from orchestrator.api.oauth import documents

    return JSONResponse(documents.resource_metadata(services.public_url, require_agent_id(request)))


async def _server_metadata(request: Request, services: Services) -> Response:
    from orchestrator.api.oauth import documents

    return JSONResponse(documents.server_metadata(services.public_url))


async def _register(request: Request, services: Services) -> Response:
    from orchestrator.api.oauth import documents

    try:
        metadata = json.loads(await bodies.read(request, parameters.MAX_BYTES))
    except (ValueError, RecursionError):
        metadata = None
    if not isinstance(metadata, dict):
        raise invalid_metadata("Send the client's metadata as a JSON object.")
    client, method, secret = registration.register(services.keyring, metadata)
    return JSONResponse(documents.registration(client, method, secret), 201)


async def _token(request: Request, services: Services) -> Response:
    from orchestrator.api.oauth import documents

    form, connections = await parameters.read_form(request), services.client_connections
    if (grant_type := parameters.require(form, "grant_type")) not in GRANT_TYPES:
        raise OAuthProblem(
            f"The `grant_type` may be {' or '.join(GRANT_TYPES)}.", code="unsupported_grant_type"
        )
    requester = parameters.requester_in(form, services.public_url)
    if grant_type == "refresh_token":
        pair = await connections.refresh(requester, parameters.require(form, "refresh_token"))
    else:
        code, verifier = (parameters.require(form, name) for name in ("code", "code_verifier"))
        pair = await connections.exchange(requester, code, verifier, form.get("redirect_uri"))
    return JSONResponse(documents.tokens(pair))


async def _revoke(request: Request, services: Services) -> Response:
    form = await parameters.read_form(request)
    requester = parameters.requester_in(form, services.public_url)
    await services.client_connections.revoke_token(requester, parameters.require(form, "token"))
    return Response()
