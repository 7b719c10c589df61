"""Calls an MCP server with its credentials, and with an access token if it has `auth`."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import TypeVar

from orchestrator.infra.clients.mcp import HttpServer, McpServer
from orchestrator.registry.credentials.resolver import CredentialScope
from orchestrator.registry.credentials.secrets import Secrets
from orchestrator.registry.tools.http.auth import Auth
from orchestrator.registry.tools.http.rendering import Request
from orchestrator.registry.tools.http.tokens import Token, Tokens

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class ServerWithAuth(HttpServer):
    auth: Auth = field(repr=False, compare=False)


async def call_with_credentials(
    server: McpServer,
    tokens: Tokens,
    who: CredentialScope,
    secrets: Secrets,
    use: Callable[[McpServer], Awaitable[T]],
) -> T:
    if not isinstance(server, ServerWithAuth):
        return await use(await secrets.server(server))
    bare = Request("POST", server.url).with_headers(await secrets.headers(dict(server.headers)))

    def attempt(token: Token) -> Awaitable[T]:
        request = token.applied_to(bare)
        return use(HttpServer(request.url, tuple(request.headers.items())))

    return await tokens.using(server.auth, who, secrets, attempt)
