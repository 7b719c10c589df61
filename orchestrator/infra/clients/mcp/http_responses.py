"""Reads MCP responses over HTTP within the size limit, and classifies failures."""

import asyncio
import os
import socket
import ssl
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from typing import Any

import httpx
import httpx2
from httpx_sse import EventSource, ServerSentEvent

from orchestrator.domain.calls import (
    MAX_RESULT_BYTES,
    AuthorizationRequired,
    NotSent,
    ResultLost,
    ResultTooLarge,
)
from orchestrator.domain.json import JsonObject, holds_more_values
from orchestrator.infra.clients.address_guard import AddressRefused
from orchestrator.infra.clients.challenges import read_challenge
from orchestrator.infra.clients.mcp.transport import TOO_LARGE, TOO_MANY_VALUES, decode
from orchestrator.infra.clients.responses import iter_body, retry_after

MOVED = {307, 308}
SESSION_GONE = {400, 404, 410}
"""MCP prescribes 404 for a session that the server has forgotten, but many servers send 400."""
STALE = MOVED | SESSION_GONE
"""The session, version or address is no longer valid."""
# This omits 408, 409, 424 and 499, which servers and proxies also send after work has begun.
_REFUSED = STALE | {401, 402, 403, 405, 406, 407, 411, 413, 414, 415, 421, 426, 429, 431}

_CONNECT_ERRORS = (
    httpx.ConnectError,
    httpx.ConnectTimeout,
    httpx2.ConnectError,
    httpx2.ConnectTimeout,
)
_ERROR_BYTES = 4096

_REMEDIES = {
    **dict.fromkeys(MOVED, ": it has moved, so check its URL"),
    **dict.fromkeys((401, 403), ": check its credentials"),
    **dict.fromkeys((404, 410), ": the session has expired, or the URL is wrong"),
    405: ": check that the URL is its MCP endpoint",
}


def failure(response: httpx.Response | httpx2.Response) -> Exception:
    """Returns the error for a failed response. It omits the body, which may echo credentials."""
    status, wait = response.status_code, retry_after(response.headers)
    answer = f"HTTP {status} {httpx.codes.get_reason_phrase(status)}".strip()
    if status in _REFUSED:
        cause = f"the server refused the request with {answer}{_REMEDIES.get(status, '')}"
        if challenge := read_challenge(status, response.headers):
            return AuthorizationRequired(cause, challenge, status=status)
        return NotSent(cause, status=status, retry_after=wait)
    return ResultLost(f"the server answered with {answer}", retry_after=wait)


def describe(error: httpx.HTTPError | httpx2.HTTPError, url: httpx.URL) -> str:
    """Describes a transport error without its own message, which may quote a header."""
    if not isinstance(error, _CONNECT_ERRORS):
        return f"the connection to the server failed ({type(error).__name__})"
    reason = type(error).__name__
    cause: BaseException | None = error
    while cause := cause and (cause.__cause__ or cause.__context__):
        if isinstance(cause, AddressRefused):
            reason = str(cause)
        elif isinstance(cause, ssl.SSLError | socket.gaierror):
            reason = cause.strerror or reason
        elif isinstance(cause, OSError) and cause.errno:
            reason = os.strerror(cause.errno)
    return f"could not connect to {url.netloc.decode()} ({reason})"


def is_post_leaving(event: str, info: dict[str, Any]) -> bool:
    """Reads an event of the `trace` extension. A CONNECT only opens the tunnel through a proxy."""
    return event.endswith("request_headers.started") and info["request"].method == b"POST"


async def error_text(response: httpx.Response) -> str:
    """Returns the start of a failed response's body, or as much as arrives promptly."""
    body = bytearray()
    with suppress(httpx.HTTPError, TimeoutError):
        async with asyncio.timeout(1):
            async for chunk in iter_body(response):
                body += chunk
                if len(body) >= _ERROR_BYTES:
                    break
    return body[:_ERROR_BYTES].decode(errors="replace")


def is_stream(response: httpx.Response) -> bool:
    media_type, _, _ = response.headers.get("content-type", "").partition(";")
    return bool(media_type.strip().lower() == "text/event-stream")


async def read_message(response: httpx.Response) -> JsonObject | None:
    body = bytearray()
    async for chunk in iter_body(response):
        body += chunk
        if len(body) > MAX_RESULT_BYTES:
            raise ResultTooLarge(TOO_LARGE)
    if holds_more_values(body):
        raise ResultTooLarge(TOO_MANY_VALUES)
    return decode(body)


async def events(response: httpx.Response) -> AsyncGenerator[ServerSentEvent]:
    """Yields server-sent events. httpx-sse has no size limit, so this applies one."""
    pending_bytes = 0

    async def limited_body() -> AsyncGenerator[bytes]:
        nonlocal pending_bytes
        async for chunk in iter_body(response):
            pending_bytes += len(chunk)
            yield chunk
            if pending_bytes > MAX_RESULT_BYTES:
                raise ResultTooLarge(TOO_LARGE)

    async with aclosing(limited_body()) as body:
        headers = {"content-type": "text/event-stream"}
        source = httpx.Response(200, headers=headers, content=body)
        source.encoding = response.encoding or "utf-8"
        async with aclosing(EventSource(source).aiter_sse()) as parsed:
            async for event in parsed:
                pending_bytes = 0
                if len(event.data.encode()) > MAX_RESULT_BYTES:
                    raise ResultTooLarge(TOO_LARGE)
                if holds_more_values(event.data):
                    raise ResultTooLarge(TOO_MANY_VALUES)
                yield event
