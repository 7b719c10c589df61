"""The base of the stdio and HTTP+SSE transports, where all answers arrive on one stream."""

import asyncio
from abc import abstractmethod
from dataclasses import dataclass, field
from functools import partial

from mcp_types import INVALID_REQUEST

from orchestrator.domain.calls import NotSent
from orchestrator.domain.json import JsonObject
from orchestrator.infra.clients.mcp.elicitation import ELICIT, error_response
from orchestrator.infra.clients.mcp.transport import CLOSED, Delivery, Headers, Transport, reply_to

_MAX_QUEUED_REPLIES = 1000
_AMBIGUOUS_QUESTION = (
    "The question was not put to anyone: over {} it does not say which call it belongs to, "
    "and another call to this server was unfinished. Call the tool again, on its own."
)


@dataclass
class Outgoing:
    message: JsonObject
    delivery: Delivery = field(default_factory=Delivery)
    outcome: asyncio.Future[JsonObject | Exception] = field(default_factory=asyncio.Future)
    complete_at: int = 0
    """Over stdio, the number of input bytes that the server must read to have the whole message."""

    def settle(self, outcome: JsonObject | Exception) -> None:
        if not self.outcome.done():
            self.outcome.set_result(outcome)

    def begin(self) -> None:
        if self.delivery.sent:
            return
        if self.outcome.done():
            raise NotSent("the caller gave up")
        self.delivery.begin()


class SingleStreamTransport(Transport):
    keeps_state = True
    name: str

    def __init__(self) -> None:
        super().__init__()
        self._queue = asyncio.Queue[Outgoing]()
        self._waiting: dict[str, Outgoing] = {}
        self._abandoned: set[str] = set()
        self._messages_since_answer = 0
        self._ending = CLOSED

    @abstractmethod
    async def _write_queue(self) -> None: ...

    async def _exchange(
        self, request: JsonObject, headers: Headers, delivery: Delivery
    ) -> JsonObject:
        if self.unusable.is_set():
            raise NotSent(self._ending)
        outgoing = self._waiting[str(request["id"])] = Outgoing(request, delivery)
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
        self._queue.put_nowait(Outgoing(message))

    def _abandon(self, cancellation: JsonObject, headers: Headers) -> None:
        self._queue.put_nowait(Outgoing(cancellation))

    def _handle(self, message: JsonObject) -> None:
        if "method" not in message:
            self._settle(str(message.get("id")), message)
        elif (
            reply := self._handle_server_message(message)
        ) and self._queue.qsize() < _MAX_QUEUED_REPLIES:
            self._queue.put_nowait(Outgoing(reply))

    def _handle_server_message(self, message: JsonObject) -> JsonObject | None:
        """Handles a server's message, and returns the reply to send at once, if any.

        A question is accepted only if exactly one call could have asked it.
        """
        if self._progress.deliver(message):
            self._messages_since_answer -= 1
            return None
        self._notice(message)
        elicitations = [
            request.delivery.elicitation
            for request in self._waiting.values()
            if request.delivery.elicitation and request.delivery.sent
        ]
        asks = message["method"] == ELICIT and "id" in message
        if asks and (len(elicitations) > 1 or self._abandoned):
            self.has_stray_calls |= bool(self._abandoned)
            return error_response(message, INVALID_REQUEST, _AMBIGUOUS_QUESTION.format(self.name))
        taken = any(
            each.take(message, partial(self._send_message, headers={})) for each in elicitations
        )
        return reply_to(message) if "id" in message and not taken else None

    def _settle(self, request_id: str, outcome: JsonObject | Exception) -> None:
        self._abandoned.discard(request_id)
        if request := self._waiting.get(request_id):
            self._messages_since_answer = 0
            request.settle(outcome)
