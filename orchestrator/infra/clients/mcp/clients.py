"""Lists and calls tools on MCP servers. Any task of one event loop can use it."""

import asyncio
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Self, cast

from mcp import MCPError
from mcp_types import UNSUPPORTED_PROTOCOL_VERSION, ElicitResult, RequestParamsMeta

from orchestrator.domain.calls import (
    ElicitationHandler,
    InputRequired,
    NotSent,
    ResultLost,
    ResultTooLarge,
    ToolResult,
)
from orchestrator.domain.json import JsonObject
from orchestrator.infra.clients.mcp.config import McpServer
from orchestrator.infra.clients.mcp.connection import Connection, describe
from orchestrator.infra.clients.mcp.elicitation import ELICIT, ElicitationSession
from orchestrator.infra.clients.mcp.errors import check_relayed_error, error_result, result_of_error
from orchestrator.infra.clients.mcp.listing import ListedTools, list_all
from orchestrator.infra.clients.mcp.pool import Pool
from orchestrator.infra.clients.mcp.results import read_result
from orchestrator.infra.clients.mcp.transport import ONLY_ELICITATION, Delivery, current_delivery

LIST_SECONDS = 60.0


class McpClients:
    def __init__(
        self, *, idle_seconds: float = 300, max_connections: int = 256, max_processes: int = 16
    ):
        """`max_processes` applies to each stdio server. At a limit, calls wait for a connection."""
        self._pool = Pool(idle_seconds, max_connections, max_processes)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._pool.close()

    async def list_tools(self, server: McpServer) -> ListedTools:
        """Lists the server's tools. Every failure is raised as NotSent."""
        deadline = time.monotonic() + LIST_SECONDS
        try:
            async with self._pool.lease(server, None, deadline) as connection:
                try:
                    async with asyncio.timeout(deadline - time.monotonic()):
                        return await list_all(connection.session)
                except TimeoutError:
                    connection.check_liveness_soon()
                    raise
        except NotSent:
            raise
        except ResultLost as lost:
            raise NotSent(str(lost), retry_after=lost.retry_after) from None
        except Exception as error:
            raise NotSent(describe(error)) from None

    async def call_tool(
        self,
        server: McpServer,
        name: str,
        arguments: JsonObject,
        *,
        meta: JsonObject,
        user: str,
        timeout: float,  # noqa: ASYNC109 - only this side knows whether the call had left by then
        send_by: float,
        ask: ElicitationHandler | None = None,
        answers: Mapping[str, JsonObject] | None = None,
        state: str | None = None,
    ) -> ToolResult | InputRequired:
        """Sends the call at most once.

        Raises NotSent, ResultLost or ResultTooLarge. Nothing is sent after `send_by`, a
        `time.monotonic()` value. `timeout` starts when a connection is ready, so a slow start does
        not use up the tool's time.

        A server of the handshake versions sends its questions to `ask`, and `timeout` pauses
        meanwhile. A stateless server returns its questions, and is called again with `answers` and
        its `state`.
        """
        delivery = Delivery(send_by)
        async with self._pool.lease(server, user, send_by) as connection:
            if ask and connection.session.discover_result is None:
                delivery.elicitation = ElicitationSession(ask)
            token = current_delivery.set(delivery)
            try:
                await connection.session.call_tool(
                    name,
                    arguments,
                    timeout,
                    meta=cast(RequestParamsMeta, meta),
                    input_responses={k: ElicitResult.model_validate(v) for k, v in answers.items()}
                    if answers
                    else None,
                    request_state=state,
                    allow_input_required=True,
                )
            except MCPError as error:
                if delivery.sent:
                    return result_of_error(error)
                current_delivery.set(None)
                raise await _prepare_retry(error, connection, timeout) from None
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
            finally:
                current_delivery.reset(token)
        return _tool_result(delivery.result or {})


async def _prepare_retry(error: MCPError, connection: Connection, seconds: float) -> NotSent:
    """Handles the two errors of stateless HTTP that are sent before any tool runs."""
    if error.code == UNSUPPORTED_PROTOCOL_VERSION:
        connection.retire()
        return NotSent("the server no longer speaks the agreed version of MCP")
    # Listing the tools tells the session which arguments it must repeat in headers.
    with suppress(Exception):
        await asyncio.wait_for(list_all(connection.session), seconds)
    return NotSent("the server wants some of the tool's arguments in headers too")


def _tool_result(result: JsonObject) -> ToolResult | InputRequired:
    kind = result.get("resultType") or "complete"
    if kind == "input_required":
        return _input_required(result)
    if kind != "complete":
        raise ResultLost("the server's answer is not a tool result")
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
