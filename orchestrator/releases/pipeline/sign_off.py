"""The stages that ask people to approve a release.

Each request is a run with one call, so it works like any other approval.
"""

from dataclasses import dataclass
from uuid import UUID, uuid5

from sqlalchemy import select

from orchestrator.domain.json import JsonObject, compact
from orchestrator.domain.masking import masked_at
from orchestrator.domain.runs import Protocol
from orchestrator.domain.steps import Assignment
from orchestrator.domain.temporal import ReleaseStage
from orchestrator.engine.calls.tables import Call
from orchestrator.engine.runs.lifecycle import Lifecycle, assign, report_to, root_run
from orchestrator.engine.runs.tables import Run
from orchestrator.engine.surfaces import votes
from orchestrator.engine.surfaces.tables import Choice, Surface
from orchestrator.engine.turns.drivers.single_call import input_of
from orchestrator.infra.db.database import Database, Tx, lock_key
from orchestrator.infra.keyring import Keyring
from orchestrator.registry.agents import versions
from orchestrator.registry.tools.tables import APPROVE_RELEASE
from orchestrator.releases.pipeline import differences
from orchestrator.releases.pipeline.findings import Finding, Subject, skipped


def run_id_of(release_id: str, stage: ReleaseStage) -> str:
    return str(uuid5(UUID(release_id), stage))


@dataclass(frozen=True)
class SignOffs:
    database: Database
    lifecycle: Lifecycle
    keyring: Keyring

    async def sign_off(self, it: Subject) -> Finding:
        if not (who := it.release.pipeline.sign_off):
            return skipped("`pipelineConfig` has no `signOff`.")
        return await self._ask(it, ReleaseStage.SIGN_OFF, who if isinstance(who, str) else None)

    async def authorisation(self, it: Subject) -> Finding:
        """`pipelineConfig` cannot skip this stage, since its author is who needs permission."""
        if not it.release.needs_administrator:
            return skipped("Nothing changes that needs an administrator.")
        release = it.release
        if (
            release.pipeline.sign_off is True
            and release.stage(ReleaseStage.SIGN_OFF).status == "passed"
        ):
            return skipped("An administrator has signed it off.")
        return await self._ask(it, ReleaseStage.AUTHORISATION, None)

    async def _ask(self, it: Subject, stage: ReleaseStage, policy: str | None) -> Finding:
        id = run_id_of(it.release.id, stage)
        async with self.database.transaction() as tx:
            await tx.lock(lock_key(id))
            if (run := await tx.get(Run, id)) is None:
                await self._begin(tx, it, id, stage, policy)
            if run is None or not run.finished_at:
                who = f"the approvers of {policy}" if policy else "an administrator"
                return Finding("running", f"It waits for {who}.", run_id=id)
            return await _answer(tx, run)

    async def _begin(
        self, tx: Tx, it: Subject, id: str, stage: ReleaseStage, policy: str | None
    ) -> None:
        card = await self._card(tx, it) | ({"approvalPolicy": policy} if policy else {})
        run = root_run(
            it.agent,
            Protocol.CALL,
            it.release.owner_id,
            it.release.owner_id,
            id=id,
            input=input_of(APPROVE_RELEASE, card),
            # The release reads the answer from this run, so it must not expire.
            follows_retention=False,
        )
        assign(run, Assignment(name=stage))
        report_to(run, it.release.id)
        self.lifecycle.begin_alone(tx, run, {})

    async def _card(self, tx: Tx, it: Subject) -> JsonObject:
        live = await versions.get(tx, it.agent, it.release.from_version)
        changes = differences.between(live, it.candidate, self.keyring)
        return {
            "version": it.candidate.version,
            "replaces": live.version,
            "rights": [
                f"{d.path}: {compact(masked_at(d.path, d.before))} → "
                f"{compact(masked_at(d.path, d.after))}"
                for d in changes.rights
            ],
            "otherChanges": [difference.path for difference in changes.others],
            "checks": [
                f"{s.name} {s.status}: {s.detail}" for s in it.release.stages if s.finished_at
            ],
            "releaseId": it.release.id,
        }


async def _answer(tx: Tx, run: Run) -> Finding:
    call = await tx.scalar(select(Call).filter_by(run_id=run.id))
    if call is None or call.error or call.approval_id is None:
        cause = (call and call.error) or (run.error.message if run.error else run.status)
        return Finding("failed", f"It was not approved: {cause}", run_id=run.id)
    if call.edit:
        return Finding("failed", "A release cannot be edited. Begin another.", run_id=run.id)
    approving = await votes.for_choice(
        tx, await tx.get_one(Surface, call.approval_id), Choice.APPROVED
    )
    who = " and ".join(vote.user_id for vote in approving)
    return Finding("passed", f"Approved by {who}.", run_id=run.id)
