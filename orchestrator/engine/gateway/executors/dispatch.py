"""Chooses the executor for an admitted call, and redacts secrets from what it returns."""

from collections.abc import Mapping
from dataclasses import dataclass

from orchestrator.domain.calls import (
    ElicitationHandler,
    InputRequired,
    NotSent,
    ResultLost,
    ResultTooLarge,
    ToolResult,
    Unsendable,
)
from orchestrator.engine.gateway.admit import Admitted
from orchestrator.engine.gateway.executors.base import Executor
from orchestrator.registry.credentials.errors import NoCredential, VaultUnavailable
from orchestrator.registry.credentials.secrets import Secrets
from orchestrator.registry.tools.memory_tools import is_memory
from orchestrator.registry.tools.tables import Tool, ToolKind


@dataclass(frozen=True)
class Executors:
    """The executors that run outside a transaction. `Gateway._begin` starts the other kinds."""

    mcp: Executor
    http: Executor
    memory: Executor

    async def execute(
        self,
        admitted: Admitted,
        secrets: Secrets,
        trace: Mapping[str, str],
        ask: ElicitationHandler,
    ) -> ToolResult | InputRequired:
        """Redacts secrets from results, questions and errors before they are stored or logged."""
        scrubber = secrets.scrubber
        try:
            result = await self._for_tool(admitted.tool).execute(
                admitted, secrets, trace, lambda question: ask(scrubber.json(question))
            )
        except VaultUnavailable as unavailable:
            raise NotSent(unavailable.detail) from None
        except NoCredential as missing:
            raise Unsendable(missing.detail) from None
        except (NotSent, ResultLost, ResultTooLarge) as fault:
            fault.args = (scrubber.text(str(fault)),)
            raise fault from None
        return scrubber.fields(result)

    def _for_tool(self, tool: Tool) -> Executor:
        if is_memory(tool.spec):
            return self.memory
        return {ToolKind.MCP: self.mcp, ToolKind.HTTP: self.http}[tool.kind]
