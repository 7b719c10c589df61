"""Erases content from the rows of ended runs. `operations/retention` decides when."""

from datetime import datetime

from sqlalchemy import ColumnElement, delete, select, update

from orchestrator.domain.retention import Erased
from orchestrator.domain.runs import DryRun, Failure
from orchestrator.engine.runs.history import ERASED_TOPIC
from orchestrator.engine.runs.tables import IdempotencyKey, Run, RunRetention
from orchestrator.infra.db.database import Database, Tx
from orchestrator.infra.db.notifications import Notifications
from orchestrator.infra.workflows import generations

_REMEMBERED_SECONDS = 600


def schedule(run: Run, at: datetime | None) -> None:
    if at and not run.expiry:
        run.expiry = RunRetention(run_id=run.id)
    if run.expiry:
        run.expiry.erase_at = at


def erase_content(run: Run, extent: Erased) -> None:
    run.erased, run.input, run.turn.state, run.turn.open_own_calls = extent, "", None, {}
    run.input_excerpt = run.turn.page = None
    if run.client:
        run.client.tools = []
    if run.flow:
        run.flow.progress = None
    if run.release and run.release.rehearsal:
        run.release.rehearsal = DryRun()
    if extent is Erased.ALL:
        run.output = None
        run.error = run.error and Failure(code=run.error.code, message="The cause was erased.")


async def erase_request_digests(tx: Tx, *which: ColumnElement[bool]) -> None:
    """Erases request digests. The keys stay, so a repeated request still starts nothing."""
    keys = update(IdempotencyKey).where(IdempotencyKey.run_id.in_(select(Run.id).where(*which)))
    await tx.execute(keys.values(request_digest=None).execution_options(synchronize_session=False))


async def delete_idempotency_keys(tx: Tx, *which: ColumnElement[bool]) -> None:
    keys = delete(IdempotencyKey).where(IdempotencyKey.run_id.in_(select(Run.id).where(*which)))
    await tx.execute(keys.execution_options(synchronize_session=False))


async def delete_runs(tx: Tx, *which: ColumnElement[bool]) -> None:
    await generations.forget(tx, select(Run.id).where(*which))  # a client may use the id again
    await tx.execute(delete(Run).where(*which).execution_options(synchronize_session=False))


async def forget_erased_rows(database: Database, notifications: Notifications) -> None:
    """Drops the rows that this process remembers at each erasure, so that no copy stays."""
    with notifications.subscribe(ERASED_TOPIC) as erasures:
        while True:
            await erasures.wait(_REMEMBERED_SECONDS)  # for a step that was under way at the last
            database.forget_all()
