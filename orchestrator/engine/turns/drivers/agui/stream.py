"""Reads an agent's server-sent events within the size limits."""

import asyncio
import json
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import aclosing, suppress

import httpx
from httpx_sse import EventSource, ServerSentEvent

from orchestrator.domain.json import MAX_PARSED_VALUES, JsonObject, float_or_text, holds_more_values
from orchestrator.domain.segments import AgentFault
from orchestrator.engine.turns.drivers.agui.faults import cut_short, malformed
from orchestrator.engine.turns.drivers.agui.limits import Allowance, Limits, exceeded

EVENT_STREAM = "text/event-stream"
# Draining the stream keeps the connection reusable, and lets the agent finish its clean-up.
_GOODBYE_SECONDS = 0.2


async def read_run(
    response: httpx.Response, limits: Limits, take: Callable[[JsonObject], None]
) -> JsonObject:
    """Passes each event to `handle`, and returns the RUN_FINISHED or RUN_ERROR event."""
    _check_format(response)
    chunks = response.aiter_bytes()
    async with aclosing(frames_of(chunks, limits)) as frames:
        async for frame in frames:
            event = _event(frame.data, frame.event, at_end=response.is_closed)
            if event["type"] in ("RUN_FINISHED", "RUN_ERROR"):
                await _drain(chunks)
                return event
            take(event)
    raise cut_short()


async def frames_of(
    chunks: AsyncIterator[bytes], limits: Limits
) -> AsyncGenerator[ServerSentEvent]:
    """Yields the server-sent events that carry data. Raises AgentFault if a limit is exceeded."""
    whole = Allowance(limits.stream_bytes, "bytes in one response")
    lines = Allowance(limits.stream_lines, "lines in one response")
    current = Allowance(limits.event_bytes, "bytes in one event")

    async def metered() -> AsyncGenerator[bytes]:
        async for chunk in chunks:
            whole.spend(len(chunk))
            lines.spend(max(chunk.count(b"\n"), chunk.count(b"\r")))
            current.spend(len(chunk))
            yield chunk
        yield b"\n\n"  # Some agents leave out the blank line after their last event.

    async with aclosing(metered()) as content:
        source = httpx.Response(200, headers={"content-type": EVENT_STREAM}, content=content)
        source.encoding = "utf-8-sig"
        async with aclosing(EventSource(source).aiter_sse()) as frames:
            async for frame in frames:
                current.spent = 0
                if holds_more_values(frame.data):
                    raise exceeded(MAX_PARSED_VALUES, "JSON values in one event")
                if frame.data.strip() not in ("", "[DONE]"):
                    yield frame


def _check_format(response: httpx.Response) -> None:
    media_type = response.headers.get("content-type", "").partition(";")[0].strip().lower()
    if media_type != EVENT_STREAM:
        raise AgentFault(
            "agent_protocol_error",
            f"The agent answered with {media_type or 'no content type'}, not {EVENT_STREAM}. "
            "Set agUiUrl to its AG-UI endpoint.",
        )
    # With other encodings, one small chunk could expand past every limit before it is counted.
    if response.headers.get("content-encoding", "identity").lower() not in ("identity", "gzip"):
        raise malformed("its stream is compressed, though the request asked for none")


def _event(data: str, frame_name: str, *, at_end: bool) -> JsonObject:
    try:
        event = json.loads(data)
    except (ValueError, RecursionError) as error:
        raise (cut_short() if at_end else malformed(f"an event is not JSON ({error})")) from None
    if isinstance(event, dict) and frame_name != "message":
        event.setdefault("type", frame_name)
    if not isinstance(event, dict) or not isinstance(event.get("type"), str):
        raise malformed("an event is not an object with a type")
    # Some agents send a call's arguments as an object, whose numbers must keep every digit.
    if event["type"] == "MESSAGES_SNAPSHOT":
        event.update(json.loads(data, parse_float=float_or_text))
    return event


async def _drain(chunks: AsyncIterator[bytes]) -> None:
    with suppress(TimeoutError, httpx.HTTPError, AgentFault):
        async with asyncio.timeout(_GOODBYE_SECONDS):
            async for _ in chunks:
                pass
