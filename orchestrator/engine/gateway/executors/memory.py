"""Executes a call to a built-in `memory_*` tool."""

from collections.abc import Mapping
from dataclasses import dataclass

from orchestrator.domain.calls import ElicitationHandler, ToolResult
from orchestrator.domain.errors import Problem
from orchestrator.domain.json import compact
from orchestrator.engine.gateway.admit import Admitted
from orchestrator.engine.memory import write_policies
from orchestrator.engine.memory.metered_models import MeteredModels
from orchestrator.engine.memory.spaces import MemoryAccess
from orchestrator.engine.memory.tools import MemoryTools
from orchestrator.infra.clients.models import Models
from orchestrator.infra.db.database import Database
from orchestrator.registry.credentials.secrets import Secrets


@dataclass(frozen=True)
class MemoryExecutor:
    database: Database
    models: Models

    async def execute(
        self,
        admitted: Admitted,
        secrets: Secrets,
        trace: Mapping[str, str],
        ask: ElicitationHandler,
    ) -> ToolResult:
        run, snapshot = admitted.run, admitted.snapshot
        use = MeteredModels(self.database, self.models, run.id, secrets, snapshot.prices)
        policies = {}
        if not admitted.tool.is_read_only:
            async with self.database.reading() as tx:
                policies = await write_policies.allowed_scopes(tx, run)
        operations = MemoryTools(self.database, MemoryAccess(run, snapshot.memory, policies), use)
        try:
            found = await operations.run(admitted.tool.remote_name, admitted.call.arguments)
        except Problem as problem:
            return ToolResult(content=[{"type": "text", "text": problem.detail}], is_error=True)
        return ToolResult(content=[{"type": "text", "text": compact(found)}], structured=found)
