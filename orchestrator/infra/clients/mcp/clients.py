"""Lists and calls tools on MCP servers. Any task of one event loop can use it."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager, suppress
from functools import partial
from typing import Self, TypeVar, cast

from mcp import ClientSession, MCPError
from mcp_types import UNSUPPORTED_PROTOCOL_VERSION, ElicitResult, RequestParamsMeta

from orchestrator.domain.calls import (
    AuthorizationRequired,
    ElicitationHandler,
    InputRequired,
    NotSent,
    ResultLost,
    ResultTooLarge,
    ToolResult,
)
from orchestrator.domain.clock import now
from orchestrator.domain.json import Json, JsonObject
from orchestrator.infra.clients.mcp import features, updates
from orchestrator.infra.clients.mcp.catalogs import Catalog, Feature
from orchestrator.infra.clients.mcp.config import HttpServer, McpServer
from orchestrator.infra.clients.mcp.connection import FAILURES, Connection, describe
from orchestrator.infra.clients.mcp.elicitation import ELICIT, ElicitationSession
from orchestrator.infra.clients.mcp.errors import check_relayed_error, error_result, result_of_error
from orchestrator.infra.clients.mcp.http_transport import HttpTransport
from orchestrator.infra.clients.mcp.listing import ListedTools, list_all
from orchestrator.infra.clients.mcp.pool import Pool
from orchestrator.infra.clients.mcp.results import read_result
from orchestrator.infra.clients.mcp.sessions import (
    Conversation,
    HttpSession,
    says_session_is_unknown,
)
from orchestrator.infra.clients.mcp.transport import (
    ONLY_ELICITATION,
    Delivery,
    current_delivery,
    delivering,
)

logger = logging.getLogger(__name__)

T = TypeVar("T")
_Send = Callable[[Connection, Delivery], Awaitable[ToolResult | InputRequired]]
LIST_SECONDS = 60.0
_PING_SECONDS = 5.0


class _StaleConnection(NotSent):
    """The server has restarted or forgotten a session, so a new connection may succeed."""


class McpClients:
    def __init__(
        self, *, idle_seconds: float = 300, max_connections: int = 256, max_processes: int = 16
    ):
        """`max_processes` applies to each stdio server. At a limit, calls wait for a connection."""
        self._pool = Pool(idle_seconds, max_connections, max_processes)
        self._began_at = now()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._pool.close()

    async def list_tools(self, server: McpServer) -> ListedTools:
        """Lists the server's tools. Every failure is raised as NotSent."""
        return await self._list(server, list_all, LIST_SECONDS)

    async def list_entries(
        self, feature: Feature, seconds: float, server: McpServer
    ) -> dict[Catalog, list[Json]]:
        """Lists the server's resources or prompts. Every failure is raised as NotSent."""
        return await self._list(server, partial(features.list_entries, feature), seconds)

    async def takes_subscriptions(self, server: McpServer) -> bool:
        async with self._pool.lease(server, None, time.monotonic() + LIST_SECONDS) as connection:
            return connection.takes_subscriptions

    async def watch(self, uri: str, on_update: Callable[[], None], server: McpServer) -> None:
        """Reports the resource's updates until the server stops. A failure is raised as NotSent."""
        async with self._pool.lease(server, None, time.monotonic() + LIST_SECONDS) as connection:
            await updates.watch(connection, uri, on_update)

    async def _list(
        self, server: McpServer, read: Callable[[ClientSession], Awaitable[T]], seconds: float
    ) -> T:
        deadline = time.monotonic() + seconds
        with suppress(_StaleConnection):
            return await self._list_once(server, read, deadline)
        return await self._list_once(server, read, deadline)

    async def _list_once(
        self, server: McpServer, read: Callable[[ClientSession], Awaitable[T]], deadline: float
    ) -> T:
        try:
            async with self._pool.lease(server, None, deadline) as connection:
                try:
                    async with asyncio.timeout(deadline - time.monotonic()):
                        return await read(connection.session)
                except TimeoutError:
                    connection.check_liveness_soon()
                    raise
                except FAILURES as error:
                    if connection.usable or isinstance(error, AuthorizationRequired):
                        raise
                    status = error.status if isinstance(error, NotSent) else None
                    raise _StaleConnection(describe(error), status=status) from None
        except NotSent:
            raise
        except ResultLost as lost:
            raise NotSent(str(lost), retry_after=lost.retry_after) from None
        except Exception as error:
            raise NotSent(describe(error)) from None

    def conversations(self) -> set[int]:
        """Returns those whose state is in this process's stdio processes and event streams."""
        return self._pool.conversations()

    def keep(self, live_conversations: Collection[int]) -> None:
        self._pool.keep(live_conversations)

    def take_changed_servers(self) -> set[McpServer]:
        """Returns those that have sent `notifications/tools/list_changed` since the last time."""
        changed = set(self._pool.changed_servers)
        self._pool.changed_servers.clear()
        return changed

    async def ping_session(self, session: HttpSession, server: McpServer) -> None:
        async with _transport_to(server) as transport:
            with delivering(Delivery(session=session)), suppress(*FAILURES):
                await transport.send_raw_request("ping", None, {"timeout": _PING_SECONDS})

    async def end_session(self, session: HttpSession, server: McpServer) -> None:
        async with _transport_to(server) as transport:
            await transport.end(session)

    async def call_tool(
        self,
        server: McpServer,
        name: str | Feature,
        arguments: JsonObject,
        *,
        meta: JsonObject,
        conversation: Conversation,
        timeout: float,  # noqa: ASYNC109 - only this side knows whether the call had left by then
        send_by: float,
        ask: ElicitationHandler | None = None,
        answers: Mapping[str, JsonObject] | None = None,
        state: str | None = None,
    ) -> ToolResult | InputRequired:
        """Sends the call at most once. With a feature for a name, it reads a resource or prompt.

        Raises NotSent, ResultLost or ResultTooLarge. Nothing is sent after `send_by`, a
        `time.monotonic()` value. `timeout` starts when a connection is ready, so a slow start does
        not use up the tool's time.

        A server of the handshake versions sends its questions to `ask`, and `timeout` pauses
        meanwhile. A stateless server returns its questions, and is called again with `answers` and
        its `state`.
        """
        send = partial(_send, name, arguments, meta, timeout, ask, answers, state)
        with suppress(_StaleConnection):
            return await self._call(server, conversation, send_by, send)
        return await self._call(server, conversation, send_by, send)

    async def _call(
        self, server: McpServer, conversation: Conversation, send_by: float, send: _Send
    ) -> ToolResult | InputRequired:
        user = conversation.user
        owner = f"{user}/{conversation.id}" if isinstance(server, HttpServer) else user
        async with self._pool.lease(server, owner, send_by) as connection:
            if connection.has_sessions:
                return await _call_in_session(connection, conversation, send_by, send)
            if connection.shared:
                return await send(connection, Delivery(send_by))
            await self._report_loss(connection, conversation)
            conversation.require_intact()
            result = await send(connection, Delivery(send_by))
            connection.conversations[user, conversation.id] = time.monotonic()
            return result

    async def _report_loss(self, connection: Connection, conversation: Conversation) -> None:
        if self._pool.report_loss(connection.server, conversation):
            return
        if (conversation.user, conversation.id) in connection.conversations:
            return
        # Another worker may have held its state. To spare stdio calls a query, they ask only in a
        # run that is older than this worker.
        is_stream = isinstance(connection.server, HttpServer)
        if is_stream or conversation.run_began_at < self._began_at:
            with _before_sending():
                if await conversation.has_called_before():
                    conversation.note_loss(None)


@contextmanager
def _before_sending() -> Iterator[None]:
    try:
        yield
    except NotSent:
        raise
    except Exception as error:
        raise NotSent(f"the session could not be loaded ({type(error).__name__})") from None


@asynccontextmanager
async def _transport_to(server: McpServer) -> AsyncIterator[HttpTransport]:
    """Yields a transport with no handshake, for a session that exists."""
    assert isinstance(server, HttpServer)
    transport = HttpTransport(server)
    try:
        yield transport
    finally:
        await transport.close()


async def _call_in_session(
    connection: Connection, conversation: Conversation, send_by: float, send: _Send
) -> ToolResult | InputRequired:
    session = await _session_of(connection, conversation, send_by)
    stored, delivery = session.model_copy(deep=True), Delivery(send_by, session=session)
    outcome: ToolResult | InputRequired | Exception
    try:
        outcome = await send(connection, delivery)
        session.has_state |= delivery.result is not None
    except (NotSent, ResultLost, ResultTooLarge) as fault:
        outcome = fault
    complaint = delivery.session_error
    if complaint is not None and await connection.has_forgotten(session):
        await _store(conversation.drop(session))
        if isinstance(outcome, NotSent) or says_session_is_unknown(complaint):
            conversation.require_intact()
            raise _StaleConnection("the server does not know the session that it gave out")
    elif session != stored:
        await _store(conversation.update(session))
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


async def _session_of(
    connection: Connection, conversation: Conversation, send_by: float
) -> HttpSession:
    with _before_sending():
        session = await conversation.load()
        conversation.require_intact()
        if session is None:
            opened = await connection.open_session(send_by)
            session = await conversation.add(opened)
            if session.id != opened.id:
                await connection.end_session(opened)
    return session


async def _store(change: Awaitable[None]) -> None:
    """A failure here must not cost the outcome of a call that has been sent."""
    try:
        await change
    except Exception as error:
        logger.warning("An MCP session could not be stored (%s)", type(error).__name__)


async def _send(
    name: str | Feature,
    arguments: JsonObject,
    meta: JsonObject,
    seconds: float,
    ask: ElicitationHandler | None,
    answers: Mapping[str, JsonObject] | None,
    state: str | None,
    connection: Connection,
    delivery: Delivery,
) -> ToolResult | InputRequired:
    if ask and connection.session.discover_result is None:
        delivery.elicitation = ElicitationSession(ask)
    with delivering(delivery):
        try:
            if isinstance(name, Feature):
                await features.send_read(
                    connection.session, name, arguments, seconds, meta, answers, state
                )
            else:
                await connection.session.call_tool(
                    name,
                    arguments,
                    seconds,
                    meta=cast(RequestParamsMeta, meta),
                    input_responses={k: ElicitResult.model_validate(v) for k, v in answers.items()}
                    if answers
                    else None,
                    request_state=state,
                    allow_input_required=True,
                )
        except MCPError as error:
            if delivery.sent and isinstance(name, Feature):
                return features.read_failure(name, arguments, error)
            if delivery.sent:
                return result_of_error(error)
            current_delivery.set(None)
            raise await _prepare_retry(error, connection, seconds) from None
        except ResultLost as lost:
            if lost.timed_out:
                connection.check_liveness_soon()
            raise
        except (NotSent, ResultTooLarge):
            raise
        except Exception as error:
            # The session validates strictly, but the ledger must keep any result that arrived.
            if delivery.result is None:
                raise delivery.failure(describe(error)) from None
    return _tool_result(name, arguments, delivery.result or {})


async def _prepare_retry(error: MCPError, connection: Connection, seconds: float) -> NotSent:
    """Handles the two errors of stateless HTTP that are sent before any tool runs."""
    if error.code == UNSUPPORTED_PROTOCOL_VERSION:
        connection.retire()
        return NotSent("the server no longer speaks the agreed version of MCP")
    # Listing the tools tells the session which arguments it must repeat in headers.
    with suppress(Exception):
        await asyncio.wait_for(list_all(connection.session), seconds)
    return NotSent("the server wants some of the tool's arguments in headers too")


def _tool_result(
    name: str | Feature, arguments: JsonObject, result: JsonObject
) -> ToolResult | InputRequired:
    kind = result.get("resultType") or "complete"
    if kind == "input_required":
        return _input_required(result)
    if kind != "complete":
        raise ResultLost("the server's answer is not a tool result")
    if isinstance(name, Feature):
        return features.read_answer(name, arguments, result)
    return check_relayed_error(read_result(result))


def _input_required(result: JsonObject) -> ToolResult | InputRequired:
    requests, state = result.get("inputRequests") or {}, result.get("requestState")
    if not isinstance(requests, dict) or not isinstance(state, str | None):
        return error_result("The tool asked for more input, in a form that does not follow MCP.")
    if not requests and state is None:
        return error_result("The tool asked for more input, and did not say which.")
    if not all(isinstance(r, dict) and r.get("method") == ELICIT for r in requests.values()):
        return error_result(ONLY_ELICITATION)
    return InputRequired(questions={k: r.get("params") for k, r in requests.items()}, state=state)
