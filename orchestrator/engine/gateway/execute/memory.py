"""Executes a call to a built-in `memory_*` tool."""

from collections.abc import Mapping
from dataclasses import dataclass

from orchestrator.domain.errors import Problem
from orchestrator.domain.json import compact
from orchestrator.domain.results import Ask, ToolResult
from orchestrator.engine.gateway.admit import Admitted
from orchestrator.engine.memory import write_policies
from orchestrator.engine.memory.model_use import ModelUse
from orchestrator.engine.memory.operations import Operations
from orchestrator.engine.memory.spaces import Reach
from orchestrator.infra.clients.models import Models
from orchestrator.infra.db.database import Database
from orchestrator.registry.credentials.secrets import Secrets


@dataclass(frozen=True)
class MemoryExecutor:
    database: Database
    models: Models

    async def execute(
        self, admitted: Admitted, secrets: Secrets, trace: Mapping[str, str], ask: Ask
    ) -> ToolResult:
        run, snapshot = admitted.run, admitted.snapshot
        use = ModelUse(self.database, self.models, run.id, secrets, snapshot.prices)
        policies = {}
        if not admitted.tool.is_read_only:
            async with self.database.reading() as tx:
                policies = await write_policies.in_force(tx, run)
        operations = Operations(self.database, Reach(run, snapshot.memory, policies), use)
        try:
            found = await operations.run(admitted.tool.remote_name, admitted.call.arguments)
        except Problem as problem:
            return ToolResult(content=[{"type": "text", "text": problem.detail}], is_error=True)
        return ToolResult(content=[{"type": "text", "text": compact(found)}], structured=found)
