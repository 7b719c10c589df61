"""Fails runs whose workflow was terminated or lost, which would otherwise look alive for ever."""

from sqlalchemy import select

from orchestrator.domain.runs import RunStatus
from orchestrator.engine.runs.tables import Run
from orchestrator.engine.turns.runner import TurnRunner
from orchestrator.infra.clients.temporal import Workflows
from orchestrator.infra.db.database import Database
from orchestrator.infra.outbox.outbox import Outbox, Topic

_RUNS_PER_PASS = 50


class Reconciler:
    def __init__(self, database: Database, outbox: Outbox, workflows: Workflows, turns: TurnRunner):
        self._database = database
        self._outbox = outbox
        self._workflows = workflows
        self._turns = turns
        self._after = 0

    async def check_next_batch(self) -> None:
        """Checks the next few live runs, so that the load is the same however many are waiting."""
        query = (
            select(Run.seq, Run.id)
            .where(Run.finished_at.is_(None), Run.status != RunStatus.QUEUED, Run.seq > self._after)
            .where(Run.parent_call_id.is_(None))  # a parent workflow watches its children
            .order_by(Run.seq)
            .limit(_RUNS_PER_PASS)
        )
        async with self._database.reading() as tx:
            runs = (await tx.execute(query)).all()
        for seq, run_id in runs:
            self._after = seq  # advance first, so that a failing run does not block the rest
            if await self._is_lost(run_id):
                message = "Its Temporal workflow was terminated or lost."
                await self._turns.abandon(run_id, "workflow_lost", message)
        if len(runs) < _RUNS_PER_PASS:
            self._after = 0

    async def _is_lost(self, run_id: str) -> bool:
        # Check the outbox first: it drops a start message only after the workflow exists.
        async with self._database.reading() as tx:
            if await self._outbox.holds(tx, Topic.START_RUN, run_id):
                return False
        return not await self._workflows.is_running(run_id)
