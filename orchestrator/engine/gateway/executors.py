"""One executor for each kind of tool. `invoke_agent` is executed by `engine/delegation`."""

from collections.abc import Mapping

from orchestrator.domain.results import (
    Ask,
    InputRequired,
    ToolResult,
)
from orchestrator.engine.gateway.admit import Admitted
from orchestrator.engine.gateway.execute.base import Executor
from orchestrator.engine.gateway.execute.mcp import McpExecutor
from orchestrator.registry.credentials.secrets import Secrets
from orchestrator.registry.tools.tables import ToolKind

__all__ = ["ByKind", "McpExecutor"]


class ByKind:
    def __init__(self, executors: Mapping[ToolKind, Executor]):
        self._executors = executors

    async def execute(
        self, admitted: Admitted, secrets: Secrets, trace: Mapping[str, str], ask: Ask
    ) -> ToolResult | InputRequired:
        return await self._executors[admitted.tool.kind].execute(admitted, secrets, trace, ask)
