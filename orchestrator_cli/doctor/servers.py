"""Checks that an MCP server lists the tools that are registered for it."""

from collections.abc import Sequence
from dataclasses import dataclass

from orchestrator.domain.calls import AuthorizationRequired, NotSent
from orchestrator.infra.clients.mcp import HttpServer, ListedTools, McpClients, McpServer
from orchestrator.infra.db.database import Database
from orchestrator.registry.connections.spec import OAuthServer
from orchestrator.registry.credentials.resolver import StaticScope
from orchestrator.registry.credentials.secrets import Secrets
from orchestrator.registry.tools.definitions import assess
from orchestrator.registry.tools.http.mcp_auth import call_with_credentials
from orchestrator.registry.tools.http.tokens import Tokens
from orchestrator.registry.tools.readers import feature_of
from orchestrator.registry.tools.tables import Tool
from orchestrator_cli.doctor.credentials import HeldByOthers, hide
from orchestrator_cli.doctor.findings import (
    Verdict,
    counted,
    note,
    ok,
    sentence,
    some_of,
    wrong,
    wrong_from_message,
)

REMEDY = "Check that the server runs, and check its address or command and its credentials."


@dataclass(frozen=True)
class ServerChecks:
    database: Database
    clients: McpClients
    tokens: Tokens

    async def check(
        self, server: McpServer, tools: Sequence[Tool], who: StaticScope, secrets: Secrets
    ) -> Verdict:
        if isinstance(server, HttpServer):
            hide(secrets.scrubber, server.url, dict(server.headers).values())
        try:
            if isinstance(server, OAuthServer):
                return await self._without_token(server, who)
            listed = await call_with_credentials(
                server, self.tokens, who, secrets, self.clients.list_tools
            )
        except HeldByOthers as held:
            return held.verdict
        except AuthorizationRequired as refusal:
            return wrong_from_message(refusal, "Correct its `headers` or `auth`.")
        except NotSent as fault:
            return wrong(sentence(fault), REMEDY)
        return _compare(listed, [tool for tool in tools if not feature_of(tool)])

    async def _without_token(self, server: OAuthServer, who: StaticScope) -> Verdict:
        """Using a stored token could refresh it, or end its connection."""
        try:
            await self.clients.list_tools(HttpServer(server.url))
        except NotSent as fault:
            if fault.status not in (401, 403):
                raise
        if server.auth.per != "user":
            async with self.database.reading() as tx:
                if missing := await self.tokens.connections.missing(tx, server, who):
                    needed = missing.needed
                    return wrong(needed.explanation, f"An administrator connects at {needed.url}")
        return ok("It answers. No OAuth token was used, so its tools were not compared.")


def _compare(listed: ListedTools, tools: Sequence[Tool]) -> Verdict:
    if listed.cut_short:
        return wrong(sentence(f"Its list of tools breaks off: {listed.cut_short}"), "Read its log.")
    offered = {each.name: each for each in listed}
    if gone := [tool.key for tool in tools if tool.remote_name not in offered]:
        return wrong(
            f"It does not offer these registered tools: {some_of(gone)}.",
            "Correct their `mcpEndpoint`, or delete them.",
        )
    changed = [
        tool.key
        for tool in tools
        if tool.pinned and tool.pinned != assess(offered[tool.remote_name]).definition
    ]
    if changed:
        return note(
            f"It has changed the description or a schema of: {some_of(changed)}.",
            "Review each, and accept it with POST /api/tools/{id}/accept-schema.",
        )
    return ok(f"It lists {counted(len(listed), 'tool')}.")
