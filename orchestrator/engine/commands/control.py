"""Cancels, pauses and resumes runs. Each action applies to the whole tree of runs."""

from typing import Literal

from orchestrator.domain.errors import Conflict
from orchestrator.domain.principals import Principal
from orchestrator.engine.runs import queries, transitions
from orchestrator.engine.runs.tables import Run
from orchestrator.engine.surfaces import run_status
from orchestrator.engine.turns.finisher import RunFinisher
from orchestrator.infra.audit import trail
from orchestrator.infra.db.database import Database, Tx
from orchestrator.infra.outbox.outbox import Outbox, Topic

Action = Literal["cancel", "pause", "resume"]


class RunControl:
    def __init__(self, database: Database, outbox: Outbox, finisher: RunFinisher):
        self._database = database
        self._outbox = outbox
        self._finisher = finisher

    async def apply(self, actor: Principal, run_id: str, action: Action) -> None:
        async with self._database.transaction() as tx:
            if (await queries.get(tx, actor, run_id)).owner_id != actor.id:
                actor.require(to=f"{action} another user's run")
            run = await queries.lock(tx, run_id)
            if action == "cancel" and run.cancelled_by:
                return
            if run.finished_at or run.cancelled_by:
                state = run.status if run.finished_at else "being cancelled"
                raise Conflict(f"The run is already {state}.", code="run_ended")
            if action == "cancel":
                await self.cancel_tree(tx, run, actor.id)
            elif run.paused != (action == "pause"):
                await self._set_paused(tx, run, actor.id, action)

    async def cancel_tree(self, tx: Tx, member: Run, actor_id: str) -> None:
        if not member.cancelled_by:
            _audit(tx, member, actor_id, "cancel")
            await self._finisher.request_cancel(tx, await queries.live_tree(tx, member), actor_id)

    async def _set_paused(self, tx: Tx, member: Run, actor_id: str, action: Action) -> None:
        _audit(tx, member, actor_id, action)
        for run in await queries.live_tree(tx, member):
            transitions.set_paused(run, action == "pause")
            if not run.paused:
                self._outbox.send(tx, Topic.RUN_STEERED, run.id)
        await run_status.refresh_tree(tx, member)


def _audit(tx: Tx, run: Run, actor_id: str, action: Action) -> None:
    trail.record(tx, run.scope, trail.EventType.RUN_CONTROL, actor_id, {"action": action})
