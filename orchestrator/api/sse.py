"""Sends events as a server-sent event stream."""

from collections.abc import AsyncIterator

import anyio
from sse_starlette import EventSourceResponse
from sse_starlette.sse import SendTimeoutError
from starlette.types import Message, Receive, Scope, Send

from orchestrator.domain.json import JsonObject, ascii_only
from orchestrator.infra.db.database import is_outage

_STALLED_READER_SECONDS = 60


class _EventStream(EventSourceResponse):
    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_unless_stalled(message: Message) -> None:
            """Times only the pings, to save a timer for each event. A stall blocks both."""
            if not message.get("body", b"").startswith(b":"):
                return await send(message)
            with anyio.move_on_after(_STALLED_READER_SECONDS):
                return await send(message)
            raise SendTimeoutError

        await super().__call__(scope, receive, send_unless_stalled)


def event_stream(events: AsyncIterator[tuple[int | None, JsonObject]]) -> EventSourceResponse:
    async def frames() -> AsyncIterator[bytes]:
        try:
            async for number, event in events:
                # The official AG-UI client cannot read CRLF.
                id = f"id: {number}\n" if number else ""
                yield f"{id}data: {ascii_only(event)}\n\n".encode()
        except Exception as error:
            # In an outage the stream just ends, and the client reconnects.
            if not is_outage(error):
                raise

    return _EventStream(frames(), sep="\n")
