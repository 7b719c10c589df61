"""The canary stage, which gives the new version some sessions and checks its failure rate."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import func, select

from orchestrator.domain.clock import seconds_until
from orchestrator.domain.runs import Protocol, RunStatus
from orchestrator.domain.temporal import ReleaseStage
from orchestrator.engine.runs.tables import Run
from orchestrator.infra.db.database import Database, Tx
from orchestrator.releases.pipeline.stages import StageInput, StageResult, failed, passed, skipped

_MAX_POLL_SECONDS = 30


@dataclass(frozen=True)
class _Tally:
    runs: int
    failures: int

    @property
    def percent(self) -> float:
        return 100 * self.failures / self.runs if self.runs else 0


@dataclass(frozen=True)
class CanaryStage:
    database: Database

    async def canary(self, target: StageInput) -> StageResult:
        """The pipeline starts routing traffic when this first reports that it is running."""
        pipeline, began = (
            target.release.pipeline,
            target.release.stage(ReleaseStage.CANARY).started_at,
        )
        if not pipeline.canary_percent:
            return skipped("`pipelineConfig` has no `canaryPercent`.")
        if not target.agent.spec.protocols:
            return skipped("No version is live.")
        needed = pipeline.canary_min_runs
        if began is None:
            return StageResult("running", f"0 of {needed} runs have ended.", poll_seconds=1)
        async with self.database.reading() as tx:
            new = await _tally(tx, target, target.candidate.version, began)
            old = await _tally(tx, target, target.release.from_version, began)
        if new.runs >= needed:
            # The live version's failure rate counts only once it has enough runs to be meaningful.
            allowed = pipeline.canary_tolerance + (old.percent if old.runs >= needed else 0)
            figures = f"{new.failures} of {new.runs} runs failed ({new.percent:.4g}%)"
            verdict = passed if new.percent <= allowed else failed
            return verdict(f"{figures}, and {allowed:.4g}% may.")
        age, progress = -seconds_until(began), f"{new.runs} of {needed} runs have ended"
        if (left := pipeline.canary_timeout_seconds - age) <= 0:
            return failed(f"Its time is up, and only {progress}.")
        pause = min(max(1, age / 20), _MAX_POLL_SECONDS, left)
        return StageResult("running", f"{progress}; {new.failures} failed.", poll_seconds=pause)


async def _tally(tx: Tx, target: StageInput, version: int, since: datetime) -> _Tally:
    """Counts users' completed and failed runs. A cancelled run says nothing about the agent."""
    agent = target.agent
    query = select(func.count(), func.count().filter(Run.status == RunStatus.FAILED)).where(
        Run.tenant_id == agent.tenant_id,
        Run.agent_id == agent.id,
        Run.seq > (agent.canary.after_run if agent.canary else 0),
        Run.agent_version == version,
        Run.created_at >= since,
        Run.status.in_([RunStatus.COMPLETED, RunStatus.FAILED]),
        Run.parent_run_id.is_(None),
        ~Run.release.has(),
        Run.protocol.not_in([Protocol.CALL, Protocol.RECORD]),
    )
    return _Tally(*(await tx.execute(query)).one())
