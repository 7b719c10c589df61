"""The base class and JSON-RPC helpers of the HTTP and stdio transports.

The MCP SDK's session speaks the protocol through its `Dispatcher` interface. We do not use the
SDK's transports for these two: they cannot tell whether a request was sent, they read responses of
any size into memory, and they reject the lone surrogates that Node servers send.
"""

import asyncio
import itertools
import json
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeAlias

import anyio
from anyio.abc import TaskStatus
from mcp import MCPError
from mcp.shared.dispatcher import CallOptions, OnNotify, OnNotifyIntercept, OnRequest
from mcp_types import CONNECTION_CLOSED, INTERNAL_ERROR, METHOD_NOT_FOUND

from orchestrator.domain.calls import (
    MAX_QUESTIONS,
    MAX_RESULT_BYTES,
    NotSent,
    ResultLost,
    ResultTooLarge,
    ServerDown,
)
from orchestrator.domain.json import MAX_DEPTH, MAX_PARSED_VALUES, JsonObject, well_formed
from orchestrator.infra.clients.mcp.elicitation import ELICIT, ElicitationSession, error_response
from orchestrator.infra.clients.mcp.progress import ProgressRoutes
from orchestrator.infra.clients.mcp.sessions import HttpSession

Headers: TypeAlias = Mapping[str, str]

TOO_LARGE = f"the server's answer is larger than {MAX_RESULT_BYTES // 2**20} MiB"
TOO_MANY_VALUES = f"the server's answer holds more than {MAX_PARSED_VALUES:,} JSON values"
UNREADABLE = "the server's answer is not a JSON-RPC response"
MAX_MESSAGES = 100_000
"""The most messages before a response, apart from progress that we asked for."""
TOO_MANY_MESSAGES = f"the server sent more than {MAX_MESSAGES:,} messages without an answer"
CLOSED = "the connection to the server was closed"
ONLY_ELICITATION = "A tool may ask by elicitation only: sampling and roots are not supported."


@dataclass
class Delivery:
    """Tracks one request: its deadline, whether it was sent, and its result."""

    send_by: float = math.inf
    sent: bool = False
    """Whether the server may have acted on it."""
    result: JsonObject | None = None
    elicitation: ElicitationSession | None = None
    session: HttpSession | None = None
    """The conversation's session. Without it, the request goes in the connection's own."""
    was_taken_up: bool = False
    """Whether the server sent progress or a question for it, so that its work had begun."""
    session_error: str | None = None
    """The server's words, if its answer suggests that it has forgotten the session."""

    def begin(self) -> None:
        """Called just before the first byte is written."""
        if time.monotonic() > self.send_by:
            raise NotSent("the deadline for sending the call passed")
        self.sent = True

    def failure(self, cause: str, *, timed_out: bool = False) -> Exception:
        return ResultLost(cause, timed_out=timed_out) if self.sent else ServerDown(cause)


current_delivery: ContextVar[Delivery | None] = ContextVar("current_delivery", default=None)
"""Passes a call's Delivery through the SDK's session, which has no parameter for it."""


@contextmanager
def delivering(delivery: Delivery) -> Iterator[Delivery]:
    token = current_delivery.set(delivery)
    try:
        yield delivery
    finally:
        current_delivery.reset(token)


class Transport(ABC):
    """Sends each request once. Fails with NotSent, ResultLost, ResultTooLarge or MCPError."""

    def __init__(self) -> None:
        self.unusable = asyncio.Event()
        """Set when new requests need a new connection."""
        self.has_stray_calls = False
        """Whether a question was refused because an abandoned call may have asked it."""
        self.on_tools_changed: Callable[[], None] = lambda: None
        self._progress = ProgressRoutes()
        self.resource_watchers: dict[str, list[Callable[[], None]]] = {}
        """Whom to tell of an update, by URI."""
        self._ids = itertools.count(1)

    @property
    @abstractmethod
    def keeps_state(self) -> bool:
        """Whether the server links all calls on this connection after a handshake."""

    @abstractmethod
    async def open(self) -> None: ...

    @abstractmethod
    async def close(self) -> None: ...

    @abstractmethod
    async def _exchange(
        self, request: JsonObject, headers: Headers, delivery: Delivery
    ) -> JsonObject:
        """Returns the response message."""

    @abstractmethod
    async def _send_message(self, message: JsonObject, headers: Headers) -> None:
        """Sends a message that expects no response, on a best-effort basis."""

    @abstractmethod
    def _abandon(self, cancellation: JsonObject, headers: Headers) -> None:
        """Tells the server that a request is cancelled, without blocking."""

    def _notice(self, message: JsonObject) -> None:
        if message["method"] == "notifications/tools/list_changed":
            self.on_tools_changed()
        match message:
            case {"method": "notifications/resources/updated", "params": {"uri": str(uri)}}:
                for tell in self.resource_watchers.get(uri, ()):
                    tell()

    async def send_raw_request(
        self, method: str, params: Mapping[str, Any] | None, opts: CallOptions | None = None
    ) -> JsonObject:
        opts = opts or {}
        headers = opts.get("headers", {})
        delivery = current_delivery.get() or Delivery()
        request = _message(method, params) | {"id": next(self._ids)}
        clock, elicitation = asyncio.timeout(opts.get("timeout")), delivery.elicitation
        try:
            # Elicitation is cleaned up outside the timeout, so a result that has arrived is kept.
            async with elicitation.pausing(clock) if elicitation else nullcontext(), clock:
                with self._progress.following(request):
                    response = await self._exchange(request, headers, delivery)
        except (TimeoutError, asyncio.CancelledError) as error:
            if delivery.sent and opts.get("cancel_on_abandon", True):
                cancellation = _message("notifications/cancelled", {"requestId": request["id"]})
                self._abandon(cancellation, headers)
            if isinstance(error, asyncio.CancelledError):
                raise
            cause = f"the server did not answer within {opts.get('timeout', 0):g} s"
            raise delivery.failure(cause, timed_out=True) from None
        delivery.result = _result(response)
        return delivery.result

    async def notify(
        self, method: str, params: Mapping[str, Any] | None, opts: CallOptions | None = None
    ) -> None:
        await self._send_message(_message(method, params), (opts or {}).get("headers", {}))

    async def run(
        self,
        on_request: OnRequest,
        on_notify: OnNotify,
        on_notify_intercept: OnNotifyIntercept | None = None,
        *,
        task_status: TaskStatus[None] = anyio.TASK_STATUS_IGNORED,
    ) -> None:
        """Passes nothing to the session, because the transport answers the server's requests."""
        task_status.started()


def reply_to(request: JsonObject) -> JsonObject:
    """Returns the default reply to a server's request, which would otherwise wait for ever."""
    if request["method"] == "ping":
        return {"jsonrpc": "2.0", "id": request["id"], "result": {}}
    out_of_turn = f"A tool may ask only during its call, and at most {MAX_QUESTIONS} questions."
    message = out_of_turn if request["method"] == ELICIT else ONLY_ELICITATION
    return error_response(request, METHOD_NOT_FOUND, message)


def encode(message: JsonObject) -> bytes:
    return json.dumps(message, separators=(",", ":")).encode()


def decode(data: str | bytearray) -> JsonObject | None:
    """Parses a JSON object, or returns None. Numbers that are not finite become null."""
    text = data if isinstance(data, str) else data.decode("utf-8-sig", "replace")
    try:
        message = json.loads(text, strict=False, parse_constant=_finite, parse_float=_finite)
    except (ValueError, RecursionError):
        return None
    return message if isinstance(message, dict) else None


def _finite(literal: str) -> float | None:
    number = float(literal)
    return number if math.isfinite(number) else None


def _message(method: str, params: Mapping[str, Any] | None) -> JsonObject:
    return {"jsonrpc": "2.0", "method": method} | ({"params": params} if params else {})


def _result(response: JsonObject) -> JsonObject:
    try:
        response = well_formed(response)
    except ValueError:
        cause = f"the server's answer nests deeper than {MAX_DEPTH} levels"
        match response:
            case {"error": dict()} | {"result": {"isError": True}}:
                raise ResultLost(f"{cause}, and reports an error") from None
        raise ResultTooLarge(cause) from None
    match response:
        case {"result": dict(result)}:
            return result
        case {"error": {"code": code, "message": "Connection closed"}} if code == CONNECTION_CLOSED:
            # Servers built on the MCP SDK send this for each call that their shutdown interrupts.
            raise ResultLost("the server shut down during the call")
        case {"error": {"code": int(code), "message": str(message)}}:
            raise MCPError(code, message, response["error"].get("data"))
        case {"error": {"message": str(message)}}:
            raise MCPError(INTERNAL_ERROR, message)
    raise ResultLost(UNREADABLE)
