"""Calls an MCP server with its credentials, and with an access token if it has `auth`."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeVar

from orchestrator.domain.calls import AuthorizationRequired
from orchestrator.infra.clients.mcp import HttpServer, McpServer
from orchestrator.registry.connections.errors import OAuthRequired
from orchestrator.registry.connections.spec import OAuthServer
from orchestrator.registry.credentials.resolver import CredentialScope
from orchestrator.registry.credentials.secrets import Secrets
from orchestrator.registry.tools.http.auth import Auth
from orchestrator.registry.tools.http.rendering import Request

if TYPE_CHECKING:  # It loads the MCP SDK.
    from orchestrator.registry.tools.http.tokens import Token, Tokens

T = TypeVar("T")

_ADD_AUTH = "Register it under `mcpServers` with `auth: {type: oauth, per: user}`, and connect."


@dataclass(frozen=True, kw_only=True)
class ServerWithAuth(HttpServer):
    auth: Auth = field(repr=False, compare=False)


async def call_with_credentials(
    server: McpServer,
    tokens: "Tokens",
    who: CredentialScope,
    secrets: Secrets,
    use: Callable[[McpServer], Awaitable[T]],
) -> T:
    """Raises NotConnected if the server needs a consent that `who` has not given."""
    if isinstance(server, OAuthServer):
        headers = tuple((await secrets.headers(dict(server.headers))).items())

        def with_token(token: str) -> Awaitable[T]:
            return use(HttpServer(server.url, (*headers, ("Authorization", f"Bearer {token}"))))

        return await tokens.connections.using(server, who, secrets, with_token)
    if not isinstance(server, ServerWithAuth):
        return await _without_auth(await secrets.server(server), use)
    bare = Request("POST", server.url).with_headers(await secrets.headers(dict(server.headers)))

    def attempt(token: "Token") -> Awaitable[T]:
        request = token.applied_to(bare)
        return use(HttpServer(request.url, tuple(request.headers.items())))

    return await tokens.using(server.auth, who, secrets, attempt)


async def _without_auth(server: McpServer, use: Callable[[McpServer], Awaitable[T]]) -> T:
    try:
        return await use(server)
    except AuthorizationRequired as refusal:
        if not isinstance(server, HttpServer) or server.headers:
            raise
        if refusal.challenge.resource_metadata:
            raise OAuthRequired(f"the server wants OAuth. {_ADD_AUTH}", status=401) from None
        refusal.args = (f"{refusal}. It may want OAuth. {_ADD_AUTH}",)
        raise
