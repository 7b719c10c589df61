"""The providers' libraries read an answer whole, whatever its size."""

from collections.abc import AsyncIterator

import httpx2

MAX_ANSWER_MIB = 64


class Unbounded(Exception):
    """Its message follows the model's name."""


def bound_answers(http: httpx2.AsyncClient) -> None:
    http.headers["Accept-Encoding"] = "identity"
    http.event_hooks["response"].append(_bound)


async def _bound(response: httpx2.Response) -> None:
    if response.headers.get("Content-Encoding", "identity") != "identity":
        raise Unbounded("compressed its answer, though it was asked not to.")
    assert isinstance(response.stream, httpx2.AsyncByteStream)
    response.stream = _Bounded(response.stream)


class _Bounded(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream):
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._stream:
            if (size := size + len(chunk)) > MAX_ANSWER_MIB * 2**20:
                raise Unbounded(f"answered with more than {MAX_ANSWER_MIB} MiB.")
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()
