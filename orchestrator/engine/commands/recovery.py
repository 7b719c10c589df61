"""How a run goes on when its workflow is lost."""

from sqlalchemy import select

from orchestrator.domain.runs import RunStatus
from orchestrator.domain.temporal import RUN_WORKFLOW, SegmentKey
from orchestrator.engine.runs.tables import Run, Turn
from orchestrator.engine.turns.runner import TurnRunner
from orchestrator.infra.db.database import Database
from orchestrator.infra.workflows.generations import Generations, NotReplaceable
from orchestrator.infra.workflows.recovery import LiveWork

_LIVE = select(Run.id, Run.tenant_id).where(
    Run.finished_at.is_(None), Run.status != RunStatus.QUEUED
)


class RunRecovery:
    def __init__(self, database: Database, generations: Generations, turns: TurnRunner):
        self._database = database
        self._generations = generations
        self._turns = turns

    @property
    def live_runs(self) -> LiveWork:
        """Without delegations, whose workflows their parent's workflow starts and watches."""
        own = _LIVE.where(Run.parent_call_id.is_(None))
        return LiveWork(RUN_WORKFLOW, own, Run.seq, self._resume_from, self._give_up)

    async def replace_child(self, run_id: str, generation: int) -> None:
        """Gives a delegation its next generation, which the parent's workflow then starts."""
        async with self._database.reading() as tx:
            if not await tx.scalar(_LIVE.where(Run.id == run_id)):
                return
        try:
            await self._generations.replace(run_id, generation, may_redo=False)
        except NotReplaceable as cause:
            await self._give_up(run_id, str(cause))

    async def _resume_from(self, run_id: str) -> SegmentKey:
        """The last committed segment, since its calls may not have settled."""
        async with self._database.reading() as tx:
            segment = await tx.scalar(select(Turn.segment).filter_by(run_id=run_id))
        return SegmentKey(run_id, segment or 1)

    async def _give_up(self, run_id: str, message: str) -> None:
        await self._turns.abandon(run_id, "workflow_lost", message)
