"""Sends events as a server-sent event stream."""

from collections.abc import AsyncIterator

from sse_starlette import EventSourceResponse
from starlette.types import Message, Send

from orchestrator.domain.json import JsonObject, ascii_only
from orchestrator.infra.db.database import is_outage

_STALLED_READER_SECONDS = 60


class _EventStream(EventSourceResponse):
    async def _send_with_timeout(self, send: Send, message: Message) -> None:
        """Times only the pings, to save a timer for each event. A stalled reader blocks both."""
        if message["body"].startswith(b":"):
            await super()._send_with_timeout(send, message)
        else:
            await send(message)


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

    return _EventStream(frames(), sep="\n", send_timeout=_STALLED_READER_SECONDS)
