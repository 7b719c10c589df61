"""Adds resources and prompts to the client of tools, on the same connections and sessions."""

import asyncio
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from mcp import MCPError

from orchestrator.domain.calls import InputRequired, NotSent, ResultLost, ResultTooLarge, ToolResult
from orchestrator.domain.json import Json, JsonObject
from orchestrator.infra.clients.mcp import clients, features, updates
from orchestrator.infra.clients.mcp.config import McpServer
from orchestrator.infra.clients.mcp.connection import FAILURES, Connection, describe
from orchestrator.infra.clients.mcp.elicitation import ElicitationSession
from orchestrator.infra.clients.mcp.features import Catalog, Feature
from orchestrator.infra.clients.mcp.transport import Delivery, delivering


class McpClients(clients.McpClients):
    async def list_entries(
        self, feature: Feature, seconds: float, server: McpServer
    ) -> dict[Catalog, list[Json]]:
        """Lists the server's resources or prompts. Every failure is raised as NotSent."""
        deadline = time.monotonic() + seconds
        try:
            async with self._pool.lease(server, None, deadline) as connection:
                try:
                    async with asyncio.timeout(deadline - time.monotonic()):
                        return await features.list_entries(feature, connection.session)
                except FAILURES:
                    if connection.usable:
                        raise
            async with self._pool.lease(server, None, deadline) as connection:
                async with asyncio.timeout(deadline - time.monotonic()):
                    return await features.list_entries(feature, connection.session)
        except NotSent:
            raise
        except Exception as error:
            raise NotSent(describe(error)) from None

    async def takes_subscriptions(self, server: McpServer) -> bool:
        async with self._pool.lease(server, None, time.monotonic() + clients.LIST_SECONDS) as held:
            capabilities = held.session.server_capabilities
        return bool(capabilities and capabilities.resources and capabilities.resources.subscribe)

    async def watch(self, uri: str, on_update: Callable[[], None], server: McpServer) -> None:
        """Reports the resource's updates until the server stops. A failure is raised as NotSent."""
        async with self._pool.lease(server, None, time.monotonic() + clients.LIST_SECONDS) as held:
            await updates.watch(held, uri, on_update)

    async def call_tool(
        self, server: McpServer, name: str | Feature, arguments: JsonObject, **how: Any
    ) -> ToolResult | InputRequired:
        """With a feature for a name, this reads a resource or a prompt."""
        if isinstance(name, str):
            return await super().call_tool(server, name, arguments, **how)

        async def send(connection: Connection, delivery: Delivery) -> ToolResult | InputRequired:
            return await _read(name, arguments, how, connection, delivery)

        with suppress(clients._StaleConnection):
            return await self._call(server, how["conversation"], how["send_by"], send)
        return await self._call(server, how["conversation"], how["send_by"], send)


async def _read(
    feature: Feature,
    arguments: JsonObject,
    how: Mapping[str, Any],
    connection: Connection,
    delivery: Delivery,
) -> ToolResult | InputRequired:
    if how.get("ask") and connection.session.discover_result is None:
        delivery.elicitation = ElicitationSession(how["ask"])
    with delivering(delivery):
        try:
            await features.send_read(
                connection.session,
                feature,
                arguments,
                how["timeout"],
                how["meta"],
                how.get("answers"),
                how.get("state"),
            )
        except MCPError as error:
            if delivery.sent:
                return features.read_failure(feature, arguments, error)
            connection.retire()
            raise NotSent(describe(error)) from None
        except (NotSent, ResultLost, ResultTooLarge):
            raise
        except Exception as error:
            if delivery.result is None:
                raise delivery.failure(describe(error)) from None
    if (result := delivery.result or {}).get("resultType") == "input_required":
        return clients._input_required(result)
    return features.read_answer(feature, arguments, result)
