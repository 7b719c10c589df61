"""Handles elicitation requests that a server of the handshake versions sends during a call."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import TypeAlias

from mcp_types import INTERNAL_ERROR, INVALID_PARAMS

from orchestrator.domain.calls import MAX_QUESTIONS, ElicitationHandler, UnusableQuestion
from orchestrator.domain.json import Json, JsonObject, well_formed

logger = logging.getLogger(__name__)

ELICIT = "elicitation/create"
SendMessage: TypeAlias = Callable[[JsonObject], Awaitable[None]]


class ElicitationSession:
    """Asks in background tasks, so the transport keeps reading and notices if the server dies."""

    def __init__(self, ask: ElicitationHandler):
        self._ask = ask
        self._asked: list[tuple[Json, asyncio.Task[None]]] = []
        self._open = 0
        self._clock: asyncio.Timeout | None = None
        self._seconds_left: float | None = None

    @asynccontextmanager
    async def pausing(self, clock: asyncio.Timeout) -> AsyncIterator[None]:
        """Pauses the timeout while a question is open, and cancels open questions on exit."""
        self._clock = clock
        try:
            yield
        finally:
            self._clock = None
            if tasks := [task for _, task in self._asked if task.cancel()]:
                await asyncio.wait(tasks)

    def take(self, message: JsonObject, send: SendMessage) -> bool:
        """Handles a message that asks or cancels a question. Returns whether it was handled."""
        match message:
            case {"method": "elicitation/create", "id": id}:
                if self._clock is None or len(self._asked) >= MAX_QUESTIONS:
                    return False
                self._asked.append((id, asyncio.create_task(self._answer(message, send))))
                return True
            case {"method": "notifications/cancelled", "params": {"requestId": id}}:
                return any(task.cancel() for asked, task in self._asked if asked == id)
        return False

    async def _answer(self, request: JsonObject, send: SendMessage) -> None:
        self._count_open(+1)
        try:
            result = await self._ask(_parameters(request))
            reply = {"jsonrpc": "2.0", "id": request["id"], "result": result}
        except UnusableQuestion as error:
            reply = error_response(request, INVALID_PARAMS, str(error))
        except Exception:
            logger.exception("A tool's question could not be put")
            reply = error_response(
                request, INTERNAL_ERROR, "The question could not be put to anyone."
            )
        finally:
            self._count_open(-1)
        await send(reply)

    def _count_open(self, change: int) -> None:
        self._open += change
        if self._clock is None or self._clock.expired():
            return
        moment = asyncio.get_running_loop().time()
        if (deadline := self._clock.when()) is not None:
            self._seconds_left = deadline - moment
        if self._seconds_left is not None:
            self._clock.reschedule(None if self._open else moment + self._seconds_left)


def error_response(request: JsonObject, code: int, message: str) -> JsonObject:
    return {"jsonrpc": "2.0", "id": request["id"], "error": {"code": code, "message": message}}


def _parameters(request: JsonObject) -> Json:
    try:
        return well_formed(request.get("params"))
    except ValueError as error:
        raise UnusableQuestion(f"The tool's question cannot be read: {error}.") from None
