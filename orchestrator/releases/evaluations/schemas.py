"""The API views of evaluations and their cases."""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import select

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
    is_baseline: bool
    """A behaviour check's run of the live version. It is not that version's score."""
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
