"""Erases the content that datasets and evaluations copied from runs that are now erased."""

from collections.abc import Collection
from functools import partial

from sqlalchemy import Select, select

from orchestrator.domain.errors import Conflict
from orchestrator.domain.principals import Principal
from orchestrator.domain.retention import Erased
from orchestrator.engine.runs.tables import ReleaseRun, Run
from orchestrator.infra.audit.tables import AuditEvent
from orchestrator.infra.audit.trail import EventType
from orchestrator.infra.db.database import Database, Tx
from orchestrator.infra.db.expressions import one_of
from orchestrator.infra.resources.change import Change
from orchestrator.infra.resources.configuration import Configuration
from orchestrator.infra.resources.resource import in_tenant
from orchestrator.infra.resources.store import Store
from orchestrator.operations.retention import content
from orchestrator.releases.evaluations.cases import ERASED_INPUT, Case
from orchestrator.releases.evaluations.tables import CaseRun, Dataset, Evaluation, EvaluationStatus


async def erase_copies(database: Database, configuration: Configuration, actor: Principal) -> int:
    """Returns how many cases were removed from datasets. It is safe to repeat."""
    erase_cases, removed = partial(_erase_cases, configuration.stores["datasets"]), 0
    while True:
        removed += (await configuration.change(actor, erase_cases))[0]
        # Repeat, because a dataset can itself be made from an evaluation's runs.
        if not await _erase_replays(database, actor):
            return removed


def _erased_runs(tenant_id: str) -> Select[str | None]:
    """Reads the audit trail, because an erased run's own record is deleted after a week."""
    return select(AuditEvent.run_id).filter_by(tenant_id=tenant_id, type=EventType.RUN_ERASE)


async def _erase_cases(store: Store, change: Change) -> int:
    # The lock waits for any evaluation that is copying a dataset to commit.
    datasets = list(await change.tx.scalars(in_tenant(Dataset, change.tenant_id).with_for_update()))
    sources = [case.from_run for each in datasets for case in each.spec.cases if case.from_run]
    query = _erased_runs(change.tenant_id).where(AuditEvent.run_id == one_of(sources))
    erased = set(await change.tx.scalars(query))
    removed = sum([await _remove_from(store, change, each, erased) for each in datasets])
    await _blank_results(change.tx, change.tenant_id)
    return removed


async def _remove_from(
    store: Store, change: Change, dataset: Dataset, erased: Collection[str | None]
) -> int:
    kept = [case for case in dataset.spec.cases if case.from_run not in erased]
    removed = len(dataset.spec.cases) - len(kept)
    if not kept:
        await store.delete(change, dataset)
    elif removed:
        await store.replace(change, dataset, dataset.spec.model_copy(update={"cases": kept}))
    return removed


async def _blank_results(tx: Tx, tenant_id: str) -> None:
    """Keeps the verdicts, so that an evaluation's score still adds up."""
    copies = (
        select(CaseRun, Evaluation.status)
        .join(Evaluation)
        .where(Evaluation.tenant_id == tenant_id, CaseRun.from_run.in_(_erased_runs(tenant_id)))
    )
    for copy, status in (await tx.execute(copies)).all():
        if status is EvaluationStatus.RUNNING:
            raise _in_use(copy.evaluation_id)
        copy.case, copy.from_run = Case(id=copy.case.id, input=ERASED_INPUT), None
        if result := copy.result:
            scores = [score.model_copy(update={"detail": None}) for score in result.scores]
            copy.result = result.model_copy(update={"scores": scores})


async def _erase_replays(database: Database, actor: Principal) -> int:
    """Erases the runs that replayed an erased run. They have that run's id as `input_id`."""
    replays = (
        select(Run.id, Run.conversation, Run.session_id, ReleaseRun.reports_to)
        .join(Run.release)
        .where(
            Run.tenant_id == actor.tenant_id,
            Run.input_id.in_(_erased_runs(actor.tenant_id)),
            Run.erased.is_distinct_from(Erased.ALL),
        )
    )
    async with database.reading() as tx:
        found = (await tx.execute(replays)).all()
    for run_id, conversation, session_id, evaluation_id in found:
        async with database.transaction() as tx:
            await tx.lock(conversation)
            family = await content.runs_of(tx, actor.tenant_id, session_id)
            if not all(run.finished_at for run in family):
                raise _in_use(str(evaluation_id))
            await content.erase(tx, await tx.get_one(Run, run_id), family, Erased.ALL, actor.id)
    return len(found)


def _in_use(evaluation_id: str) -> Conflict:
    return Conflict(
        f"The evaluation {evaluation_id} is replaying a run that is to be erased. "
        "Cancel it or wait for it, and erase again.",
        code="runs_unfinished",
    )
