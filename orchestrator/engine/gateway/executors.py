"""Sending an admitted call to its tool."""

from collections.abc import Mapping
from functools import partial
from typing import Protocol

from orchestrator.domain.results import (
    Ask,
    InconclusiveError,
    InputRequired,
    ResultLost,
    ToolResult,
)
from orchestrator.domain.temporal import Wait
from orchestrator.engine.calls.tables import Call
from orchestrator.engine.gateway.admit import Admitted
from orchestrator.engine.runs.tables import Run
from orchestrator.infra.clients.mcp import McpClients, McpServer
from orchestrator.infra.db.database import Tx
from orchestrator.registry.credentials.secrets import Secrets
from orchestrator.registry.tools.http.servers import reach
from orchestrator.registry.tools.http.tokens import TokenRefused, Tokens
from orchestrator.registry.tools.tables import ToolKind


class Executor(Protocol):
    async def execute(
        self, admitted: Admitted, secrets: Secrets, trace: Mapping[str, str], ask: Ask
    ) -> ToolResult | InputRequired:
        """Sends at most once. Raises NotSent, NoCredential, ResultLost or ResultTooLarge.

        The gateway scrubs what comes back of all that `secrets` has given or been told.
        """


class Delegator(Protocol):
    """Runs a call as a child run. Both methods work in the gateway's transaction."""

    async def begin(self, tx: Tx, admitted: Admitted) -> Wait | None: ...

    async def collect(self, tx: Tx, run: Run, call: Call) -> Wait | None: ...


class ByKind:
    def __init__(self, executors: Mapping[ToolKind, Executor]):
        self._executors = executors

    async def execute(
        self, admitted: Admitted, secrets: Secrets, trace: Mapping[str, str], ask: Ask
    ) -> ToolResult | InputRequired:
        return await self._executors[admitted.tool.kind].execute(admitted, secrets, trace, ask)


def refused(call: Call, cause: str, told: str) -> ToolResult:
    _raise_if_repeat(call, cause)
    return ToolResult(content=[{"type": "text", "text": told}], is_error=True)


def _raise_if_repeat(call: Call, cause: str) -> None:
    """That a repeat was refused says nothing of the attempt whose answer was lost."""
    if call.maybe_ran and not call.resend_allowed:
        raise ResultLost(cause)


class McpExecutor:
    def __init__(self, clients: McpClients, tokens: Tokens):
        self._clients = clients
        self._tokens = tokens

    async def execute(
        self, admitted: Admitted, secrets: Secrets, trace: Mapping[str, str], ask: Ask
    ) -> ToolResult | InputRequired:
        server = admitted.snapshot.servers[admitted.tool.server_name]
        send = partial(self._send, admitted, trace, ask)
        try:
            result = await reach(server, self._tokens, admitted.run, secrets, send)
        except TokenRefused as refusal:
            return refused(admitted.call, str(refusal), str(refusal))
        except InconclusiveError as error:
            if admitted.call.read_only:
                return error.result
            raise ResultLost(str(error)) from None
        if isinstance(result, ToolResult) and result.is_error:
            _raise_if_repeat(admitted.call, "its repeat was answered with an error")
        return result

    async def _send(
        self, admitted: Admitted, trace: Mapping[str, str], ask: Ask, server: McpServer
    ) -> ToolResult | InputRequired:
        run, call, tool = admitted.run, admitted.call, admitted.tool
        return await self._clients.call_tool(
            server,
            tool.remote_name,
            call.arguments,
            meta={
                "orchestrator/idempotencyKey": call.id,
                "orchestrator/tenantId": run.tenant_id,
                "orchestrator/userId": run.user_id,
                "orchestrator/accountId": run.owner_id,
                "orchestrator/agentId": run.agent_id,
                "orchestrator/runId": run.id,
                **trace,
            },
            user=f"{run.tenant_id}/{run.owner_id}/{admitted.account_created_at}/{run.user_id}",
            timeout=tool.spec.timeout_seconds,
            send_by=admitted.send_by,
            ask=ask,
            answers=call.continuation.answers if call.continuation else None,
            state=call.continuation.state if call.continuation else None,
        )
