"""Advances an evaluation by scoring the runs that have ended and starting the next ones."""

import asyncio
from dataclasses import dataclass

from sqlalchemy import bindparam, select
from sqlalchemy.orm import undefer_group

from orchestrator.domain.errors import Forbidden, Problem, TooMany
from orchestrator.domain.messages import Message
from orchestrator.domain.principals import SYSTEM
from orchestrator.domain.runs import DryRun, RunStatus
from orchestrator.domain.temporal import ActivityResult, Wait
from orchestrator.domain.usage import cost
from orchestrator.engine.commands.control import RunControl
from orchestrator.engine.commands.start import EvaluationRunOptions, RunRequest, RunStarter
from orchestrator.engine.memory.metered_models import MeteredModels
from orchestrator.engine.runs import queries
from orchestrator.engine.runs.tables import Run
from orchestrator.governance.policy.snapshot import PolicyCache
from orchestrator.identity.tables import User
from orchestrator.identity.tokens import principal_of
from orchestrator.infra.clients.models import ModelFault, Models
from orchestrator.infra.db.database import Database, Tx
from orchestrator.infra.resources.resource import plain_name
from orchestrator.registry.agents.tables import AgentVersion
from orchestrator.registry.credentials.resolver import CredentialResolver
from orchestrator.registry.credentials.secrets import Secrets
from orchestrator.releases.evaluations import judge, scorers, validation
from orchestrator.releases.evaluations.evaluations import Evaluations, topic
from orchestrator.releases.evaluations.responder import CaseResponder
from orchestrator.releases.evaluations.tables import (
    CaseRun,
    Evaluation,
    EvaluationStatus,
    Result,
    Score,
)

MAX_CONCURRENT_CASES = 4
UNANSWERED = "unanswered"
_JUDGE_RETRY_SECONDS = (1, 4, 15)
# It covers every case that has begun: those that run, and as many that wait for their score.
_UNSCORED = (
    select(CaseRun, Run.id, Run.finished_at)
    .where(CaseRun.evaluation_id == bindparam("evaluation"), CaseRun.result.is_(None))
    .outerjoin(Run, Run.id == CaseRun.run_id)
    .order_by(CaseRun.number)
    .limit(2 * MAX_CONCURRENT_CASES)
)


@dataclass(frozen=True)
class EvaluationRunner:
    database: Database
    evaluations: Evaluations
    starter: RunStarter
    run_control: RunControl
    responder: CaseResponder
    policy_cache: PolicyCache
    models: Models
    credential_resolver: CredentialResolver

    async def advance(self, evaluation_id: str) -> ActivityResult:
        """Takes one step. Each run wakes the workflow when it ends or asks a question."""
        async with self.database.reading() as tx:
            evaluation = await tx.get(Evaluation, evaluation_id)
            due = (await tx.execute(_UNSCORED, {"evaluation": evaluation_id})).all()
        if evaluation is None or evaluation.status is not EvaluationStatus.RUNNING:
            for case_run, _, _ in due:
                await self._cancel(case_run.run_id)
            return ActivityResult()
        # An ended run frees its place at once, so the next case need not wait for a judge.
        others = [(case_run, bool(run_id)) for case_run, run_id, ended in due if not ended]
        waits = await asyncio.gather(
            *(self._advance_case(evaluation, *each) for each in others[:MAX_CONCURRENT_CASES]),
            *(self._score_case(evaluation, case_run) for case_run, _, ended in due if ended),
        )
        seconds = min((wait for wait in waits if wait is not None), default=None)
        return ActivityResult(wait=Wait(seconds=seconds))

    async def _advance_case(
        self, evaluation: Evaluation, case_run: CaseRun, has_begun: bool
    ) -> float | None:
        """Returns the seconds until the next check, or None if the run will wake the workflow."""
        if not has_begun:
            try:
                await self._start(evaluation, case_run)
                return None
            except TooMany as refusal:
                return refusal.retry_after
            except Problem as problem:
                await self._record(case_run, _failure(problem.code, problem.detail))
        elif obstacle := await self.responder.answer(case_run.run_id, case_run.case):
            await self._record(case_run, _failure(UNANSWERED, obstacle), cancelling=True)
        else:
            return None
        return 0

    async def _score_case(self, evaluation: Evaluation, case_run: CaseRun) -> float:
        async with self.database.reading() as tx:
            run = await tx.get(Run, case_run.run_id, options=[undefer_group("content")])
        if run:
            await self._record(case_run, await self._score(evaluation, case_run, run))
        return 0

    async def _start(self, evaluation: Evaluation, case_run: CaseRun) -> None:
        async with self.database.reading() as tx:
            owner = await tx.get(User, (evaluation.tenant_id, evaluation.owner_id))
        if owner is None:
            raise Forbidden(f"The user {evaluation.owner_id!r}, who began it, was deleted.")
        case, terms = case_run.case, evaluation.terms
        results = terms.tool_results | case.tool_results
        rehearsal = DryRun(
            tool_results=results | {plain_name(name): result for name, result in results.items()},
            approves=case.approve,
            live_reads=terms.live_reads,
        )
        body = {
            "id": case_run.run_id,
            "agentId": evaluation.agent_id,
            "input": case.dump()["input"],
        }
        request = RunRequest.model_validate(body | {"clientTools": terms.client_tools})
        evaluation_run = EvaluationRunOptions(evaluation.agent_version, rehearsal, evaluation.id)
        # The run may outlive its evaluation, so `message_id` links it to the run that it copies.
        await self.starter.start(
            principal_of(owner),
            request,
            case_run.run_id,
            message_id=case.from_run,
            evaluation_run=evaluation_run,
        )

    async def _score(self, evaluation: Evaluation, case_run: CaseRun, run: Run) -> Result:
        async with self.database.reading() as tx:
            observed = scorers.Observed(
                run.output or "",
                await scorers.conduct_of(tx, run),
                cost(run.usage_by_model),
                _seconds(run),
            )
            misnamed = await _misnamed_tool(tx, evaluation, case_run)
        if run.status is RunStatus.COMPLETED:
            scores = [Score(scorer="completed", passed=True)]
            scores += [Score(scorer="dataset", passed=False, detail=misnamed)] if misnamed else []
            scores += await asyncio.to_thread(
                list, scorers.scores(case_run.case, evaluation.terms, observed)
            )
            scores += await self._judged(evaluation, case_run, run)
        else:
            cause = f"{run.error.code}: {run.error.message}" if run.error else "It was cancelled."
            scores = [Score(scorer="completed", passed=False, detail=cause[:1000])]
        code = run.error.code if run.error else None
        return Result(
            scores=scores,
            conduct=observed.conduct,
            error_code=code,
            cost_usd=observed.cost_usd,
            seconds=observed.seconds,
        )

    async def _judged(self, evaluation: Evaluation, case_run: CaseRun, run: Run) -> list[Score]:
        if evaluation.terms.judge_model is None:
            return []
        async with self.database.reading() as tx:
            prices = (await self.policy_cache.current(tx, run.tenant_id)).prices
        use = MeteredModels(
            self.database, self.models, run.id, Secrets(self.credential_resolver, run), prices
        )
        said = Message(id=run.id, role="user", content=run.input).text
        pauses = iter(_JUDGE_RETRY_SECONDS)
        while True:
            try:
                score = await judge.score_reply(
                    use, case_run.case, evaluation.terms, said, run.output or ""
                )
                return [score] if score else []
            except ModelFault as fault:
                if not fault.may_pass or (pause := next(pauses, None)) is None:
                    return [Score(scorer="judge", passed=False, detail=fault.message)]
                await asyncio.sleep(min(max(pause, fault.retry_after), 60))

    async def _record(self, case_run: CaseRun, result: Result, *, cancelling: bool = False) -> None:
        async with self.database.transaction() as tx:
            evaluation = await tx.get(Evaluation, case_run.evaluation_id, with_for_update=True)
            stored = await tx.get(CaseRun, (case_run.evaluation_id, case_run.number))
            if not (evaluation and stored) or stored.result or evaluation.finished_at:
                return
            if cancelling:
                run = await queries.lock(tx, case_run.run_id)
                result = result.model_copy(update={"conduct": await scorers.conduct_of(tx, run)})
                await self.run_control.cancel_tree(tx, run, SYSTEM)
            stored.result = result
            evaluation.passed += result.passed
            evaluation.failed += not result.passed
            tx.notify(topic(evaluation.id))
            if evaluation.passed + evaluation.failed == evaluation.total:
                self.evaluations.end(tx, evaluation, EvaluationStatus.COMPLETED, SYSTEM)

    async def _cancel(self, run_id: str) -> None:
        async with self.database.transaction() as tx:
            if await tx.scalar(select(Run.id).filter_by(id=run_id, finished_at=None)):
                await self.run_control.cancel_tree(tx, await queries.lock(tx, run_id), SYSTEM)


async def _misnamed_tool(tx: Tx, evaluation: Evaluation, case_run: CaseRun) -> str | None:
    """Checks tool names again, since a manifest's tools may have been unknown at the start."""
    key = (evaluation.tenant_id, evaluation.agent_id, evaluation.agent_version)
    agent = (await tx.get_one(AgentVersion, key)).spec
    if agent.manifest is None:
        return None
    known, _ = await validation.known_tools(tx, evaluation.tenant_id, agent, evaluation.terms)
    return validation.unknown_tool(case_run.case, evaluation.terms, known)


def _failure(code: str, cause: str) -> Result:
    return Result(scores=[Score(scorer="completed", passed=False, detail=cause)], error_code=code)


def _seconds(run: Run) -> float:
    return (run.finished_at - run.created_at).total_seconds() if run.finished_at else 0
