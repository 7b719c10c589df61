"""Pools MCP connections, and keeps apart those that hold state.

Everyone shares one connection to a Streamable HTTP server, since a call brings its own session. An
HTTP+SSE stream is a session, so each conversation gets one. A stdio server of the handshake
versions may hold a browser, a login or a working directory, so each user gets a process.
"""

import asyncio
import time
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from orchestrator.domain.calls import AuthorizationRequired, NotSent, ServerDown
from orchestrator.domain.clock import now
from orchestrator.infra.clients.mcp.config import McpServer, StdioServer
from orchestrator.infra.clients.mcp.connection import Connection
from orchestrator.infra.clients.mcp.sessions import Conversation

_REMEMBERED_SECONDS = 1800
_MAX_REMEMBERED_LOSSES = 10_000


@dataclass
class _Loss:
    is_unplanned: bool
    noticed_at: datetime | None = None


class Pool:
    def __init__(self, idle_seconds: float, max_connections: int, max_processes: int):
        self._idle_seconds = idle_seconds
        self._max_connections = max_connections
        self._max_processes = max_processes
        self._connections: dict[McpServer, list[Connection]] = {}
        self._changed = asyncio.Event()
        self._closed = False
        self._losses: dict[tuple[McpServer, str, int], _Loss] = {}
        self.changed_servers: set[McpServer] = set()
        """Those that have announced a change to their tools."""

    @asynccontextmanager
    async def lease(
        self, server: McpServer, owner: str | None, deadline: float
    ) -> AsyncIterator[Connection]:
        """Yields a ready connection. If `owner` is None, it is one that holds nobody's state."""
        connection = None
        try:
            try:
                async with asyncio.timeout(deadline - time.monotonic()):
                    while (connection := self._take(server, owner)) is None:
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

    def conversations(self) -> set[int]:
        return {id for connection in self._all() for _, id in connection.conversations}

    def keep(self, live: Collection[int]) -> None:
        """Counts the connections that hold these conversations' state as used."""
        moment = time.monotonic()
        for connection in self._all():
            for whose, needed_at in list(connection.conversations.items()):
                if whose[1] in live:
                    connection.conversations[whose] = connection.last_used = moment
                elif moment - needed_at > _REMEMBERED_SECONDS:
                    del connection.conversations[whose]

    def report_loss(self, server: McpServer, conversation: Conversation) -> bool:
        """Tells the conversation, and returns, whether a connection with its state has ended."""
        for connection in self._connections.get(server, ()):
            if not connection.usable:
                self._record_losses(connection)
        key = server, conversation.user, conversation.id
        if (loss := self._losses.get(key)) is None:
            return False
        if loss.is_unplanned:
            loss.noticed_at = loss.noticed_at or now()
        else:
            del self._losses[key]
        conversation.note_loss(loss.noticed_at)
        return True

    def _record_losses(self, connection: Connection) -> None:
        for user, id in connection.conversations:
            self._losses[connection.server, user, id] = _Loss(connection.is_broken)
        connection.conversations.clear()
        while len(self._losses) > _MAX_REMEMBERED_LOSSES:
            del self._losses[next(iter(self._losses))]

    async def close(self) -> None:
        self._closed = True
        self._announce()
        connections = self._all()
        for connection in connections:
            connection.abort()
        if connections:
            await asyncio.wait([connection.task for connection in connections])

    def _take(self, server: McpServer, owner: str | None) -> Connection | None:
        if self._closed:
            raise NotSent("the orchestrator is shutting down")
        usable = [c for c in self._connections.get(server, ()) if c.usable]
        connection = next((c for c in usable if c.shared or c.owner == owner), None)
        connection = connection or next((c for c in usable if c.owner is None), None)
        if connection is None:
            if self._first_to_start(server) or not self._make_room(server):
                return None
            connection = Connection(
                server,
                self._idle_seconds,
                self._announce,
                partial(self.changed_servers.add, server),
            )
            self._connections.setdefault(server, []).append(connection)
            connection.task.add_done_callback(lambda _: self._forget(connection))
        connection.owner = owner if connection.owner is None else connection.owner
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
            if challenge := connection.challenge:
                raise AuthorizationRequired(connection.failure, challenge, status=connection.status)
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
        self._record_losses(connection)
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
