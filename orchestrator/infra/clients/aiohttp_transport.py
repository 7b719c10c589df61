"""An httpx transport on aiohttp, which takes far less CPU for a request and for a chunk.

It behaves as httpx's own does: the same errors, no request sent twice, and the `trace` extension
called just before the first byte is written.
"""

import asyncio
import io
import select
import ssl
from collections.abc import AsyncIterator
from contextvars import ContextVar
from functools import cached_property
from types import SimpleNamespace
from typing import Any

import aiohttp
import h11
import httpx
from aiohttp.client_proto import ResponseHandler
from aiohttp.connector import Connection
from aiohttp.http_exceptions import HttpProcessingError
from yarl import URL

from orchestrator.infra.clients.address_guard import Dialler, endpoint_of

_MAX_HEADER_BYTES = 100 * 1024
_MAX_HEADERS = 256
_MAX_BYTES_IN_ONE_WRITE = 2**20
_MAX_CHUNK_BYTES = 2**16  # httpx decompresses each chunk whole.
_ADDED_BY_AIOHTTP = ("accept", "accept-encoding", "content-type", "user-agent")
# The body is sent whole and at once.
_LEFT_OUT = (b"transfer-encoding", b"expect")
_FAILURES = (aiohttp.ClientError, HttpProcessingError, OSError)

_request: ContextVar[httpx.Request] = ContextVar("request")


class AiohttpTransport(httpx.AsyncBaseTransport):
    def __init__(self, dialler: Dialler, tls: ssl.SSLContext, idle_seconds: float):
        self._connector_arguments = dialler, tls, idle_seconds

    @cached_property
    def _session(self) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(
            connector=_Connector(*self._connector_arguments),
            middlewares=(_without_retry,),
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=_ADDED_BY_AIOHTTP,
            auto_decompress=False,
            max_line_size=_MAX_HEADER_BYTES,
            max_field_size=_MAX_HEADER_BYTES,
            max_headers=_MAX_HEADERS,
        )

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        url, body = request.url, await request.aread()
        if url.scheme not in ("http", "https") or not url.raw_host:
            raise httpx.UnsupportedProtocol("The URL must begin with http:// or https://.")
        silence = request.extensions.get("timeout", {}).get("read")
        token = _request.set(request)
        try:
            response = await self._session.request(
                request.method,
                URL(f"{url.scheme}://{(url.netloc + url.raw_path).decode()}", encoded=True),
                headers=_checked_headers(request, body),
                data=io.BytesIO(body) if len(body) > _MAX_BYTES_IN_ONE_WRITE else body or None,
                allow_redirects=False,
                timeout=aiohttp.ClientTimeout(total=None, sock_read=silence),
            )
        except (ValueError, h11.LocalProtocolError):
            raise httpx.LocalProtocolError("The URL or a header is not valid in HTTP.") from None
        finally:
            _request.reset(token)
        return httpx.Response(response.status, headers=response.raw_headers, stream=_Body(response))

    async def aclose(self) -> None:
        if "_session" in vars(self):
            await self._session.close()


def _checked_headers(request: httpx.Request, body: bytes) -> list[tuple[str, str]]:
    """aiohttp would send a name with a colon in it, or a length that is not the body's."""
    headers = [each for each in request.headers.raw if each[0].lower() not in _LEFT_OUT]
    checked = h11.Request(method=request.method, target=request.url.raw_path, headers=headers)
    if any(name == b"content-length" and int(it) != len(body) for name, it in checked.headers):
        raise ValueError
    return [(name.decode(), value.decode()) for name, value in headers]


async def _without_retry(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """aiohttp sends a GET, PUT or DELETE again if it sees its own error for a lost connection."""
    try:
        return await send(request)
    except _FAILURES as error:
        raise _translated(error) from None


def _translated(error: Exception) -> httpx.TransportError:
    """Leaves out aiohttp's message, which may quote the URL."""
    if isinstance(error, TimeoutError):
        return httpx.ReadTimeout("")
    if isinstance(error, OSError):
        return httpx.ReadError("")
    if isinstance(error, aiohttp.ServerDisconnectedError):
        return httpx.RemoteProtocolError("Server disconnected without sending a response.")
    return httpx.RemoteProtocolError("The response is incomplete, or is not valid HTTP.")


class _Body(httpx.AsyncByteStream):
    def __init__(self, response: aiohttp.ClientResponse):
        self._response = response

    async def __aiter__(self) -> AsyncIterator[bytes]:
        content, failure = self._response.content, None
        while failure is None:
            try:
                if not (arrived := await content.readany()):
                    return
            except _FAILURES as error:
                # aiohttp withholds what came before the failure, which may be a complete answer.
                arrived, failure = b"".join(content._buffer), _translated(error)
                self._response.close()
            for start in range(0, len(arrived), _MAX_CHUNK_BYTES):
                yield arrived[start : start + _MAX_CHUNK_BYTES]
        raise failure

    async def aclose(self) -> None:
        self._response.close()  # A connection whose response is complete is back in the pool.


class _Protocol(ResponseHandler):
    is_used = False

    def close(self) -> None:
        self.abort()  # Otherwise the rest of an abandoned request would still be sent.

    def pause_writing(self) -> None:
        super().pause_writing()
        self.start_timeout()  # A server that does not read is silent too.

    def connection_lost(self, exc: BaseException | None) -> None:
        # A reset must not pass for the end of a body that has no stated length.
        if exc and self._payload and not self._payload.is_eof():
            self._payload.set_exception(ConnectionResetError())
        super().connection_lost(exc)

    def is_stale(self) -> bool:
        """Whether the server has closed this idle connection, even if the loop has not noticed."""
        if self.should_close or self.transport is None:
            return True
        poll = select.poll()
        poll.register(self.transport.get_extra_info("socket").fileno(), select.POLLIN)
        return bool(poll.poll(0))


class _Connector(aiohttp.BaseConnector):
    """The base class cannot connect, so no connection bypasses the dialler."""

    def __init__(self, dialler: Dialler, tls: ssl.SSLContext, idle_seconds: float):
        super().__init__(limit=0, keepalive_timeout=idle_seconds)
        self._dialler = dialler
        self._tls = tls

    async def connect(self, *arguments: Any, **options: Any) -> Connection:
        while True:
            connection = await super().connect(*arguments, **options)
            protocol = connection.protocol
            assert isinstance(protocol, _Protocol)
            if not (protocol.is_used and protocol.is_stale()):
                break
            connection.close()
        protocol.is_used, request = True, _request.get()
        if trace := request.extensions.get("trace"):
            about = {"request": SimpleNamespace(method=request.method.encode())}
            try:
                await trace("http11.send_request_headers.started", about)
            except BaseException:
                connection.close()
                raise
        return connection

    async def _create_connection(self, *_: Any, **__: Any) -> ResponseHandler:
        loop, request = asyncio.get_running_loop(), _request.get()
        host, port = endpoint_of(request.url)
        seconds = request.extensions.get("timeout", {}).get("connect")

        transport, protocol = await self._dialler.dial(
            host,
            port,
            seconds,
            lambda to: loop.create_connection(lambda: _Protocol(loop), to, port),
        )
        if request.url.scheme == "https":
            try:
                with self._dialler.translating_errors():
                    async with asyncio.timeout(seconds):
                        secured = await loop.start_tls(
                            transport, protocol, self._tls, server_hostname=host
                        )
            except BaseException:
                transport.abort()
                raise
            assert secured
            protocol.connection_made(secured)
        return protocol
