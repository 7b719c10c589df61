"""Advances one stage of a release from its stored state."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass

from sqlalchemy import func, select

from orchestrator.domain.clock import now
from orchestrator.domain.errors import Problem
from orchestrator.domain.people import SYSTEM
from orchestrator.domain.temporal import ActivityResult, ReleaseStage, StageKey, Wait
from orchestrator.engine.commands.steer import Steering
from orchestrator.engine.runs import records as runs
from orchestrator.engine.runs.tables import Run
from orchestrator.identity.tenants import system_in
from orchestrator.infra.db.database import Database, Tx
from orchestrator.infra.resources.change import Change
from orchestrator.infra.resources.configuration import Configuration
from orchestrator.registry.agents import address_review
from orchestrator.registry.agents.tables import Agent, AgentVersion, Canary
from orchestrator.releases.evaluations.evaluations import Evaluations
from orchestrator.releases.evaluations.tables import Evaluation, EvaluationStatus
from orchestrator.releases.pipeline import records
from orchestrator.releases.pipeline.findings import Finding, Subject, failed, passed, skipped
from orchestrator.releases.pipeline.sign_off import run_id_of
from orchestrator.releases.pipeline.tables import Release, ReleaseStatus

Stage = Callable[[Subject], Awaitable[Finding]]

_OVER = ActivityResult(run_ended=True)
_ASKING = (ReleaseStage.SIGN_OFF, ReleaseStage.AUTHORISATION)
_FINAL = (*_ASKING, ReleaseStage.PROMOTION)
"""A failure in one of these stages cannot be overridden."""


async def promotion(it: Subject) -> Finding:
    return passed(f"Version {it.candidate.version} is live.")


@dataclass(frozen=True)
class PipelineRunner:
    database: Database
    configuration: Configuration
    stages: Mapping[ReleaseStage, Stage]
    evaluations: Evaluations
    steering: Steering

    async def advance(self, key: StageKey) -> ActivityResult:
        async with self.database.reading() as tx:
            it = await _subject(tx, key.release_id)
        if it is None or it.release.finished_at:
            await self._wind_up(key.release_id)
            return _OVER
        name = ReleaseStage(key.stage)
        if _needs_authorisation_first(it):
            name = ReleaseStage.AUTHORISATION
        if it.release.stage(name).lets_through:
            return ActivityResult()
        if it.release.status is ReleaseStatus.HALTED and not _is_superseded(it):
            return ActivityResult(wait=Wait())
        finding, known = await self._look(it, name), it.release.stage(name)
        if (finding.status, finding.detail) != (known.status, known.detail):
            actor = system_in(it.release.tenant_id)
            await self.configuration.change(actor, lambda c: self._record(c, key, name, finding))
        is_running = finding.status == "running"
        return ActivityResult(wait=Wait(seconds=finding.look_again_in if is_running else 0))

    async def _look(self, it: Subject, name: ReleaseStage) -> Finding:
        if _is_superseded(it):
            return _superseded(it)
        if name in it.release.pipeline.skip_stages:
            return skipped("It is among `skipStages`.")
        try:
            return await self.stages[name](it)
        except Problem as problem:
            return failed(problem.detail)

    async def _record(
        self, change: Change, key: StageKey, name: ReleaseStage, finding: Finding
    ) -> None:
        it = await _subject(change.tx, key.release_id)
        if it is None or it.release.finished_at or it.release.stage(name).lets_through:
            return
        release, before = it.release, it.release.stage(name)
        is_final = name in _FINAL or _is_superseded(it)
        finding = (
            _superseded(it) if _is_superseded(it) else await self._act(change, it, name, finding)
        )
        release.update(
            name,
            status=finding.status,
            detail=finding.detail,
            evaluation_ids=list(finding.evaluation_ids),
            run_id=finding.run_id,
            started_at=before.started_at or now(),
            finished_at=None if finding.status == "running" else now(),
        )
        change.tx.notify(records.topic(release.id))
        if finding.status != before.status:
            records.announce(change, release, f"stage {finding.status}", stage=name)
        if finding.status == "passed" and name is ReleaseStage.PROMOTION:
            await records.end(change, release, ReleaseStatus.PROMOTED)
        elif finding.status == "failed" and (is_final or release.pipeline.auto_rollback_on_failure):
            await records.end(change, release, ReleaseStatus.FAILED)
        elif finding.status == "failed":
            release.status = ReleaseStatus.HALTED

    async def _act(
        self, change: Change, it: Subject, name: ReleaseStage, found: Finding
    ) -> Finding:
        """Applies a stage's effects, so that traffic moves in the transaction that records it."""
        release, agent = it.release, it.agent
        if name is ReleaseStage.CANARY and found.status == "running" and not agent.canary:
            mine = select(func.max(Run.seq)).filter_by(tenant_id=agent.tenant_id, agent_id=agent.id)
            agent.canary = Canary(
                release_id=release.id,
                version=release.version,
                percent=release.pipeline.canary_percent,
                after_run=await change.tx.scalar(mine) or 0,
            )
        if name is ReleaseStage.AUTHORISATION and found.status == "passed":
            await address_review.approve(change.tx, agent, it.candidate.spec.unreviewed_addresses)
        if name is ReleaseStage.PROMOTION:
            agents = self.configuration.stores["agents"]
            try:
                await records.put_live(change, agents, agent, it.candidate, release.owner_id)
            except Problem as problem:
                return failed(problem.detail)
        return found

    async def _wind_up(self, release_id: str) -> None:
        """Cancels the evaluations and approval requests that an ended release has left open."""
        unfinished = select(Evaluation).filter_by(
            status=EvaluationStatus.RUNNING, release_id=release_id
        )
        async with self.database.transaction() as tx:
            for evaluation in await tx.scalars(unfinished.with_for_update()):
                self.evaluations.end(tx, evaluation, EvaluationStatus.CANCELLED, SYSTEM)
        for id in (run_id_of(release_id, stage) for stage in _ASKING):
            async with self.database.transaction() as tx:
                if await tx.scalar(select(Run.id).filter_by(id=id, finished_at=None)):
                    await self.steering.cancel_tree(tx, await runs.lock(tx, id), SYSTEM)


async def _subject(tx: Tx, release_id: str) -> Subject | None:
    if (release := await tx.get(Release, release_id)) is None:
        return None
    agent = await tx.get(Agent, (release.tenant_id, release.agent_id))
    candidate = await tx.get_one(
        AgentVersion, (release.tenant_id, release.agent_id, release.version)
    )
    return Subject(release, agent, candidate) if agent else None


def _needs_authorisation_first(it: Subject) -> bool:
    """The checks contact the new version, so a private address must be approved before them."""
    is_open = not it.release.stage(ReleaseStage.AUTHORISATION).lets_through
    return is_open and bool(address_review.waiting(it.candidate.spec))


def _is_superseded(it: Subject) -> bool:
    """The agent changed during the release.

    Promoting would undo that change, which may be an administrator's.
    """
    return it.agent.version != it.release.from_version


def _superseded(it: Subject) -> Finding:
    return failed(f"The agent was changed meanwhile, to version {it.agent.version}. Release again.")
