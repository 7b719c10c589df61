"""The API views of evaluations, and the comparison of two evaluations."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from sqlalchemy import select

from orchestrator.domain.errors import Conflict
from orchestrator.domain.json import Json
from orchestrator.domain.model import Model
from orchestrator.engine.runs.tables import Run
from orchestrator.infra.db.database import Tx
from orchestrator.releases.evaluations.tables import CaseRun, Evaluation, EvaluationStatus, Result


class EvaluationView(Model):
    id: str
    agent_id: str
    agent_version: int
    dataset_id: str | None
    release_id: str | None
    owner_id: str
    status: EvaluationStatus
    live_reads: bool
    total: int
    passed: int
    failed: int
    pass_rate: float
    """In percent, of all its cases."""
    created_at: datetime
    finished_at: datetime | None


class CaseView(Model):
    id: str
    input: Json
    run_id: str
    output: str | None
    """Null once its run has been erased."""
    passed: bool | None
    """Null until it has been scored."""
    result: Result | None


class CaseChange(Model):
    id: str
    change: Literal["better", "worse", "same", "added", "removed"]
    before: CaseView | None
    after: CaseView | None
    new_tools: list[str] = []
    new_denials: list[str] = []
    new_approvals: list[str] = []


class Comparison(Model):
    before: EvaluationView
    after: EvaluationView
    cases: list[CaseChange]
    """The worse ones first."""


def view_of(evaluation: Evaluation) -> EvaluationView:
    names = EvaluationView.model_fields.keys() - {"live_reads"}
    fields = {name: getattr(evaluation, name) for name in names}
    return EvaluationView(**fields, live_reads=evaluation.terms.live_reads)


async def case_views(tx: Tx, rows: Sequence[CaseRun]) -> list[CaseView]:
    found = select(Run.id, Run.output).where(Run.id.in_([row.run_id for row in rows]))
    outputs = {row.id: row.output for row in await tx.execute(found)}
    return [
        CaseView(
            id=row.case.id or str(row.number),
            input=row.case.dump()["input"],
            run_id=row.run_id,
            output=outputs.get(row.run_id),
            passed=row.result and row.result.passed,
            result=row.result,
        )
        for row in rows
    ]


async def all_cases(tx: Tx, evaluation: Evaluation) -> list[CaseView]:
    query = select(CaseRun).filter_by(evaluation_id=evaluation.id).order_by(CaseRun.number)
    return await case_views(tx, list(await tx.scalars(query)))


async def compare(tx: Tx, before: Evaluation, after: Evaluation) -> Comparison:
    """Compares two evaluations, matching their cases by id."""
    if any(each.status is not EvaluationStatus.COMPLETED for each in (before, after)):
        raise Conflict("Only completed evaluations can be compared.", code="evaluation_incomplete")
    earlier = {case.id: case for case in await all_cases(tx, before)}
    later = {case.id: case for case in await all_cases(tx, after)}
    changes = [_change(id, earlier.get(id), later.get(id)) for id in later | earlier]
    order = ("worse", "better", "added", "removed", "same")
    changes.sort(key=lambda each: order.index(each.change))
    return Comparison(before=view_of(before), after=view_of(after), cases=changes)


def _change(id: str, before: CaseView | None, after: CaseView | None) -> CaseChange:
    if not (before and before.result and after and after.result):
        return CaseChange(id=id, change="added" if after else "removed", before=before, after=after)
    was, now = before.result.conduct, after.result.conduct
    return CaseChange(
        id=id,
        change="same" if before.passed == after.passed else "better" if after.passed else "worse",
        before=before,
        after=after,
        new_tools=[name for name in now.called if name not in was.called],
        new_denials=[name for name in now.denied if name not in was.denied],
        new_approvals=[name for name in now.needed_approval if name not in was.needed_approval],
    )
