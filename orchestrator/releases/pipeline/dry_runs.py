"""The stages that dry-run the new version: contract check, evaluation and behaviour check."""

from dataclasses import dataclass
from uuid import UUID, uuid5

from sqlalchemy import select

from orchestrator.domain.errors import Invalid
from orchestrator.engine.provisioning.readiness import Readiness
from orchestrator.infra.db.database import Database
from orchestrator.registry.agents import versions
from orchestrator.registry.credentials.resolver import StaticScope
from orchestrator.releases.evaluations import comparison, schemas
from orchestrator.releases.evaluations.cases import Case
from orchestrator.releases.evaluations.evaluations import Evaluations, cases_to_run, terms_of
from orchestrator.releases.evaluations.runner import UNANSWERED
from orchestrator.releases.evaluations.tables import (
    CaseRun,
    Dataset,
    Evaluation,
    EvaluationStatus,
    Terms,
)
from orchestrator.releases.pipeline.stages import (
    StageInput,
    StageResult,
    failed,
    passed,
    running,
    skipped,
)

_NO_DATASET = "`pipelineConfig` has no `evalSuiteId`."
_MAX_LISTED = 5
_COPIED_FOR_THE_CONTRACT = ("input", "tool_results", "from_run")


@dataclass(frozen=True)
class DryRunStages:
    database: Database
    evaluations: Evaluations
    readiness: Readiness

    async def contract_check(self, target: StageInput) -> StageResult:
        """Checks that a manifest's parts exist, or that a remote agent speaks its protocol."""
        if target.candidate.spec.manifest:
            owner_id = target.release.owner_id
            who = StaticScope(target.agent.tenant_id, target.agent.id, owner_id, owner_id)
            agent = versions.as_of(target.agent, target.candidate)
            await self.readiness.require_dependencies(who, agent, (), needs_handlers=False)
            return passed("Its tools, skills and credentials are there.")
        check = await self._evaluation(target, "contract", target.candidate.version)
        if check.status is not EvaluationStatus.COMPLETED:
            return _unfinished(check)
        async with self.database.reading() as tx:
            (case,) = await schemas.all_cases(tx, check)
        assert case.result
        if case.passed or case.result.error_code == UNANSWERED:
            return passed("It answers in its protocol.", check.id)
        return failed(case.result.scores[0].detail or "", check.id)

    async def evaluation(self, target: StageInput) -> StageResult:
        if target.release.dataset_id is None:
            return skipped(_NO_DATASET)
        new = await self._evaluation(target, "candidate", target.candidate.version)
        if new.status is not EvaluationStatus.COMPLETED:
            return _unfinished(new)
        needed = target.release.pipeline.eval_threshold
        figures = f"{new.passed} of {new.total} cases passed ({new.pass_rate:.4g}%)"
        verdict = passed if new.pass_rate >= needed else failed
        return verdict(f"{figures}, and {needed:g}% are needed.", new.id)

    async def behavior_check(self, target: StageInput) -> StageResult:
        if target.release.dataset_id is None or not target.agent.spec.protocols:
            return skipped("No version is live." if target.release.dataset_id else _NO_DATASET)
        new = await self._evaluation(target, "candidate", target.candidate.version)
        old = await self._evaluation(target, "live", target.release.from_version, like=new)
        for each in (old, new):
            if each.status is not EvaluationStatus.COMPLETED:
                return _unfinished(each)
        async with self.database.reading() as tx:
            cases = await comparison.compare_cases(tx, old, new)
        news = [
            f"case {case.id} {what} {', '.join(names)}"
            for case in cases
            for what, names in (
                ("now calls", case.new_tools),
                ("is now denied", case.new_denials),
                ("now needs approval for", case.new_approvals),
            )
            if names
        ]
        if not news:
            return passed("No new tool, denial or approval.", old.id, new.id)
        more = f"; and {len(news) - _MAX_LISTED} more" if len(news) > _MAX_LISTED else ""
        return failed(
            f"Unlike the live version, {'; '.join(news[:_MAX_LISTED])}{more}.", old.id, new.id
        )

    async def _evaluation(
        self, target: StageInput, purpose: str, version: int, like: Evaluation | None = None
    ) -> Evaluation:
        """Returns the evaluation for this purpose, starting it the first time.

        If `like` is given, its cases and terms are reused.
        """
        release, id = target.release, str(uuid5(UUID(target.release.id), purpose))
        async with self.database.transaction() as tx:
            await tx.lock(UUID(id).int % 2**63)
            if begun := await tx.get(Evaluation, id):
                return begun
            dataset = await tx.get(Dataset, (release.tenant_id, release.dataset_id or ""))
            if like:
                own = select(CaseRun.case).filter_by(evaluation_id=like.id).order_by(CaseRun.number)
                terms, cases = like.terms, list(await tx.scalars(own))
            elif purpose == "contract":
                if dataset:
                    await tx.refresh(dataset, with_for_update={"read": True})
                first = dataset.spec.cases[0] if dataset else Case(input="Hello")
                copied = {name: getattr(first, name) for name in _COPIED_FOR_THE_CONTRACT}
                case = Case(id="contract", **copied)
                results = dataset.spec.tool_results if dataset else {}
                terms, cases = Terms(live_reads=False, tool_results=results), [case]
            elif dataset and dataset.created_at <= release.created_at:
                terms = terms_of(dataset, trusted=not release.needs_administrator)
                cases = await cases_to_run(tx, dataset, target.candidate.spec)
            else:
                raise Invalid(f"The dataset {release.dataset_id!r} has been deleted.")
            return self.evaluations.begin(
                tx,
                release.owner_id,
                target.agent,
                version,
                None if purpose == "contract" else release.dataset_id,
                terms,
                cases,
                id=id,
                release_id=release.id,
                is_baseline=like is not None,
            )


def _unfinished(evaluation: Evaluation) -> StageResult:
    if evaluation.status is EvaluationStatus.CANCELLED:
        return failed("Its evaluation was cancelled.", evaluation.id)
    return running(f"Version {evaluation.agent_version} is being evaluated.", evaluation.id)
