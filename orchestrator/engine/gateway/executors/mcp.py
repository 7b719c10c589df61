"""Executes a call on an MCP server."""

from collections.abc import Mapping
from functools import partial

from orchestrator.domain.calls import (
    ElicitationHandler,
    InconclusiveError,
    InputRequired,
    ResultLost,
    ToolResult,
)
from orchestrator.engine.gateway.admit import Admitted
from orchestrator.engine.gateway.executors.base import raise_if_earlier_attempt_unknown, refused
from orchestrator.infra.clients.mcp import McpClients, McpServer
from orchestrator.registry.credentials.secrets import Secrets
from orchestrator.registry.tools.http.mcp_auth import call_with_credentials
from orchestrator.registry.tools.http.tokens import TokenRefused, Tokens


class McpExecutor:
    def __init__(self, clients: McpClients, tokens: Tokens):
        self._clients = clients
        self._tokens = tokens

    async def execute(
        self,
        admitted: Admitted,
        secrets: Secrets,
        trace: Mapping[str, str],
        ask: ElicitationHandler,
    ) -> ToolResult | InputRequired:
        server = admitted.snapshot.servers[admitted.tool.server_name]
        send = partial(self._send, admitted, trace, ask)
        try:
            result = await call_with_credentials(server, self._tokens, admitted.run, secrets, send)
        except TokenRefused as refusal:
            return refused(admitted.call, str(refusal), str(refusal))
        except InconclusiveError as error:
            if admitted.call.read_only:
                return error.result
            raise ResultLost(str(error)) from None
        if isinstance(result, ToolResult) and result.is_error:
            raise_if_earlier_attempt_unknown(admitted.call, "its repeat was answered with an error")
        return result

    async def _send(
        self,
        admitted: Admitted,
        trace: Mapping[str, str],
        ask: ElicitationHandler,
        server: McpServer,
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
