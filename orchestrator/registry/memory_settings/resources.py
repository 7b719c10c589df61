"""The memory settings resource, which administrators set for a tenant or an agent."""

from collections.abc import Iterable

from sqlalchemy import text
from sqlalchemy.exc import DBAPIError

from orchestrator.domain.errors import Invalid
from orchestrator.infra.clients.models.spec import ANTHROPIC
from orchestrator.infra.db.database import Tx, is_outage, lock_key
from orchestrator.infra.resources.change import Change
from orchestrator.infra.resources.resource import Resource, get_referenced
from orchestrator.registry.agents.tables import Agent
from orchestrator.registry.memory_settings.tables import MemorySetting, MemorySettingSpec

_DEFAULTS = MemorySettingSpec()


class MemorySettings(Resource[MemorySettingSpec, MemorySetting]):
    name = "memorySettings"
    noun = "memory setting"
    spec = MemorySettingSpec
    table = MemorySetting
    fixed_fields = ("agent_id",)
    references = {"agent_id": "agents"}

    def key(self, spec: MemorySettingSpec) -> str:
        return f"agent.{spec.agent_id}" if spec.agent_id else "tenant"

    def suggested_id(self, spec: MemorySettingSpec) -> str:
        return self.key(spec)[:128]

    async def resolve(self, change: Change, spec: MemorySettingSpec) -> MemorySettingSpec:
        if spec.embedding_model:
            if spec.agent_id:
                raise Invalid(
                    "Agents share entries, so set `embeddingModel` where there is no `agentId`.",
                    place=["embeddingModel"],
                )
            if spec.embedding_model.api == ANTHROPIC:
                raise Invalid(
                    "Anthropic makes no embeddings. Choose another provider.",
                    place=["embeddingModel"],
                )
            await _require_pgvector(change.tx)
        if not spec.agent_id:
            return spec
        agent = await get_referenced(change, Agent, "agent", spec.agent_id)
        return spec.model_copy(update={"agent_id": agent.id})

    async def saving(
        self, change: Change, row: MemorySetting, before: MemorySettingSpec | None
    ) -> None:
        row.agent_id = row.spec.agent_id


async def _require_pgvector(tx: Tx) -> None:
    await tx.lock(lock_key("pgvector"))
    try:
        await tx.execute(text("create extension if not exists vector"))
    except DBAPIError as error:
        if is_outage(error):
            raise
        raise Invalid(
            "`embeddingModel` needs pgvector. Have the operator install it and run "
            "`create extension vector` in this database, or leave it out to search by words.",
            place=["embeddingModel"],
        ) from None


class EffectiveMemorySettings:
    """Resolves each setting to the agent's own value, or else the tenant's."""

    def __init__(self, specs: Iterable[MemorySettingSpec]):
        own = {spec.agent_id: spec for spec in specs}
        self._tenant = own.pop(None, _DEFAULTS)
        self._agents = {
            agent_id: self._tenant.model_copy(update={k: v for k, v in spec if v is not None})
            for agent_id, spec in own.items()
        }

    def of(self, agent_id: str) -> MemorySettingSpec:
        return self._agents.get(agent_id, self._tenant)
