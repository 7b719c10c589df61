"""One session with an MCP server. It runs in its own task, so it outlives any caller."""

import asyncio
import contextvars
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

from mcp import ClientSession, MCPError
from mcp_types import (
    UNSUPPORTED_PROTOCOL_VERSION,
    ElicitationCapability,
    FormElicitationCapability,
    Implementation,
)
from pydantic import ValidationError

from orchestrator.domain.calls import (
    AuthorizationRequired,
    Challenge,
    NotSent,
    ResultLost,
    ResultTooLarge,
    ServerDown,
)
from orchestrator.infra.clients.mcp.config import HttpServer, McpServer, StdioServer
from orchestrator.infra.clients.mcp.http_transport import HttpTransport
from orchestrator.infra.clients.mcp.sessions import HttpSession
from orchestrator.infra.clients.mcp.sse_transport import SseTransport
from orchestrator.infra.clients.mcp.stdio_transport import StdioTransport
from orchestrator.infra.clients.mcp.transport import CLOSED, Delivery, Transport, delivering

HTTP_START_SECONDS = 30.0
# `npx` and `uvx` may have to download the server first.
STDIO_START_SECONDS = 180.0
_ALIVE_SECONDS = 30.0
_SSE_FALLBACK_SECONDS = 5.0
_NOT_STREAMABLE = (400, 404, 405)
"""How a server of the HTTP+SSE transport answers a POST to its URL."""
FAILURES = MCPError, NotSent, ResultLost, ResultTooLarge, ValidationError
_CLIENT = Implementation(name="agentic-orchestrator", version="1")


class Connection:
    session: ClientSession
    """Set once `ready` is true."""

    def __init__(
        self,
        server: McpServer,
        idle_seconds: float,
        on_change: Callable[[], None],
        on_tools_changed: Callable[[], None],
    ):
        self.server = server
        self.owner: str | None = None
        self.ready = False
        self.shared = False
        self.failure = CLOSED
        self.status: int | None = None
        self.retry_after = 0.0
        self.challenge: Challenge | None = None
        self.refused = False
        """Whether it failed because the server refused it, for example for a wrong credential."""
        self.conversations: dict[tuple[str, int], float] = {}
        """Those whose state it holds, by user and id, with when each last needed it."""
        self.leases = 0
        self.last_used = time.monotonic()
        self._idle_seconds = idle_seconds
        self._on_change = on_change
        self._on_tools_changed = on_tools_changed
        self._transport: Transport | None = None
        self._retired = False
        self._aborted = False
        self._closing = self._was_broken = False
        self._needs_liveness_check = False
        self._wake = asyncio.Event()
        self.task = asyncio.create_task(self._live(), context=contextvars.Context())

    @property
    def usable(self) -> bool:
        transport = self._transport if self.ready else None
        spent = transport is not None and (transport.unusable.is_set() or transport.has_stray_calls)
        return not (self._retired or spent)

    @property
    def is_broken(self) -> bool:
        """Whether the server ended it, and not we."""
        return (
            self._was_broken
            if self._closing
            else bool(self._transport and self._transport.unusable.is_set())
        )

    @property
    def has_sessions(self) -> bool:
        """Whether each conversation needs a Streamable HTTP session of its own."""
        return isinstance(self._transport, HttpTransport) and self._transport.has_sessions

    @property
    def transport(self) -> Transport:
        assert self._transport
        return self._transport

    @property
    def takes_subscriptions(self) -> bool:
        capabilities = self.session.server_capabilities
        return bool(capabilities and capabilities.resources and capabilities.resources.subscribe)

    async def open_session(self, send_by: float) -> HttpSession:
        assert self._transport
        session = HttpSession()
        try:
            with delivering(Delivery(send_by, session=session)):
                async with asyncio.timeout(HTTP_START_SECONDS):
                    opened = await _client_session(self._transport).initialize()
        except Exception as error:
            self.retire()  # The server may have been replaced by one of another kind.
            if isinstance(error, NotSent):
                raise
            wait = error.retry_after if isinstance(error, ResultLost) else 0
            raise ServerDown(describe(error), retry_after=wait) from None
        session.version = opened.protocol_version
        return session

    async def end_session(self, session: HttpSession) -> None:
        assert isinstance(self._transport, HttpTransport)
        await self._transport.end(session)

    async def has_forgotten(self, session: HttpSession) -> bool:
        """Asks again with a harmless request. Some servers answer a ping in any session."""
        assert self._transport
        with delivering(Delivery(session=session)) as probe, suppress(*FAILURES):
            await self._transport.send_raw_request("tools/list", None, {"timeout": _ALIVE_SECONDS})
        return probe.session_error is not None

    def release(self) -> None:
        self.leases -= 1
        self.last_used = time.monotonic()
        if not self.usable:
            self._wake.set()
        self._on_change()

    def retire(self) -> None:
        """Stops taking new calls, and closes when the calls in flight have ended."""
        self._retired = True
        self._wake.set()

    def check_liveness_soon(self) -> None:
        """Schedules a check that the server still responds, since a hung process never exits."""
        self._needs_liveness_check = True
        self._wake.set()

    def abort(self) -> None:
        if not self._aborted:
            self._retired = self._aborted = True
            self.task.cancel()

    async def _live(self) -> None:
        try:
            if isinstance(self.server, HttpServer):
                await self._serve_http(self.server)
            else:
                await self._serve_stdio(self.server)
        except Exception as error:
            self.failure = describe(error)
            self.challenge = error.challenge if isinstance(error, AuthorizationRequired) else None
            self.refused = type(error) is NotSent
            self.status = error.status if isinstance(error, NotSent) else None
            self.retry_after = error.retry_after if isinstance(error, NotSent | ResultLost) else 0
        finally:
            self._retired = True

    async def _serve_stdio(self, server: StdioServer) -> None:
        try:
            await self._serve(StdioTransport(server), STDIO_START_SECONDS, probe=True)
        except _ExitedOnProbe:
            await self._serve(StdioTransport(server), STDIO_START_SECONDS, probe=False)

    async def _serve_http(self, server: HttpServer) -> None:
        if server.sse:
            await self._serve(SseTransport(server), HTTP_START_SECONDS, probe=False)
            return
        try:
            await self._serve(HttpTransport(server), HTTP_START_SECONDS, probe=True)
        except NotSent as refusal:
            if refusal.status not in _NOT_STREAMABLE:
                raise
            try:
                await self._serve(SseTransport(server), _SSE_FALLBACK_SECONDS, probe=False)
            except (*FAILURES, TimeoutError) as error:
                wants_credentials = isinstance(error, NotSent) and error.status in (401, 403)
                raise (error if wants_credentials else refusal) from None

    async def _serve(self, transport: Transport, start_seconds: float, *, probe: bool) -> None:
        self._transport, self._closing = transport, False
        transport.on_tools_changed = self._on_tools_changed
        async with asyncio.timeout(start_seconds):
            await transport.open()
        listener = None
        try:
            self.session = _client_session(transport)
            async with asyncio.timeout(start_seconds):
                await self._negotiate(transport, probe=probe)
            self.shared = self.session.discover_result is not None or not transport.keeps_state
            self.ready, self.last_used = True, time.monotonic()
            self._on_change()
            tools = (hello := self.session.initialize_result) and hello.capabilities.tools
            announces = tools and tools.list_changed
            if announces and isinstance(transport, HttpTransport) and transport.has_sessions:
                listener = asyncio.create_task(transport.listen())
            await self._wait_until_unneeded()
        finally:
            self._was_broken, self._closing = transport.unusable.is_set(), True
            if listener:
                listener.cancel()
            closing = asyncio.create_task(transport.close())
            try:
                await asyncio.shield(closing)
            finally:
                await closing

    async def _negotiate(self, transport: Transport, *, probe: bool) -> None:
        challenged = None
        if probe:
            # Servers of the handshake versions reject the probe, ignore it, or exit.
            try:
                await self.session.discover()
                return
            except AuthorizationRequired as refusal:
                challenged = refusal
            except (NotSent, ResultLost) as fault:
                if fault.retry_after:
                    raise
            except (MCPError, ValidationError, RuntimeError):
                pass
            if isinstance(self.server, StdioServer) and transport.unusable.is_set():
                raise _ExitedOnProbe
            if isinstance(self.server, HttpServer):
                transport.unusable.clear()
        try:
            await self.session.initialize()
        except NotSent as refusal:
            # A stateless server may refuse the handshake before it looks at the token.
            raise challenged or refusal from None
        except MCPError as error:
            if error.code != UNSUPPORTED_PROTOCOL_VERSION:
                raise
            # A slow server read the probe after our timeout, and is now in stateless mode.
            await self.session.discover()

    async def _wait_until_unneeded(self) -> None:
        while True:
            self._wake.clear()
            idle = 0 if self.leases else time.monotonic() - self.last_used
            if not self.leases and (not self.usable or idle >= self._idle_seconds):
                self._retired = True
                return
            if self._needs_liveness_check and self.usable:
                await self._check_alive()
                continue
            with suppress(TimeoutError):
                async with asyncio.timeout(self._idle_seconds - idle):
                    await self._wake.wait()

    async def _check_alive(self) -> None:
        try:
            async with asyncio.timeout(_ALIVE_SECONDS):
                await self.session.list_tools()
        except TimeoutError:
            self._retired = True
        except FAILURES:
            pass
        self._needs_liveness_check = False


def _client_session(transport: Transport) -> ClientSession:
    # It is never entered: that only starts a receive loop, and the transport has its own.
    return ClientSession(
        dispatcher=transport,
        client_info=_CLIENT,
        validate_tool_results=False,
        elicitation_callback=_unused_elicitation_callback,
        elicitation_capabilities=ElicitationCapability(form=FormElicitationCapability()),
    )


async def _unused_elicitation_callback(context: object, params: object) -> NoReturn:
    """A placeholder, because the session advertises elicitation only if it has a callback."""
    raise RuntimeError("Only the wire knows which call a question belongs to")


class _ExitedOnProbe(Exception):
    pass


def describe(error: Exception) -> str:
    """Describes an error without the server's own message, which may contain a secret."""
    match error:
        case NotSent() | ResultLost() | ResultTooLarge():
            return str(error)
        case TimeoutError():
            return "the server did not answer in time"
        case MCPError() if error.code == UNSUPPORTED_PROTOCOL_VERSION:
            return "the server speaks no version of MCP that the orchestrator does"
        case MCPError():
            return f"the server answered with the JSON-RPC error {error.code}"
        case ValidationError():
            place = ".".join(map(str, error.errors()[0]["loc"]))
            return f"the server's answer does not follow MCP, at {place}"
    return f"the exchange with the server failed ({type(error).__name__})"
