"""Pools MCP connections, and keeps each user's session state separate.

All users share one connection to a stateless server. A session belongs to the first user who calls
a tool in it. A stdio server of the handshake versions counts as a session, because its process may
hold a browser, a login or a working directory, so each user gets a process.
"""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from orchestrator.domain.calls import NotSent, ServerDown
from orchestrator.infra.clients.mcp.config import McpServer, StdioServer
from orchestrator.infra.clients.mcp.connection import Connection


class Pool:
    def __init__(self, idle_seconds: float, max_connections: int, max_processes: int):
        self._idle_seconds = idle_seconds
        self._max_connections = max_connections
        self._max_processes = max_processes
        self._connections: dict[McpServer, list[Connection]] = {}
        self._changed = asyncio.Event()
        self._closed = False

    @asynccontextmanager
    async def lease(
        self, server: McpServer, user: str | None, deadline: float
    ) -> AsyncIterator[Connection]:
        """Yields a ready connection. If `user` is None, it is one that holds no user's state."""
        connection = None
        try:
            try:
                async with asyncio.timeout(deadline - time.monotonic()):
                    while (connection := self._take(server, user)) is None:
                        await self._wait_for_turn(server)
                    while not connection.ready:
                        await self._wait_for_start(connection)
            except TimeoutError:
                starting = any(not c.ready for c in self._connections.get(server, ()))
                if starting:
                    raise ServerDown("the server is still starting") from None
                raise NotSent("all connections are busy") from None
            yield connection
        finally:
            if connection:
                connection.release()

    async def close(self) -> None:
        self._closed = True
        self._announce()
        connections = self._all()
        for connection in connections:
            connection.abort()
        if connections:
            await asyncio.wait([connection.task for connection in connections])

    def _take(self, server: McpServer, user: str | None) -> Connection | None:
        if self._closed:
            raise NotSent("the orchestrator is shutting down")
        usable = [c for c in self._connections.get(server, ()) if c.usable]
        connection = next((c for c in usable if c.shared or c.owner == user), None)
        connection = connection or next((c for c in usable if c.owner is None), None)
        if connection is None:
            if self._first_to_start(server) or not self._make_room(server):
                return None
            connection = Connection(server, self._idle_seconds, self._announce)
            self._connections.setdefault(server, []).append(connection)
            connection.task.add_done_callback(lambda _: self._forget(connection))
        connection.owner = user if connection.owner is None else connection.owner
        connection.leases += 1
        return connection

    def _first_to_start(self, server: McpServer) -> Connection | None:
        """Returns the starting connection, while it is unknown whether the server can be shared."""
        usable = [c for c in self._connections.get(server, ()) if c.usable]
        return usable[0] if usable and not any(c.ready for c in usable) else None

    async def _wait_for_turn(self, server: McpServer) -> None:
        first = self._first_to_start(server)
        await (self._wait_for_start(first) if first else self._changed.wait())

    async def _wait_for_start(self, connection: Connection) -> None:
        if not connection.task.done():
            await self._changed.wait()
        if connection.task.done() and not connection.ready:
            fault = NotSent if connection.refused else ServerDown
            raise fault(
                connection.failure, status=connection.status, retry_after=connection.retry_after
            )

    def _make_room(self, server: McpServer) -> bool:
        """Returns whether there is room. If not, starts closing the longest-idle connection."""
        rivals = self._connections.get(server, [])
        if not (isinstance(server, StdioServer) and len(rivals) >= self._max_processes):
            rivals = self._all()
            if len(rivals) < self._max_connections:
                return True
        idle = [c for c in rivals if c.ready and not c.leases]
        if idle:
            min(idle, key=lambda c: (c.usable, c.last_used)).retire()
        return False

    def _forget(self, connection: Connection) -> None:
        siblings = self._connections[connection.server]
        siblings.remove(connection)
        if not siblings:
            del self._connections[connection.server]
        self._announce()

    def _all(self) -> list[Connection]:
        return [c for connections in self._connections.values() for c in connections]

    def _announce(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()
