"""The stdio transport: one JSON message per line, to and from a child process."""

import asyncio
import re

from orchestrator.domain.calls import MAX_RESULT_BYTES, NotSent, ResultLost, ResultTooLarge
from orchestrator.domain.json import holds_more_values
from orchestrator.infra.clients.mcp.config import StdioServer
from orchestrator.infra.clients.mcp.process import ServerProcess
from orchestrator.infra.clients.mcp.single_stream import SingleStreamTransport
from orchestrator.infra.clients.mcp.transport import (
    MAX_MESSAGES,
    TOO_LARGE,
    TOO_MANY_MESSAGES,
    TOO_MANY_VALUES,
    UNREADABLE,
    decode,
    encode,
)

# The request id of a line that cannot be parsed can still be found at its start or end.
_EDGE_BYTES = 128
_VERSION = rb'"jsonrpc":"2\.0"'
_ID_FIRST = re.compile(rb'\{(?:%b,)?"id":(\d+),(?:%b,)?"(?:result|error)"' % (_VERSION, _VERSION))
_ID_LAST = re.compile(
    rb'\{(?:%b,)?"(?:result|error)".*,"id":(\d+)(?:,%b)?\}$' % (_VERSION, _VERSION)
)


class StdioTransport(SingleStreamTransport):
    name = "stdio"

    def __init__(self, server: StdioServer):
        super().__init__()
        self._server = server
        self._written = 0
        self._line = bytearray()
        self._overflowed = False

    async def open(self) -> None:
        self._process = await ServerProcess.start(self._server, self._receive)
        self._lifetime = asyncio.create_task(self._live())

    async def close(self) -> None:
        self.unusable.set()
        await asyncio.shield(self._lifetime)

    async def _live(self) -> None:
        tasks = [
            asyncio.create_task(work)
            for work in (self._write_queue(), self._process.gone.wait(), self.unusable.wait())
        ]
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        exited = self._process.gone.is_set()
        self.unusable.set()
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
        read = self._written - await self._process.stop()
        if exited:
            self._ending = self._process.ending
        for request in self._waiting.values():
            request.delivery.sent &= request.complete_at <= read
            request.settle(request.delivery.failure(self._ending))

    async def _write_queue(self) -> None:
        """Does all the writing in one task, so a cancelled caller never leaves half a line."""
        while True:
            outgoing = await self._queue.get()
            rest = memoryview(encode(outgoing.message) + b"\n")
            outgoing.complete_at = self._written + len(rest) - 1
            try:
                while rest:
                    count = await self._process.write(rest, outgoing.begin)
                    self._written += count
                    rest = rest[count:]
            except NotSent as error:
                outgoing.settle(error)

    def _receive(self, data: bytes) -> None:
        *ends, rest = data.split(b"\n")
        for end in ends:
            self._messages_since_answer += 1
            if self._messages_since_answer > MAX_MESSAGES:
                self._ending = TOO_MANY_MESSAGES
                self.unusable.set()
                return
            self._extend(end)
            self._dispatch()
            self._line, self._overflowed = bytearray(), False
        self._extend(rest)

    def _extend(self, data: bytes) -> None:
        self._line += data
        if self._overflowed or len(self._line) > MAX_RESULT_BYTES:
            self._overflowed = True
            del self._line[_EDGE_BYTES:-_EDGE_BYTES]

    def _dispatch(self) -> None:
        """Handles one line. Unrecognised lines are dropped, as servers print logs here too."""
        excess = TOO_LARGE if self._overflowed else None
        if holds_more_values(self._line):
            excess = TOO_MANY_VALUES
        message = None if excess else decode(self._line)
        if message is None:
            edges = b"".join((self._line[:_EDGE_BYTES] + self._line[-_EDGE_BYTES:]).split())
            if found := _ID_FIRST.match(edges) or _ID_LAST.match(edges):
                failure = ResultTooLarge(excess) if excess else ResultLost(UNREADABLE)
                self._settle(found[1].decode(), failure)
        else:
            self._handle(message)
