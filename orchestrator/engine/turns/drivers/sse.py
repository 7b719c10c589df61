"""Reads an agent's server-sent events within the size limits."""

from codecs import BOM_UTF8
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from typing import NamedTuple

from orchestrator.domain.json import MAX_PARSED_VALUES, holds_more_values
from orchestrator.engine.turns.drivers.limits import Quota, SegmentLimits, limit_exceeded

EVENT_STREAM = "text/event-stream"


class Frame(NamedTuple):
    event: str
    data: str


async def read_sse(chunks: AsyncIterator[bytes], limits: SegmentLimits) -> AsyncGenerator[Frame]:
    """Yields the server-sent events that carry data. Raises AgentFault if a limit is exceeded."""
    parser = _Parser(limits)
    async for chunk in chunks:
        for frame in parser.feed(chunk):
            yield frame
    # Some agents leave out the blank line after their last event.
    for frame in parser.feed(b"\n\n"):
        yield frame


class _Parser:
    """httpx-sse has no limits, and passes each chunk through five generators."""

    def __init__(self, limits: SegmentLimits):
        self._whole = Quota(limits.stream_bytes, "bytes in one response")
        self._lines = Quota(limits.stream_lines, "lines in one response")
        self._current = Quota(limits.event_bytes, "bytes in one event")
        self._unfinished: list[bytes] = []
        self._after_cr = False
        self._name = b""
        self._data: list[bytes] = []

    def feed(self, chunk: bytes) -> Iterator[Frame]:
        self._whole.spend(len(chunk))
        self._current.spend(len(chunk))
        for line in self._complete_lines(chunk):
            if line:
                field, _, value = line.partition(b":")
                if field == b"data":
                    self._data.append(value.removeprefix(b" "))
                elif field == b"event":
                    self._name = value.removeprefix(b" ")
                continue
            name, data = self._name, b"\n".join(self._data).decode(errors="replace")
            self._name, self._data, self._current.spent = b"", [], 0
            if holds_more_values(data):
                raise limit_exceeded(MAX_PARSED_VALUES, "JSON values in one event")
            if data.strip() not in ("", "[DONE]"):
                yield Frame(name.decode(errors="replace") or "message", data)

    def _complete_lines(self, chunk: bytes) -> list[bytes]:
        if not chunk:
            return []
        if self._after_cr:
            chunk = chunk.removeprefix(b"\n")
        self._after_cr = chunk.endswith(b"\r")
        lines = chunk.splitlines()  # For bytes, that is at CR, LF and CRLF only.
        rest = [lines.pop()] if lines and not chunk.endswith((b"\n", b"\r")) else []
        if not lines:
            self._unfinished += rest
            return lines
        if self._unfinished:
            lines[0] = b"".join([*self._unfinished, lines[0]])
        if not self._lines.spent:
            lines[0] = lines[0].removeprefix(BOM_UTF8)
        self._unfinished = rest
        self._lines.spend(len(lines))
        return lines
