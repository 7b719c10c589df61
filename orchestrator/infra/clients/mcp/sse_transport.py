"""The HTTP+SSE transport of 2024-11-05, through the MCP SDK.

The SDK opens the event stream, checks the endpoint that it names, and posts messages there. It does
so with our HTTP client, which applies the address rules and records whether a request has left.
"""

import asyncio
import logging
from collections.abc import AsyncIterable, Awaitable, Callable
from contextvars import ContextVar
from functools import partial
from typing import Any

import httpx2
from mcp.client.sse import sse_client
from mcp.shared.message import SessionMessage
from mcp_types import jsonrpc_message_adapter
from pydantic import ValidationError

from orchestrator.domain.calls import MAX_RESULT_BYTES, NotSent, ResultLost, ResultTooLarge
from orchestrator.domain.json import JsonObject, holds_more_values
from orchestrator.infra.clients.http import model_http_client
from orchestrator.infra.clients.mcp import http_responses
from orchestrator.infra.clients.mcp.config import HttpServer
from orchestrator.infra.clients.mcp.http_transport import checked_address
from orchestrator.infra.clients.mcp.sessions import HttpSession
from orchestrator.infra.clients.mcp.single_stream import Outgoing, SingleStreamTransport
from orchestrator.infra.clients.mcp.transport import (
    MAX_MESSAGES,
    TOO_LARGE,
    TOO_MANY_MESSAGES,
    TOO_MANY_VALUES,
    decode,
    encode,
)

# The SDK logs messages and the endpoint's URL, which holds the session's id.
logging.getLogger("mcp.client.sse").disabled = True

_NO_ENDPOINT = "the server's event stream named no endpoint on the same host: check its URL"
_Send = Callable[..., Awaitable[httpx2.Response]]
_posting: ContextVar[Outgoing] = ContextVar("posting")
"""The SDK posts each message in the context of the task that wrote it."""


class SseTransport(SingleStreamTransport):
    name = "HTTP+SSE"

    def __init__(self, server: HttpServer):
        super().__init__()
        self._url, self._headers = checked_address(server)
        self._opened = asyncio.Event()
        self._failure: Exception | None = None
        self._posts: set[asyncio.Task[None]] = set()
        self._cookies = HttpSession()

    async def open(self) -> None:
        self._lifetime = asyncio.create_task(self._live())
        try:
            await self._opened.wait()
        except asyncio.CancelledError:
            await self.close()
            raise
        if self.unusable.is_set():
            raise self._failure or NotSent(_NO_ENDPOINT)

    async def close(self) -> None:
        self._lifetime.cancel()
        await asyncio.wait([self._lifetime])

    async def _live(self) -> None:
        try:
            async with sse_client(
                str(self._url),
                httpx_client_factory=self._client,
                max_sse_event_size=MAX_RESULT_BYTES,
            ) as (incoming, self._outgoing):
                self._opened.set()
                writer = asyncio.create_task(self._write_queue())
                try:
                    await self._read(incoming)
                finally:
                    self.unusable.set()
                    for task in (writer, *self._posts):
                        task.cancel()
        except* httpx2.SSEError:
            self._ending = f"{TOO_LARGE}, or is not an event stream"
        except* Exception:
            pass
        finally:
            self.unusable.set()
            self._opened.set()
            for request in self._waiting.values():
                request.settle(request.delivery.failure(self._ending))

    async def _read(self, incoming: AsyncIterable[SessionMessage | Exception]) -> None:
        async for item in incoming:
            self._messages_since_answer += 1
            if self._messages_since_answer > MAX_MESSAGES:
                self._ending = TOO_MANY_MESSAGES
                return
            if (message := _as_json(item)) is None:
                continue
            if holds_more_values(bytearray(encode(message))):
                self._settle(str(message.get("id")), ResultTooLarge(TOO_MANY_VALUES))
            else:
                self._handle(message)

    async def _write_queue(self) -> None:
        while True:
            outgoing = await self._queue.get()
            _posting.set(outgoing)
            message = jsonrpc_message_adapter.validate_python(outgoing.message)
            await self._outgoing.send(SessionMessage(message))

    def _client(self, *_: object, **__: object) -> httpx2.AsyncClient:
        client = model_http_client()
        # A small compressed stream could expand far past the size limit.
        client.headers.update({**self._headers, "accept-encoding": "identity"})
        client.send = partial(self._send, client.send)  # type: ignore[method-assign]
        return client

    async def _send(self, send: _Send, request: httpx2.Request, **_: object) -> httpx2.Response:
        if request.method == "GET":
            return await self._open_stream(send, request)
        # The SDK posts one message at a time, and stops for good at a failure. So it is told that
        # all is well: some servers hold a POST open until the tool has finished.
        outgoing = _posting.get()
        post = self._post(send, request, outgoing)
        if "id" in outgoing.message:
            task = asyncio.create_task(post)
            self._posts.add(task)
            task.add_done_callback(self._posts.discard)
        else:
            await post  # `initialized` must arrive before the first call.
        return httpx2.Response(202, request=request)

    async def _open_stream(self, send: _Send, request: httpx2.Request) -> httpx2.Response:
        try:
            response = await send(request, stream=True)
        except httpx2.HTTPError as error:
            self._failure = ResultLost(http_responses.describe(error, self._url))
            raise
        if response.is_error:
            self._failure = http_responses.failure(response)
        elif response.headers.get("content-encoding", "identity") != "identity":
            await response.aclose()
            self._failure = NotSent("the server compressed its event stream, though asked not to")
            raise self._failure
        self._cookies.take_cookies(response.headers.get_list("set-cookie"))
        return response

    async def _post(self, send: _Send, request: httpx2.Request, outgoing: Outgoing) -> None:
        async def trace(event: str, info: dict[str, Any]) -> None:
            if http_responses.is_post_leaving(event, info):
                outgoing.begin()

        request.extensions["trace"] = trace
        request.headers.update(self._cookies.cookie_header(self._headers))
        try:
            response = await send(request, stream=True)
            await response.aclose()
        except NotSent as error:
            outgoing.settle(error)
        except httpx2.HTTPError as error:
            outgoing.settle(outgoing.delivery.failure(http_responses.describe(error, self._url)))
        else:
            self._cookies.take_cookies(response.headers.get_list("set-cookie"))
            if response.status_code in http_responses.SESSION_GONE:
                self.unusable.set()
            if not response.is_success:
                outgoing.settle(http_responses.failure(response))


def _as_json(item: SessionMessage | Exception) -> JsonObject | None:
    if isinstance(item, SessionMessage):
        return decode(item.message.model_dump_json(by_alias=True, exclude_unset=True))
    # The SDK rejects the lone surrogates that Node servers send, but its error has the text.
    text = item.errors()[0]["input"] if isinstance(item, ValidationError) else None
    return decode(text) if isinstance(text, str) else None
