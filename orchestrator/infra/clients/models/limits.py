"""Limits the size of model responses, which the providers' libraries would read whole."""

from collections.abc import AsyncIterator

import httpx2

MAX_ANSWER_MIB = 64
# Every streamed event costs CPU, however small it is. This allows 300,000 events.
MAX_STREAM_LINES = 900_000


class ResponseLimitExceeded(Exception):
    """A response broke a limit. The message completes a sentence that starts with the model."""


def limit_responses(http: httpx2.AsyncClient) -> None:
    http.headers["Accept-Encoding"] = "identity"
    http.event_hooks["response"].append(_limit)


async def _limit(response: httpx2.Response) -> None:
    if response.headers.get("Content-Encoding", "identity") != "identity":
        raise ResponseLimitExceeded("compressed its answer, though it was asked not to.")
    assert isinstance(response.stream, httpx2.AsyncByteStream)
    response.stream = _LimitedStream(
        response.stream, "event-stream" in response.headers.get("Content-Type", "")
    )


class _LimitedStream(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream, has_events: bool):
        self._stream, self._has_events = stream, has_events

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = lines = 0
        async for chunk in self._stream:
            if (size := size + len(chunk)) > MAX_ANSWER_MIB * 2**20:
                raise ResponseLimitExceeded(f"answered with more than {MAX_ANSWER_MIB} MiB.")
            lines += max(chunk.count(b"\n"), chunk.count(b"\r")) if self._has_events else 0
            if lines > MAX_STREAM_LINES:
                raise ResponseLimitExceeded(f"streamed more than {MAX_STREAM_LINES:,} lines.")
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()
