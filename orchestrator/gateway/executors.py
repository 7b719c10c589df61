"""Sending an admitted call to its tool."""

from collections.abc import Mapping
from typing import Protocol

from orchestrator.calls.tables import Call
from orchestrator.clients.mcp import McpClients
from orchestrator.credentials.secrets import Secrets
from orchestrator.db.database import Tx
from orchestrator.domain.results import Ask, InputRequired, ToolResult
from orchestrator.domain.temporal import Wait
from orchestrator.gateway.admit import Admitted
from orchestrator.runs.tables import Run


class Executor(Protocol):
    async def execute(
        self, admitted: Admitted, secrets: Secrets, trace: Mapping[str, str], ask: Ask
    ) -> ToolResult | InputRequired:
        """Sends at most once. Raises NotSent, NoCredential, ResultLost or ResultTooLarge.

        The gateway scrubs what comes back of all that `secrets` has given or been told.
        """


class Delegator(Protocol):
    """Runs a call as a child run. Both methods work in the gateway's transaction."""

    async def begin(self, tx: Tx, admitted: Admitted) -> Wait: ...

    async def collect(self, tx: Tx, run: Run, call: Call) -> Wait | None: ...


class McpExecutor:
    def __init__(self, clients: McpClients):
        self._clients = clients

    async def execute(
        self, admitted: Admitted, secrets: Secrets, trace: Mapping[str, str], ask: Ask
    ) -> ToolResult | InputRequired:
        run, call, tool = admitted.run, admitted.call, admitted.tool
        return await self._clients.call_tool(
            await secrets.server(admitted.rulebook.servers[tool.server_name]),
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
            user=f"{run.tenant_id}/{run.owner_id}/{run.user_id}",
            timeout=tool.spec.timeout_seconds,
            send_by=admitted.send_by,
            ask=ask,
            answers=call.continuation.answers if call.continuation else None,
            state=call.continuation.state if call.continuation else None,
        )
