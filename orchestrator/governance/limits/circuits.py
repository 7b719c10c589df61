"""A circuit breaker for each tool server, so that calls to a dead server fail fast."""

from datetime import timedelta

from sqlalchemy import delete, func, select, update
from sqlalchemy.dialects.postgresql import insert

from orchestrator.domain.principals import SYSTEM
from orchestrator.governance.limits.tables import Circuit
from orchestrator.infra.audit import trail
from orchestrator.infra.db.database import Database, Tx
from orchestrator.infra.db.prepared import Query
from orchestrator.registry.tools.tables import Tool

OPENS_AFTER_CALLS = 5
TRIAL_EVERY = timedelta(seconds=5)
_PRUNE_AFTER = timedelta(hours=1)
_FAILING = Query(select(Circuit.tenant_id, Circuit.server))


class CircuitBreakers:
    """Caches which servers have recent failures, so a call to a healthy server needs no query."""

    def __init__(self, database: Database):
        self._database = database
        self._failing: set[tuple[str, str]] = set()

    async def allows_call(self, tx: Tx, tool: Tool) -> bool:
        """Returns whether a call may be sent. An open circuit allows an occasional trial call."""
        if _key(tool) not in self._failing:
            return True
        failures = await tx.scalar(select(Circuit.failures).filter_by(**_row(tool)))
        if (failures or 0) < OPENS_AFTER_CALLS:
            return True
        due = update(Circuit).filter_by(**_row(tool))
        due = due.where(Circuit.tried_at <= func.now() - TRIAL_EVERY).values(tried_at=func.now())
        return await tx.scalar(due.returning(Circuit.failures)) is not None

    async def failed(self, tx: Tx, scope: trail.Scope, tool: Tool) -> None:
        counted = insert(Circuit).values(**_row(tool), failures=1, tried_at=func.now())
        counted = counted.on_conflict_do_update(
            index_elements=list(_row(tool)),
            set_={"failures": Circuit.failures + 1, "tried_at": func.now()},
        )
        if await tx.scalar(counted.returning(Circuit.failures)) == OPENS_AFTER_CALLS:
            _audit(tx, scope, tool, "open")
        tx.after_commit.append(lambda: self._failing.add(_key(tool)))

    async def answered(self, tx: Tx, scope: trail.Scope, tool: Tool) -> None:
        if _key(tool) in self._failing:
            cleared = delete(Circuit).filter_by(**_row(tool)).returning(Circuit.failures)
            if (await tx.scalar(cleared) or 0) >= OPENS_AFTER_CALLS:
                _audit(tx, scope, tool, "closed")

    async def refresh(self) -> None:
        """Loads the failures that other workers have recorded."""
        known = set(self._failing)
        rows = await self._database.fetch(_FAILING)
        self._failing = {(tenant, server) for tenant, server in rows} | (self._failing - known)

    async def prune(self) -> None:
        async with self._database.transaction() as tx:
            await tx.execute(delete(Circuit).where(Circuit.tried_at < func.now() - _PRUNE_AFTER))


def _key(tool: Tool) -> tuple[str, str]:
    """A tool that belongs to no server has a circuit of its own."""
    return tool.tenant_id, tool.server_name or f"tool/{tool.id}"


def _row(tool: Tool) -> dict[str, str]:
    tenant_id, server = _key(tool)
    return {"tenant_id": tenant_id, "server": server}


def _audit(tx: Tx, scope: trail.Scope, tool: Tool, state: str) -> None:
    data = {"server": tool.server_name or None, "state": state}
    trail.record(tx, scope, trail.EventType.TOOL_CIRCUIT, SYSTEM, data, tool=tool.key)
