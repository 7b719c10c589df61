"""Adds a delivery for each push configuration whose task has changed, in the background.

A configuration has one delivery at a time, so an earlier state cannot overtake a later one. What
it was last told is kept in its row, so a restart loses nothing.
"""

from sqlalchemy import delete, exists, select

from orchestrator.domain.clock import now
from orchestrator.engine.runs.tables import Run
from orchestrator.infra.db.database import Database, Tx, lock_key
from orchestrator.infra.db.prepared import Query
from orchestrator.operations.notifications.deliveries import RETENTION, Deliveries, free_slots
from orchestrator.operations.notifications.push import states
from orchestrator.operations.notifications.push.tables import PushConfig
from orchestrator.operations.notifications.tables import Delivery

IS_SENDING = exists().where(
    Delivery.id == PushConfig.delivery_id, Delivery.next_attempt_at.is_not(None)
)
_CHANGED = (
    PushConfig.run_id == Run.id,
    PushConfig.ended_at.is_(None),
    PushConfig.seen.is_distinct_from(states.MARKER),
    ~IS_SENDING,
)
_OWNERS = Query(select(Run.tenant_id, Run.owner_id).where(*_CHANGED).distinct())


class PushPlanner:
    def __init__(self, database: Database, deliveries: Deliveries):
        self._database = database
        self._deliveries = deliveries

    async def plan(self) -> None:
        for tenant_id, owner_id in await self._database.fetch(_OWNERS):
            async with self._database.transaction() as tx:
                await self._plan_for(tx, tenant_id, owner_id)

    async def prune(self) -> None:
        async with self._database.transaction() as tx:
            await tx.execute(delete(PushConfig).where(PushConfig.ended_at < now() - RETENTION))

    async def _plan_for(self, tx: Tx, tenant_id: str, owner_id: str) -> None:
        """Each account has its own slots, so its slow receivers hold up nobody else's."""
        channel = f"a2a:{owner_id}"
        await tx.lock(lock_key(tenant_id, channel, "push"))
        slots = await free_slots(tx, tenant_id, Delivery.channel == channel)
        theirs = (*_CHANGED, Run.tenant_id == tenant_id, Run.owner_id == owner_id)
        first = select(PushConfig, states.MARKER).where(*theirs).order_by(Run.seq).limit(slots)
        locked = first.with_for_update(of=PushConfig, skip_locked=True)
        for config, marker in (await tx.execute(locked)).all():
            run = await tx.get_one(Run, config.run_id)
            config.seen, config.ended_at = marker, run.finished_at and now()
            if (state := await states.state_of(tx, run)) != config.told:
                config.told = state
                config.delivery_id = await self._deliveries.add_push(
                    tx, tenant_id, channel, config.key
                )
