"""Follows `notifications/tools/list_changed`: lists again, and audits each tool that differs."""

import logging
from functools import partial

from sqlalchemy import select

from orchestrator.domain.errors import Problem
from orchestrator.domain.principals import DEFAULT_TENANT, SYSTEM
from orchestrator.identity.tenants import system_in
from orchestrator.infra.audit import trail
from orchestrator.infra.clients.mcp import HttpServer, McpClients, McpServer
from orchestrator.infra.db.database import Database
from orchestrator.infra.resources.change import Change
from orchestrator.infra.resources.configuration import Configuration
from orchestrator.registry.tools.catalogue import Catalogue
from orchestrator.registry.tools.definitions import assess
from orchestrator.registry.tools.readers import feature_of
from orchestrator.registry.tools.tables import Definition, Server, Tool, ToolKind

logger = logging.getLogger(__name__)


def _place(server: McpServer) -> object:
    """Leaves out the credentials, which differ between a connection and its configuration."""
    return server.url.partition("?")[0] if isinstance(server, HttpServer) else server


class ChangeNotices:
    def __init__(self, database: Database, clients: McpClients, catalogue: Catalogue):
        self._database = database
        self._clients = clients
        self._catalogue = catalogue
        self._reported: dict[tuple[str, str], Definition | None] = {}
        """Some servers announce a change in every session, and one event is enough."""

    async def follow(self, configuration: Configuration) -> None:
        places = {_place(server) for server in self._clients.take_changed_servers()}
        if not places:
            return
        async with self._database.reading() as tx:
            rows = await tx.execute(select(Server.tenant_id, Server.spec))
        tenants = {tenant for tenant, spec in rows if _place(HttpServer(spec.url)) in places}
        for tenant_id in tenants | {DEFAULT_TENANT}:  # Declared servers have no rows.
            try:
                await configuration.change(system_in(tenant_id), partial(self._compare, places))
            except Problem as problem:
                logger.warning("Tenant %s cannot follow a change of tools: %s", tenant_id, problem)

    async def _compare(self, places: set[object], change: Change) -> None:
        servers = await self._catalogue.addresses(change)
        listings = {
            name: await self._catalogue.offered_by(change, name)
            for name, server in servers.items()
            if _place(server) in places
        }
        if not listings:
            return
        offers = {(name, each.name): each for name, tools in listings.items() for each in tools}
        for tool in await change.tx.scalars(select(Tool).filter_by(tenant_id=change.tenant_id)):
            if tool.kind is not ToolKind.MCP or not tool.pinned or tool.server_name not in listings:
                continue
            if feature_of(tool):
                continue
            if listed := offers.get((tool.server_name, tool.remote_name)):
                self._report(change, tool, assess(listed).definition)
            elif not listings[tool.server_name].cut_short:
                self._report(change, tool, None)

    def _report(self, change: Change, tool: Tool, offered: Definition | None) -> None:
        key = change.tenant_id, tool.id
        if offered == tool.pinned:
            self._reported.pop(key, None)
        elif offered != self._reported.get(key, tool.pinned):
            data = {"server": tool.server_name, "change": "redefined" if offered else "withdrawn"}
            scope = trail.Scope(change.tenant_id)
            trail.record(
                change.tx, scope, trail.EventType.TOOL_CHANGED, SYSTEM, data, tool=tool.key
            )
            change.tx.after_commit.append(partial(self._reported.__setitem__, key, offered))
