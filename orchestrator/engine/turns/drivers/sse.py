"""Reads an agent's server-sent events within the size limits."""

from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing

import httpx
from httpx_sse import EventSource, ServerSentEvent

from orchestrator.domain.json import MAX_PARSED_VALUES, holds_more_values
from orchestrator.engine.turns.drivers.limits import Quota, SegmentLimits, limit_exceeded

EVENT_STREAM = "text/event-stream"


async def read_sse(
    chunks: AsyncIterator[bytes], limits: SegmentLimits
) -> AsyncGenerator[ServerSentEvent]:
    """Yields the server-sent events that carry data. Raises AgentFault if a limit is exceeded."""
    whole = Quota(limits.stream_bytes, "bytes in one response")
    lines = Quota(limits.stream_lines, "lines in one response")
    current = Quota(limits.event_bytes, "bytes in one event")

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
                    raise limit_exceeded(MAX_PARSED_VALUES, "JSON values in one event")
                if frame.data.strip() not in ("", "[DONE]"):
                    yield frame
