"""The stages that ask people to approve a release.

Each request is a run with one call, so it works like any other approval.
"""

from dataclasses import dataclass
from uuid import UUID, uuid5

from sqlalchemy import select

from orchestrator.domain.flows import StepAssignment
from orchestrator.domain.json import JsonObject, compact
from orchestrator.domain.masking import masked_at
from orchestrator.domain.runs import Protocol
from orchestrator.domain.temporal import ReleaseStage
from orchestrator.engine.calls.tables import Call
from orchestrator.engine.runs.lifecycle import Lifecycle, assign, new_root_run, report_to
from orchestrator.engine.runs.tables import Run
from orchestrator.engine.surfaces import votes
from orchestrator.engine.surfaces.tables import Choice, Surface
from orchestrator.engine.turns.drivers.single_call import single_call_input
from orchestrator.infra.db.database import Database, Tx, lock_key
from orchestrator.infra.keyring import Keyring
from orchestrator.registry.agents import versions
from orchestrator.registry.tools.tables import APPROVE_RELEASE
from orchestrator.releases.pipeline import differences
from orchestrator.releases.pipeline.stages import StageInput, StageResult, skipped


def run_id_of(release_id: str, stage: ReleaseStage) -> str:
    return str(uuid5(UUID(release_id), stage))


@dataclass(frozen=True)
class SignOffStages:
    database: Database
    lifecycle: Lifecycle
    keyring: Keyring

    async def sign_off(self, target: StageInput) -> StageResult:
        if not (who := target.release.pipeline.sign_off):
            return skipped("`pipelineConfig` has no `signOff`.")
        return await self._ask(target, ReleaseStage.SIGN_OFF, who if isinstance(who, str) else None)

    async def authorisation(self, target: StageInput) -> StageResult:
        """`pipelineConfig` cannot skip this stage, since its author is who needs permission."""
        if not target.release.needs_administrator:
            return skipped("Nothing changes that needs an administrator.")
        release = target.release
        if (
            release.pipeline.sign_off is True
            and release.stage(ReleaseStage.SIGN_OFF).status == "passed"
        ):
            return skipped("An administrator has signed it off.")
        return await self._ask(target, ReleaseStage.AUTHORISATION, None)

    async def _ask(
        self, target: StageInput, stage: ReleaseStage, policy: str | None
    ) -> StageResult:
        id = run_id_of(target.release.id, stage)
        async with self.database.transaction() as tx:
            await tx.lock(lock_key(id))
            if (run := await tx.get(Run, id)) is None:
                await self._begin(tx, target, id, stage, policy)
            if run is None or not run.finished_at:
                who = f"the approvers of {policy}" if policy else "an administrator"
                return StageResult("running", f"It waits for {who}.", run_id=id)
            return await _answer(tx, run)

    async def _begin(
        self, tx: Tx, target: StageInput, id: str, stage: ReleaseStage, policy: str | None
    ) -> None:
        card = await self._card(tx, target) | ({"approvalPolicy": policy} if policy else {})
        run = new_root_run(
            target.agent,
            Protocol.CALL,
            target.release.owner_id,
            target.release.owner_id,
            id=id,
            input=single_call_input(APPROVE_RELEASE, card),
            # The release reads the answer from this run, so it must not expire.
            follows_retention=False,
        )
        assign(run, StepAssignment(name=stage))
        report_to(run, target.release.id)
        self.lifecycle.begin_in_private_session(tx, run, {})

    async def _card(self, tx: Tx, target: StageInput) -> JsonObject:
        live = await versions.get(tx, target.agent, target.release.from_version)
        changes = differences.between(live, target.candidate, self.keyring)
        return {
            "version": target.candidate.version,
            "replaces": live.version,
            "rights": [
                f"{d.path}: {compact(masked_at(d.path, d.before))} → "
                f"{compact(masked_at(d.path, d.after))}"
                for d in changes.rights
            ],
            "otherChanges": [difference.path for difference in changes.others],
            "checks": [
                f"{s.name} {s.status}: {s.detail}" for s in target.release.stages if s.finished_at
            ],
            "releaseId": target.release.id,
        }


async def _answer(tx: Tx, run: Run) -> StageResult:
    call = await tx.scalar(select(Call).filter_by(run_id=run.id))
    if call is None or call.error or call.approval_id is None:
        cause = (call and call.error) or (run.error.message if run.error else run.status)
        return StageResult("failed", f"It was not approved: {cause}", run_id=run.id)
    if call.edit:
        return StageResult("failed", "A release cannot be edited. Begin another.", run_id=run.id)
    approving = await votes.for_choice(
        tx, await tx.get_one(Surface, call.approval_id), Choice.APPROVED
    )
    who = " and ".join(vote.user_id for vote in approving)
    return StageResult("passed", f"Approved by {who}.", run_id=run.id)
