"""Serves each HTTP request with a new MCP server, so that any process can take the next request."""

import logging
import time
from collections.abc import Awaitable
from contextlib import ExitStack
from itertools import count
from typing import Any, TypeVar

import anyio
from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from starlette.requests import Request
from starlette.types import Message, Send

from orchestrator.api import errors
from orchestrator.api.mcp import cancellation, output_schemas, translation
from orchestrator.api.mcp.list_changes import Authenticate, ListChanges
from orchestrator.api.mcp.listing import Listing
from orchestrator.api.mcp.progress import Progress
from orchestrator.api.mcp.resources_and_prompts import ResourcesAndPrompts
from orchestrator.api.mcp.validation import MAX_BODY_BYTES, PostedMessage
from orchestrator.api.services import Services
from orchestrator.domain import clock
from orchestrator.domain.calls import CallError, ToolResult
from orchestrator.domain.errors import OverCapacity, Problem
from orchestrator.domain.json import JsonObject, parse_exact
from orchestrator.engine.calls.mcp_requests import RENEW_SECONDS
from orchestrator.engine.commands.connect import WaitingToConnect
from orchestrator.engine.commands.mcp_calls import Caller, Ticket
from orchestrator.engine.commands.single_call_runs import CallRequest, WaitingForPerson
from orchestrator.engine.gateway import progress
from orchestrator.engine.runs import queries
from orchestrator.infra.db.database import is_outage
from orchestrator.infra.db.notifications import Subscription

logger = logging.getLogger(__name__)

T = TypeVar("T")

_HOLD_END_SECONDS = 600
_PROGRESS_SECONDS = 5
_TRY_AGAIN = "Send the call again: it joins the first, and the tool runs once."


class _Server(Server[Any]):
    def get_capabilities(self, *args: Any, **options: Any) -> types.ServerCapabilities:
        """Offers notifications of changed lists in every version of MCP.

        Subscriptions to single resources are offered only in the versions that have a handshake.
        """
        capabilities = super().get_capabilities(*args, **options)
        for each in (capabilities.tools, capabilities.prompts, capabilities.resources):
            if each:
                each.list_changed = True
        if capabilities.resources:
            capabilities.resources.subscribe = (
                options.get("protocol_version") not in MODERN_PROTOCOL_VERSIONS
            )
        return capabilities


class RequestServer:
    def __init__(
        self,
        services: Services,
        caller: Caller,
        request: Request,
        posted: PostedMessage,
        send: Send,
        authenticate: Authenticate,
    ):
        """`authenticate` identifies the caller again, for a stream that stays open."""
        self._changes = ListChanges(services, caller, request, authenticate)
        self._services = services
        self._calls = services.mcp_calls
        self._caller = caller
        self._request = request
        self._receive = request.receive
        self._posted = posted
        self._unread: bytes | None = posted.body
        self._send = send
        self._ticket: Ticket | None = None
        self._watching = ExitStack()
        self._status = Subscription()
        self._progress = Progress()
        self._has_result = False
        self._has_answer = False
        self._disconnected = False
        self._answered = False
        self._cancelled = False
        self._may_refuse = request.method == "POST"
        self._head: Message | None = None
        self._refusal: OverCapacity | None = None

    async def serve(self) -> None:
        version = self._request.headers.get("mcp-protocol-version")
        is_get = self._request.method == "GET" and version not in MODERN_PROTOCOL_VERSIONS
        with ExitStack() as stream:
            try:
                self._listing = Listing(self._caller, self._request.headers)
                if is_get or self._posted.method == "subscriptions/listen":
                    stream.enter_context(self._changes.counted())
            except Problem as refusal:
                await errors.error_response(refusal)(self._request.scope, self._receive, self._send)
                return
            if is_get and "text/event-stream" in self._request.headers.get("accept", ""):
                await self._changes.serve_get(self._send)
            else:
                await self._serve_message()

    async def _serve_message(self) -> None:
        server = _Server(
            "agentic-orchestrator",
            version=self._request.app.version,
            instructions=translation.INSTRUCTIONS,
            get_tool_input_schema=self._input_schema,
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
            on_subscriptions_listen=self._changes.listen,
        )
        ResourcesAndPrompts(
            self._services.listings, self._caller, self._request.headers, self._run_call
        ).register(server)
        # Its tracing would start separate traces, and would quote errors.
        server.middleware.clear()
        manager = StreamableHTTPSessionManager(
            server, stateless=True, max_request_body_size=MAX_BODY_BYTES
        )
        with self._watching:
            async with manager.run():
                scope = self._request.scope
                await manager.handle_request(scope, self._asgi_receive, self._asgi_send)
        if self._refusal:
            await errors.error_response(self._refusal)(
                self._request.scope, self._receive, self._send
            )
        if self._ticket:
            await self._record_end(self._ticket)

    async def _record_end(self, ticket: Ticket) -> None:
        """Only this process saw the delivery or the cancellation, so it waits out an outage."""
        deadline = time.monotonic() + _HOLD_END_SECONDS
        for attempt in count():
            try:
                await self._calls.end_request(
                    ticket, answered=self._answered, had_result=self._has_result
                )
                if self._cancelled:
                    await self._calls.withdraw_if_unattended(self._caller, ticket)
                return
            except Exception as error:
                if not is_outage(error):
                    raise
            if self._services.notifications.closing or time.monotonic() > deadline:
                logger.warning("The end of a request for run %s was not recorded", ticket.run_id)
                return
            if attempt == 0:
                logger.warning("A request for run %s waits for PostgreSQL", ticket.run_id)
            await anyio.sleep(clock.delay(1))

    async def _asgi_receive(self) -> Message:
        if self._unread is not None:
            body, self._unread = self._unread, None
            return {"type": "http.request", "body": body}
        message = await self._receive()
        self._disconnected |= message["type"] == "http.disconnect"
        return message

    async def _asgi_send(self, message: Message) -> None:
        if self._refusal:
            return
        if message["type"] == "http.response.start" and self._posted.method == "initialize":
            message["headers"] = [*message.get("headers", ()), cancellation.new_session_header()]
        # Hold back the status line: the library would send 200 before the call has passed the
        # capacity check.
        if message["type"] == "http.response.start" and self._may_refuse:
            self._head = message
            return
        await self._release_head()
        # Look for the result itself, since a client may disconnect before the response ends.
        if self._ticket and not self._disconnected:
            body = message.get("body", b"")
            self._answered |= b'"result":' in body or (self._has_answer and b'"error":' in body)
        await self._send(message)

    async def _release_head(self) -> None:
        head, self._head, self._may_refuse = self._head, None, False
        if head:
            await self._send(head)

    def _input_schema(self, name: str) -> JsonObject | None:
        """Without this, the library would list every tool to check one call's headers."""
        return next((tool.parameters for tool in self._listing.tools if tool.name == name), None)

    async def _list_tools(
        self, context: ServerRequestContext[Any], params: types.PaginatedRequestParams | None
    ) -> types.ListToolsResult:
        return translation.to_tool_list(self._listing.tools)

    async def _call_tool(
        self, context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        try:
            parse_exact(self._posted.body)  # The library has rounded any long number.
        except ValueError as error:
            message = f"The arguments are not usable JSON: {error}."
            result = ToolResult.failure(CallError.INVALID_ARGUMENTS, message)
            return translation.to_call_result(result, context.protocol_version)
        request, max_wait = translation.read_call(params, self._request.headers)
        resolved = await self._listing.resolve(request)
        if isinstance(resolved, ToolResult):
            return translation.to_call_result(resolved, context.protocol_version)
        translation.require_tool_name(resolved.tool_name)
        result, run_id = await self._run_call(context, resolved, max_wait)
        result = output_schemas.fit(result, self._listing.granted(params.name))
        return translation.to_call_result(result, context.protocol_version, run_id)

    async def _run_call(
        self, context: ServerRequestContext[Any], request: CallRequest, max_wait: float
    ) -> tuple[ToolResult, str | None]:
        """Returns the result, and the id of the call's run if it got one."""
        cancel_key = cancellation.key_of(self._caller, self._request, context.request_id)
        try:
            self._ticket = ticket = await _shielded(
                self._calls.submit(self._caller, request, cancel_key, self._watch)
            )
        except Problem as refusal:
            if isinstance(refusal, OverCapacity) and self._may_refuse:
                self._refusal = refusal
            return ToolResult.failure(refusal.code, refusal.detail), None
        try:
            await self._release_head()
            result = await self._wait_for_result(context, ticket, max_wait)
            self._has_answer = True
            return result, ticket.run_id
        finally:
            # In these protocol versions, closing the stream is the only way to cancel.
            closing_cancels = context.protocol_version in MODERN_PROTOCOL_VERSIONS
            self._cancelled = closing_cancels and self._disconnected

    def _watch(self, run_id: str) -> None:
        topics = queries.status_topic(run_id), progress.topic(run_id)
        self._status = self._watching.enter_context(self._services.notifications.subscribe(*topics))

    async def _pass_on_progress(self, context: ServerRequestContext[Any]) -> None:
        for published in self._status.take_handed():
            await context.session.report_progress(*self._progress.of_tool(published))

    async def _wait_for_status(self, context: ServerRequestContext[Any], seconds: float) -> None:
        """The tool's progress is passed on meanwhile, and causes no query."""
        deadline = time.monotonic() + seconds
        while not self._status.must_read and (left := deadline - time.monotonic()) > 0:
            await self._status.wait(left)
            await self._pass_on_progress(context)
        self._status.must_read = False

    async def _wait_for_result(
        self, context: ServerRequestContext[Any], ticket: Ticket, max_wait: float
    ) -> ToolResult:
        """Waits for the result. Only a wait for a person is limited: a tool has its own timeout."""
        notifications, public_url = self._services.notifications, self._services.public_url
        started = renewed = time.monotonic()
        if has_news := not ticket.has_just_begun:
            self._watch(ticket.run_id)
        while not notifications.closing:
            found = await _shielded(self._calls.poll(ticket)) if has_news else None
            self._has_result = isinstance(found, ToolResult)
            await self._pass_on_progress(context)
            if isinstance(found, ToolResult):
                return found
            if time.monotonic() - renewed >= RENEW_SECONDS:
                await _shielded(self._calls.keep_waiting(ticket))
                renewed = time.monotonic()
            waited, message = time.monotonic() - started, None
            pause = min(max(waited, 1), _PROGRESS_SECONDS)  # Report more often at first.
            if isinstance(found, WaitingForPerson):
                # Nobody connects before they have seen the link, so waiting would gain nothing.
                if waited >= max_wait or isinstance(found, WaitingToConnect):
                    return translation.pending_result(found, public_url)
                pause = min(pause, max_wait - waited)
                message = translation.progress_message(found, public_url)
            await context.session.report_progress(*self._progress.keep_alive(message))
            await self._wait_for_status(context, pause)
            has_news = True
        raise MCPError(types.INTERNAL_ERROR, f"This server is stopping. {_TRY_AGAIN}")


async def _shielded(work: Awaitable[T]) -> T:
    """Shields `work`, since a disconnect cancels the handler but must not abort a transaction."""
    with anyio.CancelScope(shield=True):
        try:
            done = await work
        except Exception as error:
            if not is_outage(error):
                raise
            message = f"The database is not answering. {_TRY_AGAIN}"
            raise MCPError(types.INTERNAL_ERROR, message) from None
    return done
