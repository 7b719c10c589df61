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
from orchestrator.engine.gateway.mcp_sessions import StoredConversation
from orchestrator.infra.clients.mcp import McpClients, McpServer
from orchestrator.infra.clients.mcp.sessions import SessionLost
from orchestrator.infra.db.database import Database
from orchestrator.infra.keyring import Keyring
from orchestrator.registry.credentials.secrets import Secrets
from orchestrator.registry.tools.http.mcp_auth import call_with_credentials
from orchestrator.registry.tools.http.tokens import TokenRefused, Tokens
from orchestrator.registry.tools.readers import feature_of

_STATE_IS_GONE = (
    "The earlier session with the MCP server {!r} has ended, and whatever it held is gone, such "
    "as an open page or a login. "
)
_NOT_RUN = "This call was not run. Set up again what it needs, and then repeat it."
_RAN_AFRESH = "This call ran in a new session."


class McpExecutor:
    def __init__(self, clients: McpClients, tokens: Tokens, database: Database, keyring: Keyring):
        self._database = database
        self._keyring = keyring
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
        send = partial(self._send, admitted, secrets, trace, ask)
        try:
            result = await call_with_credentials(server, self._tokens, admitted.run, secrets, send)
        except TokenRefused as refusal:
            return refused(admitted.call, str(refusal), str(refusal))
        except SessionLost as loss:
            told = _STATE_IS_GONE.format(admitted.tool.server_name) + _NOT_RUN
            return refused(admitted.call, str(loss), told)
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
        secrets: Secrets,
        trace: Mapping[str, str],
        ask: ElicitationHandler,
        server: McpServer,
    ) -> ToolResult | InputRequired:
        run, call, tool = admitted.run, admitted.call, admitted.tool
        conversation = StoredConversation(self._database, self._keyring, admitted, server, secrets)
        result = await self._clients.call_tool(
            server,
            feature_of(tool) or tool.remote_name,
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
            conversation=conversation,
            timeout=tool.spec.timeout_seconds,
            send_by=admitted.send_by,
            ask=ask,
            answers=call.continuation.answers if call.continuation else None,
            state=call.continuation.state if call.continuation else None,
        )
        if conversation.state_is_gone and isinstance(result, ToolResult):
            notice = {"type": "text", "text": _STATE_IS_GONE.format(tool.server_name) + _RAN_AFRESH}
            return result.model_copy(update={"content": [*result.content, notice]})
        return result
