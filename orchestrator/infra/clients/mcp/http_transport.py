"""The Streamable HTTP transport: each request is a POST, answered by JSON or an event stream."""

import asyncio
import itertools
import re
import secrets
from contextlib import aclosing, suppress
from functools import partial
from http import HTTPStatus
from typing import Any

import httpx
from mcp.shared.inbound import MCP_PROTOCOL_VERSION_HEADER
from mcp_types import HEADER_MISMATCH, UNSUPPORTED_PROTOCOL_VERSION
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from orchestrator.domain.calls import NotSent, ResultLost, ResultTooLarge
from orchestrator.domain.json import JsonObject
from orchestrator.infra.clients.http import http_client
from orchestrator.infra.clients.mcp import http_responses
from orchestrator.infra.clients.mcp.config import HttpServer
from orchestrator.infra.clients.mcp.errors import is_from_handler, is_servers_own
from orchestrator.infra.clients.mcp.sessions import (
    HttpSession,
    mentions_session,
    says_uninitialized,
)
from orchestrator.infra.clients.mcp.transport import (
    CLOSED,
    MAX_MESSAGES,
    TOO_MANY_MESSAGES,
    UNREADABLE,
    Delivery,
    Headers,
    Transport,
    current_delivery,
    decode,
    encode,
    reply_to,
)

_SESSION = "mcp-session-id"
_HEADER = re.compile(r"[\w!#$%&'*+.^`|~-]+:[\t -~]*", re.ASCII)
_BEST_EFFORT_SECONDS = 2.0
_STREAM_END_SECONDS = 0.05
_RESUME_MILLISECONDS = 1000
_MAX_REDIRECTS = 3


def checked_address(server: HttpServer) -> tuple[httpx.URL, dict[str, str]]:
    try:
        url = httpx.URL(server.url)
    except httpx.InvalidURL:
        raise NotSent("the server's URL is not valid") from None
    headers = {name: value.strip() for name, value in server.headers}
    if not all(_HEADER.fullmatch(f"{name}:{value}") for name, value in headers.items()):
        raise NotSent("one of the server's headers holds a character that HTTP forbids")
    return url, headers


class HttpTransport(Transport):
    """Its own session serves for listing. A call brings its conversation's, in its Delivery."""

    keeps_state = False

    def __init__(self, server: HttpServer):
        super().__init__()
        self._listening = asyncio.Lock()
        self._url, self._headers = checked_address(server)
        self._client = http_client(self._headers)
        self._own_session = HttpSession()
        self._cancellations: set[asyncio.Task[None]] = set()
        # Several processes may use one session, and its requests' ids must differ.
        self._ids = itertools.count(secrets.randbelow(2**30) + 1)

    @property
    def has_sessions(self) -> bool:
        return bool(self._own_session.id)

    @property
    def _session(self) -> HttpSession:
        delivery = current_delivery.get()
        return delivery.session if delivery and delivery.session else self._own_session

    async def open(self) -> None:
        """Does nothing, because each request connects if it needs to."""

    async def close(self) -> None:
        await asyncio.gather(*self._cancellations, return_exceptions=True)
        await self.end(self._own_session)
        await self._client.aclose()

    async def end(self, session: HttpSession) -> None:
        if session.id:
            await self._send_and_forget(self._request("DELETE", {}, session=session))

    async def listen(self) -> None:
        """Reads the notifications that the server sends outside any request, while it offers to."""
        async with self._listening:  # A session has one such stream, which serves all who wait.
            with suppress(httpx.HTTPError, ResultLost, ResultTooLarge):
                response = await self._client.send(self._request("GET", {}), stream=True)
                await self._follow(response, 0, {}, Delivery())

    async def _exchange(
        self, request: JsonObject, headers: Headers, delivery: Delivery
    ) -> JsonObject:
        message = await self._post(request, headers, delivery)
        match message:
            case {"error": {"message": str(text)}} if self._session.id and mentions_session(text):
                code = message["error"].get("code")
                may_have_begun = (
                    delivery.was_taken_up
                    or is_from_handler(code)
                    or (is_servers_own(code) and not says_uninitialized(text))
                )
                self._doubt_session(delivery, "" if may_have_begun else text)
        return message

    def _doubt_session(self, delivery: Delivery, error_text: str) -> None:
        delivery.session_error = error_text
        if delivery.session is None:
            self.unusable.set()

    async def _post(self, request: JsonObject, headers: Headers, delivery: Delivery) -> JsonObject:
        async def trace(event: str, info: dict[str, Any]) -> None:
            if http_responses.is_post_leaving(event, info):
                delivery.begin()

        if self._client.is_closed:
            raise NotSent(CLOSED)
        try:
            post = self._request("POST", headers, encode(request))
            post.extensions["trace"] = trace
            negotiating = request["method"] in ("server/discover", "initialize")
            response = await self._send(post, _MAX_REDIRECTS if negotiating else 0)
            async with aclosing(response):
                if not response.is_success:
                    return await self._unsuccessful(response, request["id"], headers, delivery)
                session = self._session
                if request["method"] == "initialize":
                    session.id = response.headers.get(_SESSION, "")
                    session.path = self._url.raw_path.decode().partition("?")[0]
                if session.id:  # Without one, all users share these requests.
                    session.version = headers.get(MCP_PROTOCOL_VERSION_HEADER, session.version)
                    session.take_cookies(response.headers.get_list("set-cookie"))
                if http_responses.is_stream(response):
                    return await self._follow(response, request["id"], headers, delivery)
                message = await http_responses.read_message(response)
        except httpx.HTTPError as error:
            raise delivery.failure(http_responses.describe(error, self._url)) from None
        if message is None or not _is_response_to(message, request["id"]):
            raise ResultLost(UNREADABLE)
        return message

    async def _send(self, request: httpx.Request, redirects: int) -> httpx.Response:
        """Sends, following and remembering same-origin redirects such as to a trailing slash."""
        response = await self._client.send(request, stream=True)
        moved = response.next_request
        if not redirects or moved is None or response.status_code not in http_responses.MOVED:
            return response
        if (moved.url.scheme, moved.url.netloc) != (self._url.scheme, self._url.netloc):
            return response
        await response.aclose()
        self._url = self._url.copy_with(raw_path=moved.url.raw_path)
        return await self._send(moved, redirects - 1)

    async def _unsuccessful(
        self, response: httpx.Response, request_id: int, headers: Headers, delivery: Delivery
    ) -> JsonObject:
        status = response.status_code
        if status in (HTTPStatus.BAD_REQUEST, HTTPStatus.NOT_FOUND) and _is_stateless(headers):
            # The stateless versions also use these statuses for ordinary JSON-RPC errors.
            message: JsonObject = {}
            with suppress(ResultTooLarge):  # With this status, the body is not a tool's result.
                message = await http_responses.read_message(response) or {}
            match message:
                case {"id": answered, "error": {"code": code}} if answered == request_id:
                    delivery.sent = code not in (HEADER_MISMATCH, UNSUPPORTED_PROTOCOL_VERSION)
                    return message
        if self._session.id:
            text = await http_responses.error_text(response)
            if status in http_responses.SESSION_GONE or mentions_session(text):
                # The status says whether the tool may have run, whatever the words.
                self._doubt_session(delivery, "")
        if status in http_responses.STALE:
            self.unusable.set()
        raise http_responses.failure(response)

    async def _follow(
        self, response: httpx.Response, request_id: int, headers: Headers, delivery: Delivery
    ) -> JsonObject:
        """Reads an event stream. If it ends early, resumes by GET, which never reruns the call."""
        last_id, pause, count = "", _RESUME_MILLISECONDS, 0
        while response.is_success and http_responses.is_stream(response):
            async with aclosing(response), aclosing(http_responses.events(response)) as events:
                async for event in events:
                    if (count := count + 1) > MAX_MESSAGES:
                        raise ResultLost(TOO_MANY_MESSAGES)
                    last_id, pause = event.id or last_id, event.retry or pause
                    if event.event != "message" or not event.data:
                        continue
                    if (message := decode(event.data)) is None:
                        raise ResultLost(UNREADABLE)
                    if "method" in message:
                        if self._progress.deliver(message):
                            delivery.was_taken_up, count = True, count - 1
                        else:
                            await self._handle_server_message(message, headers, delivery)
                    elif _is_response_to(message, request_id):
                        # The connection can be reused only if the stream is read to its end.
                        with suppress(Exception):
                            async with asyncio.timeout(_STREAM_END_SECONDS):
                                await anext(events, None)
                        return message
            if not last_id or _is_stateless(headers):
                break
            await asyncio.sleep(pause / 1000)
            resume = self._request("GET", {**headers, "last-event-id": last_id})
            response = await self._client.send(resume, stream=True)
        await response.aclose()
        raise ResultLost("the server ended its stream without an answer")

    async def _handle_server_message(
        self, message: JsonObject, headers: Headers, delivery: Delivery
    ) -> None:
        """Handles a server's message. A question on a call's own stream belongs to that call."""
        self._notice(message)
        delivery.was_taken_up = True
        send = partial(self._send_message, headers=headers)
        taken = delivery.elicitation and delivery.elicitation.take(message, send)
        if not taken and "id" in message:
            await send(reply_to(message))

    async def _send_message(self, message: JsonObject, headers: Headers) -> None:
        await self._send_and_forget(self._request("POST", headers, encode(message)))

    def _abandon(self, cancellation: JsonObject, headers: Headers) -> None:
        # In the stateless versions, closing the response has already cancelled the request.
        if self._session.id and not self._client.is_closed:
            task = asyncio.create_task(self._send_message(cancellation, headers))
            self._cancellations.add(task)
            task.add_done_callback(self._cancellations.discard)

    async def _send_and_forget(self, request: httpx.Request) -> None:
        with suppress(httpx.HTTPError, TimeoutError):
            async with asyncio.timeout(_BEST_EFFORT_SECONDS):
                await (await self._client.send(request, stream=True)).aclose()

    def _request(
        self,
        method: str,
        headers: Headers,
        body: bytes | None = None,
        session: HttpSession | None = None,
    ) -> httpx.Request:
        session, url = session or self._session, self._url
        standard = {
            "accept": "application/json, text/event-stream",
            # A small compressed response could expand far past the size limit.
            "accept-encoding": "identity",
            "content-type": "application/json",
        }
        if session.id:
            standard |= {_SESSION: session.id, **session.cookie_header(self._headers)}
            url = url.copy_with(path=session.path)
            if session.version:
                standard[MCP_PROTOCOL_VERSION_HEADER] = session.version
        return self._client.build_request(
            method, url, headers={**standard, **headers}, content=body
        )


def _is_stateless(headers: Headers) -> bool:
    return headers.get(MCP_PROTOCOL_VERSION_HEADER) in MODERN_PROTOCOL_VERSIONS


def _is_response_to(message: JsonObject, request_id: int) -> bool:
    return message.get("id") in (request_id, str(request_id), None)
