"""Advances one stage of a release from its stored state."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass

from sqlalchemy import func, select

from orchestrator.domain.clock import now
from orchestrator.domain.errors import Problem
from orchestrator.domain.principals import SYSTEM
from orchestrator.domain.temporal import ActivityResult, ReleaseStage, StageKey, Wait
from orchestrator.engine.commands.control import RunControl
from orchestrator.engine.runs import queries as runs
from orchestrator.engine.runs.tables import Run
from orchestrator.identity.tenants import system_in
from orchestrator.infra.db.database import Database, Tx
from orchestrator.infra.resources.change import Change
from orchestrator.infra.resources.configuration import Configuration
from orchestrator.registry.agents import address_review
from orchestrator.registry.agents.tables import Agent, AgentVersion, Canary
from orchestrator.releases.evaluations.evaluations import Evaluations
from orchestrator.releases.evaluations.tables import Evaluation, EvaluationStatus
from orchestrator.releases.pipeline import queries, transitions
from orchestrator.releases.pipeline.sign_off import run_id_of
from orchestrator.releases.pipeline.stages import StageInput, StageResult, failed, passed, skipped
from orchestrator.releases.pipeline.tables import Release, ReleaseStatus

Stage = Callable[[StageInput], Awaitable[StageResult]]

_ENDED = ActivityResult(run_ended=True)
_APPROVAL_STAGES = (ReleaseStage.SIGN_OFF, ReleaseStage.AUTHORISATION)
_CANNOT_BE_OVERRIDDEN = (*_APPROVAL_STAGES, ReleaseStage.PROMOTION)
"""A failure in one of these stages cannot be overridden."""


async def promotion(target: StageInput) -> StageResult:
    return passed(f"Version {target.candidate.version} is live.")


@dataclass(frozen=True)
class PipelineRunner:
    database: Database
    configuration: Configuration
    stages: Mapping[ReleaseStage, Stage]
    evaluations: Evaluations
    run_control: RunControl

    async def advance(self, key: StageKey) -> ActivityResult:
        async with self.database.reading() as tx:
            target = await _load_input(tx, key.release_id)
        if target is None or target.release.finished_at:
            await self._clean_up(key.release_id)
            return _ENDED
        name = ReleaseStage(key.stage)
        if _needs_authorisation_first(target):
            name = ReleaseStage.AUTHORISATION
        if target.release.stage(name).is_cleared:
            return ActivityResult()
        if target.release.status is ReleaseStatus.HALTED and not _is_superseded(target):
            return ActivityResult(wait=Wait())
        result, known = await self._run_stage(target, name), target.release.stage(name)
        if (result.status, result.detail) != (known.status, known.detail):
            actor = system_in(target.release.tenant_id)
            await self.configuration.change(actor, lambda c: self._record(c, key, name, result))
        is_running = result.status == "running"
        return ActivityResult(wait=Wait(seconds=result.poll_seconds if is_running else 0))

    async def _run_stage(self, target: StageInput, name: ReleaseStage) -> StageResult:
        if _is_superseded(target):
            return _superseded(target)
        if name in target.release.pipeline.skip_stages:
            return skipped("It is among `skipStages`.")
        try:
            return await self.stages[name](target)
        except Problem as problem:
            return failed(problem.detail)

    async def _record(
        self, change: Change, key: StageKey, name: ReleaseStage, result: StageResult
    ) -> None:
        target = await _load_input(change.tx, key.release_id)
        if target is None or target.release.finished_at or target.release.stage(name).is_cleared:
            return
        release, before = target.release, target.release.stage(name)
        is_final = name in _CANNOT_BE_OVERRIDDEN or _is_superseded(target)
        result = (
            _superseded(target)
            if _is_superseded(target)
            else await self._apply(change, target, name, result)
        )
        release.update(
            name,
            status=result.status,
            detail=result.detail,
            evaluation_ids=list(result.evaluation_ids),
            run_id=result.run_id,
            started_at=before.started_at or now(),
            finished_at=None if result.status == "running" else now(),
        )
        change.tx.notify(queries.topic(release.id))
        if result.status != before.status:
            transitions.announce(change, release, f"stage {result.status}", stage=name)
        if result.status == "passed" and name is ReleaseStage.PROMOTION:
            await transitions.end(change, release, ReleaseStatus.PROMOTED)
        elif result.status == "failed" and (is_final or release.pipeline.auto_rollback_on_failure):
            await transitions.end(change, release, ReleaseStatus.FAILED)
        elif result.status == "failed":
            release.status = ReleaseStatus.HALTED

    async def _apply(
        self, change: Change, target: StageInput, name: ReleaseStage, found: StageResult
    ) -> StageResult:
        """Applies a stage's effects, so that traffic moves in the transaction that records it."""
        release, agent = target.release, target.agent
        if name is ReleaseStage.CANARY and found.status == "running" and not agent.canary:
            mine = select(func.max(Run.seq)).filter_by(tenant_id=agent.tenant_id, agent_id=agent.id)
            agent.canary = Canary(
                release_id=release.id,
                version=release.version,
                percent=release.pipeline.canary_percent,
                after_run=await change.tx.scalar(mine) or 0,
            )
        if name is ReleaseStage.AUTHORISATION and found.status == "passed":
            await address_review.approve(
                change.tx, agent, target.candidate.spec.unreviewed_addresses
            )
        if name is ReleaseStage.PROMOTION:
            agents = self.configuration.stores["agents"]
            try:
                await transitions.make_live(
                    change, agents, agent, target.candidate, release.owner_id
                )
            except Problem as problem:
                return failed(problem.detail)
        return found

    async def _clean_up(self, release_id: str) -> None:
        """Cancels the evaluations and approval requests that an ended release has left open."""
        unfinished = select(Evaluation).filter_by(
            status=EvaluationStatus.RUNNING, release_id=release_id
        )
        async with self.database.transaction() as tx:
            for evaluation in await tx.scalars(unfinished.with_for_update()):
                self.evaluations.end(tx, evaluation, EvaluationStatus.CANCELLED, SYSTEM)
        for id in (run_id_of(release_id, stage) for stage in _APPROVAL_STAGES):
            async with self.database.transaction() as tx:
                if await tx.scalar(select(Run.id).filter_by(id=id, finished_at=None)):
                    await self.run_control.cancel_tree(tx, await runs.lock(tx, id), SYSTEM)


async def _load_input(tx: Tx, release_id: str) -> StageInput | None:
    if (release := await tx.get(Release, release_id)) is None:
        return None
    agent = await tx.get(Agent, (release.tenant_id, release.agent_id))
    candidate = await tx.get_one(
        AgentVersion, (release.tenant_id, release.agent_id, release.version)
    )
    return StageInput(release, agent, candidate) if agent else None


def _needs_authorisation_first(target: StageInput) -> bool:
    """The checks contact the new version, so a private address must be approved before them."""
    is_open = not target.release.stage(ReleaseStage.AUTHORISATION).is_cleared
    return is_open and bool(address_review.awaiting_approval(target.candidate.spec))


def _is_superseded(target: StageInput) -> bool:
    """The agent changed during the release.

    Promoting would undo that change, which may be an administrator's.
    """
    return target.agent.version != target.release.from_version


def _superseded(target: StageInput) -> StageResult:
    return failed(
        f"The agent was changed meanwhile, to version {target.agent.version}. Release again."
    )
