"""Prevents deleting an agent that has live runs."""

from sqlalchemy import Select, select

from orchestrator.domain.errors import Conflict
from orchestrator.engine.runs.tables import Run
from orchestrator.infra.db.database import Tx
from orchestrator.infra.resources.change import Change
from orchestrator.registry.agents.tables import Agent


def _first_live_run(tenant_id: str, agent_ids: list[str]) -> Select[Run]:
    live = select(Run).filter_by(tenant_id=tenant_id, finished_at=None)
    return live.where(Run.agent_id.in_(agent_ids)).limit(1)


async def has_live_runs(tx: Tx, agent: Agent) -> bool:
    return await tx.scalar(_first_live_run(agent.tenant_id, [agent.id])) is not None


async def agents_in_use_must_stay(change: Change) -> None:
    """A live run keeps its agent's old address but uses its current grants, so both must remain."""
    deleted = change.deleted("agents")
    if deleted and (run := await change.tx.scalar(_first_live_run(change.tenant_id, deleted))):
        raise Conflict(
            f"The agent {run.agent_id!r} has runs that have not ended, such as {run.id}. "
            "Cancel them first.",
            code="agent_in_use",
        )
