"""The stdio transport: one JSON message per line, to and from a child process."""

import asyncio
import re
from dataclasses import dataclass, field
from functools import partial

from mcp_types import INVALID_REQUEST

from orchestrator.domain.calls import MAX_RESULT_BYTES, NotSent, ResultLost, ResultTooLarge
from orchestrator.domain.json import JsonObject, holds_more_values
from orchestrator.infra.clients.mcp.config import StdioServer
from orchestrator.infra.clients.mcp.elicitation import ELICIT, error_response
from orchestrator.infra.clients.mcp.process import ServerProcess
from orchestrator.infra.clients.mcp.transport import (
    CLOSED,
    MAX_MESSAGES,
    TOO_LARGE,
    TOO_MANY_MESSAGES,
    TOO_MANY_VALUES,
    UNREADABLE,
    Delivery,
    Headers,
    Transport,
    decode,
    encode,
    reply_to,
)

# The request id of a line that cannot be parsed can still be found at its start or end.
_EDGE_BYTES = 128
_VERSION = rb'"jsonrpc":"2\.0"'
_ID_FIRST = re.compile(rb'\{(?:%b,)?"id":(\d+),(?:%b,)?"(?:result|error)"' % (_VERSION, _VERSION))
_ID_LAST = re.compile(
    rb'\{(?:%b,)?"(?:result|error)".*,"id":(\d+)(?:,%b)?\}$' % (_VERSION, _VERSION)
)
_MAX_QUEUED_REPLIES = 1000
_AMBIGUOUS_QUESTION = (
    "The question was not put to anyone: over stdio it does not say which call it belongs to, "
    "and another call to this server was unfinished. Call the tool again, on its own."
)


@dataclass
class _Outgoing:
    message: JsonObject
    delivery: Delivery = field(default_factory=Delivery)
    outcome: asyncio.Future[JsonObject | Exception] = field(default_factory=asyncio.Future)
    complete_at: int = 0
    """The number of input bytes that the server must read to have the whole message."""

    def settle(self, outcome: JsonObject | Exception) -> None:
        if not self.outcome.done():
            self.outcome.set_result(outcome)

    def begin(self) -> None:
        if self.delivery.sent:
            return
        if self.outcome.done():
            raise NotSent("the caller gave up")
        self.delivery.begin()


class StdioTransport(Transport):
    keeps_state = True

    def __init__(self, server: StdioServer):
        super().__init__()
        self._server = server
        self._queue = asyncio.Queue[_Outgoing]()
        self._waiting: dict[str, _Outgoing] = {}
        self._abandoned: set[str] = set()
        self._written = 0
        self._lines_since_answer = 0
        self._line = bytearray()
        self._overflowed = False
        self._ending = CLOSED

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

    async def _exchange(
        self, request: JsonObject, headers: Headers, delivery: Delivery
    ) -> JsonObject:
        if self.unusable.is_set():
            raise NotSent(self._ending)
        outgoing = self._waiting[str(request["id"])] = _Outgoing(request, delivery)
        self._queue.put_nowait(outgoing)
        try:
            outcome = await outgoing.outcome
        finally:
            del self._waiting[str(request["id"])]
            if delivery.elicitation and delivery.sent and outgoing.outcome.cancelled():
                self._abandoned.add(str(request["id"]))
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

    async def _send_message(self, message: JsonObject, headers: Headers) -> None:
        self._queue.put_nowait(_Outgoing(message))

    def _abandon(self, cancellation: JsonObject, headers: Headers) -> None:
        self._queue.put_nowait(_Outgoing(cancellation))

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
            self._lines_since_answer += 1
            if self._lines_since_answer > MAX_MESSAGES:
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
        elif "method" not in message:
            self._settle(str(message.get("id")), message)
        elif (
            reply := self._handle_server_message(message)
        ) and self._queue.qsize() < _MAX_QUEUED_REPLIES:
            self._queue.put_nowait(_Outgoing(reply))

    def _handle_server_message(self, message: JsonObject) -> JsonObject | None:
        """Handles a server's message, and returns the reply to send at once, if any.

        A question is accepted only if exactly one call could have asked it.
        """
        elicitations = [
            request.delivery.elicitation
            for request in self._waiting.values()
            if request.delivery.elicitation and request.delivery.sent
        ]
        asks = message["method"] == ELICIT and "id" in message
        if asks and (len(elicitations) > 1 or self._abandoned):
            self.has_stray_calls |= bool(self._abandoned)
            return error_response(message, INVALID_REQUEST, _AMBIGUOUS_QUESTION)
        taken = any(
            each.take(message, partial(self._send_message, headers={})) for each in elicitations
        )
        return reply_to(message) if "id" in message and not taken else None

    def _settle(self, request_id: str, outcome: JsonObject | Exception) -> None:
        self._abandoned.discard(request_id)
        if request := self._waiting.get(request_id):
            self._lines_since_answer = 0
            request.settle(outcome)
