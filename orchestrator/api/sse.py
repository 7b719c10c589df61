"""Sends events as a server-sent event stream."""

from collections.abc import AsyncIterator

from sse_starlette import EventSourceResponse, ServerSentEvent

from orchestrator.domain.json import JsonObject, ascii_only
from orchestrator.infra.db.database import is_outage

_STALLED_READER_SECONDS = 60


def event_stream(events: AsyncIterator[tuple[int | None, JsonObject]]) -> EventSourceResponse:
    async def frames() -> AsyncIterator[ServerSentEvent]:
        try:
            async for number, event in events:
                # The official AG-UI client cannot read CRLF.
                yield ServerSentEvent(
                    ascii_only(event), id=str(number) if number else None, sep="\n"
                )
        except Exception as error:
            # In an outage the stream just ends, and the client reconnects.
            if not is_outage(error):
                raise

    return EventSourceResponse(frames(), sep="\n", send_timeout=_STALLED_READER_SECONDS)
