"""Lists MCP servers' tools and pins their definitions. A schema changes only when accepted."""

import logging
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import TypeVar

from sqlalchemy import Select, select

from orchestrator.domain.calls import NotSent, ServerDown, Unsendable
from orchestrator.domain.clock import now
from orchestrator.domain.errors import Conflict, Invalid, NotFound, Problem, Unreachable
from orchestrator.domain.json import Json
from orchestrator.domain.principals import SYSTEM
from orchestrator.identity.tenants import system_in
from orchestrator.infra.clients.mcp import (
    Catalog,
    Feature,
    ListedTool,
    ListedTools,
    McpClients,
    McpServer,
)
from orchestrator.infra.db.database import Database
from orchestrator.infra.resources.change import Change
from orchestrator.infra.resources.configuration import Configuration
from orchestrator.infra.resources.store import Store
from orchestrator.registry.connections.errors import NotConnected, OAuthRequired
from orchestrator.registry.connections.spec import OAuthServer
from orchestrator.registry.credentials.errors import NoCredential, VaultUnavailable
from orchestrator.registry.credentials.resolver import (
    CredentialResolver,
    CredentialScope,
    StaticScope,
)
from orchestrator.registry.credentials.secrets import Secrets
from orchestrator.registry.tools.definitions import assess, input_problem
from orchestrator.registry.tools.http.mcp_auth import call_with_credentials
from orchestrator.registry.tools.http.tokens import Tokens
from orchestrator.registry.tools.readers import feature_of
from orchestrator.registry.tools.resources import Servers
from orchestrator.registry.tools.tables import Definition, Tool

logger = logging.getLogger(__name__)
T = TypeVar("T")


def _without_schema() -> Select[Tool]:
    return select(Tool).where(~Tool.has_schema)


def _require_usable(tool: Tool, problem: str | None) -> None:
    if problem and tool.spec.input_schema is None:
        raise Invalid(
            f"The server's definition of {tool.key!r} cannot be used, because {problem}. "
            "Give the tool an `inputSchema` of your own."
        )


class Catalogue:
    def __init__(
        self,
        clients: McpClients,
        servers: Servers,
        tools: Store,
        credential_resolver: CredentialResolver,
        tokens: Tokens,
    ):
        self._clients = clients
        self._servers = servers
        self._tools = tools
        self._credential_resolver = credential_resolver
        self._tokens = tokens

    async def offered_by(self, change: Change, server_name: str) -> ListedTools:
        server = (await self._servers.addresses(change.tx, change.tenant_id)).get(server_name)
        if server is None:
            if problem := self._servers.declared_for(change.tenant_id).problems.get(server_name):
                raise Unreachable(
                    f"The MCP server {server_name!r} cannot work. Correct ORCHESTRATOR_MCP_CONFIG "
                    f"and restart. {problem}"
                )
            raise NotFound(
                f"There is no MCP server {server_name!r}. Register it under `mcpServers`, "
                "or declare it in ORCHESTRATOR_MCP_CONFIG."
            )
        who = StaticScope(change.tenant_id)
        if isinstance(server, OAuthServer):
            # Background work has no user, so it lists as the administrator who added the server.
            lister = server.added_by if change.actor.id == SYSTEM else change.actor.id
            who = StaticScope(change.tenant_id, None, lister, lister)
        listing = change.look_up(f"tools of {server_name}", lambda: self._list(server, who))
        if isinstance(listing, NotConnected):
            raise Conflict(str(listing), code="not_connected")
        if isinstance(listing, NotSent):
            raise Unreachable(
                f"The MCP server {server_name!r} did not list its tools: {listing}",
                code="oauth_required" if isinstance(listing, OAuthRequired) else None,
            )
        return listing

    async def addresses(self, change: Change) -> Mapping[str, McpServer]:
        return await self._servers.addresses(change.tx, change.tenant_id)

    async def accept(self, change: Change, tool: Tool) -> None:
        """Pins the server's current definition of the tool."""
        if not tool.spec.mcp_endpoint:
            kind = "An HTTP tool" if tool.spec.http else "A tool that runs in the caller"
            raise Invalid(f"{kind} has no server's schema. Change its `inputSchema` instead.")
        if feature_of(tool):
            raise Invalid(
                f"{tool.spec.mcp_endpoint} has a fixed schema, so there is none to accept."
            )
        offered = {t.name: t for t in await self.offered_by(change, tool.server_name)}
        self._pin_listed(change, tool, offered)

    def _pin_listed(self, change: Change, tool: Tool, offered: Mapping[str, ListedTool]) -> None:
        if (listed := offered.get(tool.remote_name)) is None:
            raise Invalid(
                f"The MCP server {tool.server_name!r} has no tool {tool.remote_name!r}. "
                f"It offers: {', '.join(list(offered)[:20]) or 'nothing'}."
            )
        assessment = assess(listed)
        _require_usable(tool, assessment.problem)
        change.warnings.extend(assessment.warnings)
        self._pin(change, tool, assessment.definition)

    def pin(self, change: Change, tool: Tool, definition: Definition) -> None:
        _require_usable(tool, input_problem(definition.input_schema or {}))
        self._pin(change, tool, definition)

    def _pin(self, change: Change, tool: Tool, definition: Definition) -> None:
        if definition != tool.pinned:
            tool.pinned, tool.has_schema, tool.defined_at = definition, True, now()
            if not any(
                o.resource == "tools" and o.id == tool.id and o.action != "unchanged"
                for o in change.outcomes
            ):
                self._tools.announce(change, tool, "updated")

    async def pin_missing(self, change: Change) -> None:
        query = _without_schema().where(Tool.tenant_id == change.tenant_id)
        offers: dict[str, dict[str, ListedTool]] = {}
        for tool in list(await change.tx.scalars(query)):
            try:
                if (server := tool.server_name) not in offers:
                    offers[server] = {t.name: t for t in await self.offered_by(change, server)}
                self._pin_listed(change, tool, offers[server])
            except Problem as problem:
                change.warnings.append(f"The tool {tool.key!r} is unavailable for now. {problem}")

    async def pin_on_change(self, change: Change) -> None:
        is_due = any(outcome.resource in ("tools", "mcpServers") for outcome in change.outcomes)
        if is_due and change.contacts_servers:
            await self.pin_missing(change)
        elif is_due and change.is_offline:
            query = _without_schema().where(Tool.tenant_id == change.tenant_id)
            change.warnings += [
                f"This dry run asks no server, so it knows no arguments of the tool {tool.key!r}. "
                "To check the policies that read them, give it an `inputSchema`."
                for tool in await change.tx.scalars(query)
            ]

    async def pin_missing_in_all_tenants(
        self, database: Database, configuration: Configuration
    ) -> None:
        """Pins the tools whose servers were down when they were registered."""
        async with database.reading() as tx:
            tenants = list(
                await tx.scalars(_without_schema().with_only_columns(Tool.tenant_id).distinct())
            )
        for tenant_id in tenants:
            try:
                await configuration.change(system_in(tenant_id), self.pin_missing)
            except Problem as problem:
                logger.warning("Tenant %s keeps tools with no schema: %s", tenant_id, problem)

    async def current_definition(
        self, server: McpServer, tool: Tool, caller: CredentialScope
    ) -> Definition | NotSent:
        """Returns the server's current definition of the tool, or the error that prevented it."""
        # List as the tenant first, as pinning does, since a server may vary a tool for each user.
        # With OAuth that would take somebody else's token.
        listing = None
        if not isinstance(server, OAuthServer):
            listing = await self._list(server, StaticScope(tool.tenant_id))
        if listing is None or (
            isinstance(listing, NotSent)
            and not (isinstance(listing, ServerDown) or listing.retry_after)
        ):
            listing = await self._list(server, caller)
        if isinstance(listing, NotSent):
            return listing
        if listed := next((each for each in listing if each.name == tool.remote_name), None):
            return assess(listed).definition
        if listing.cut_short:
            return ServerDown(f"the server's list of tools breaks off: {listing.cut_short}")
        return Unsendable(f"The MCP server {tool.server_name!r} has stopped offering this tool.")

    async def entries(
        self, server: McpServer, feature: Feature, who: CredentialScope, seconds: float
    ) -> dict[Catalog, list[Json]] | NotSent:
        """Returns the server's resources or prompts, as it lists them for `who`."""
        secrets = Secrets(self._credential_resolver, who)
        ask = partial(self._clients.list_entries, feature, seconds)
        listed = await self._ask(server, who, secrets, ask)
        if isinstance(listed, NotSent):
            return listed
        return {catalog: secrets.scrubber.json(entries) for catalog, entries in listed.items()}

    async def takes_subscriptions(self, server: McpServer, who: CredentialScope) -> bool | NotSent:
        secrets = Secrets(self._credential_resolver, who)
        return await self._ask(server, who, secrets, self._clients.takes_subscriptions)

    async def watch(
        self, server: McpServer, who: CredentialScope, uri: str, on_update: Callable[[], None]
    ) -> NotSent | None:
        """Reports the resource's updates until the server stops, or fails."""
        secrets = Secrets(self._credential_resolver, who)
        return await self._ask(server, who, secrets, partial(self._clients.watch, uri, on_update))

    async def _ask(
        self,
        server: McpServer,
        who: CredentialScope,
        secrets: Secrets,
        ask: Callable[[McpServer], Awaitable[T]],
    ) -> T | NotSent:
        try:
            return await call_with_credentials(server, self._tokens, who, secrets, ask)
        except (NoCredential, VaultUnavailable) as error:
            return NotSent(secrets.scrubber.text(str(error)))
        except NotSent as fault:
            fault.args = (secrets.scrubber.text(str(fault)),)
            return fault

    async def _list(self, server: McpServer, who: CredentialScope) -> ListedTools | NotSent:
        secrets = Secrets(self._credential_resolver, who)
        listed = await self._ask(server, who, secrets, self._clients.list_tools)
        if isinstance(listed, NotSent):
            return listed
        scrubber = secrets.scrubber
        return ListedTools(
            map(scrubber.fields, listed),
            map(scrubber.text, listed.warnings),
            listed.cut_short and scrubber.text(listed.cut_short),
            listed.capabilities,
        )
