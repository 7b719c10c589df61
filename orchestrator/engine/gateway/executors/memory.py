"""Executes a call to a built-in `memory_*` tool, or to `read_result`."""

from collections.abc import Mapping
from dataclasses import dataclass

from orchestrator.domain.artifacts import Purpose
from orchestrator.domain.calls import ElicitationHandler, ToolResult
from orchestrator.domain.errors import NotFound, Problem
from orchestrator.domain.json import compact
from orchestrator.engine.artifacts.service import Artifacts
from orchestrator.engine.calls import large_results
from orchestrator.engine.gateway.admit import Admitted
from orchestrator.engine.memory import write_policies
from orchestrator.engine.memory.metered_models import MeteredModels
from orchestrator.engine.memory.spaces import MemoryAccess
from orchestrator.engine.memory.tools import MemoryTools
from orchestrator.engine.runs.tables import Run
from orchestrator.infra.clients.models import Models
from orchestrator.infra.db.database import Database
from orchestrator.registry.credentials.secrets import Secrets
from orchestrator.registry.tools.memory_tools import READ_RESULT


@dataclass(frozen=True)
class MemoryExecutor:
    database: Database
    models: Models
    artifacts: Artifacts

    async def execute(
        self,
        admitted: Admitted,
        secrets: Secrets,
        trace: Mapping[str, str],
        ask: ElicitationHandler,
    ) -> ToolResult:
        try:
            if admitted.tool.remote_name == READ_RESULT:
                return await self._read_result(admitted)
            return await self._use_memory(admitted, secrets)
        except Problem as problem:
            return ToolResult(content=[{"type": "text", "text": problem.detail}], is_error=True)

    async def _read_result(self, admitted: Admitted) -> ToolResult:
        run, asked = admitted.run, admitted.call.arguments
        artifact = await self.artifacts.find(run.origin, asked["artifactId"])
        async with self.database.reading() as tx:
            maker = await tx.get(Run, artifact.run_id) if artifact.run_id else None
        # Another session's result may be from a tool that this agent has no grant for.
        is_own = maker is not None and maker.session_id == run.session_id
        is_text = artifact.purpose is Purpose.TOOL_RESULT and artifact.media_type == "text/plain"
        if not (is_own and is_text):
            raise NotFound("That artifact is not the text of a result in this conversation.")
        text = await large_results.read_on(self.artifacts, artifact, int(asked["offset"]))
        return ToolResult(content=[{"type": "text", "text": text}])

    async def _use_memory(self, admitted: Admitted, secrets: Secrets) -> ToolResult:
        run, snapshot = admitted.run, admitted.snapshot
        use = MeteredModels(self.database, self.models, run.id, secrets, snapshot.prices)
        policies = {}
        if not admitted.tool.is_read_only:
            async with self.database.reading() as tx:
                policies = await write_policies.allowed_scopes(tx, run)
        operations = MemoryTools(self.database, MemoryAccess(run, snapshot.memory, policies), use)
        found = await operations.run(admitted.tool.remote_name, admitted.call.arguments)
        return ToolResult(content=[{"type": "text", "text": compact(found)}], structured=found)
