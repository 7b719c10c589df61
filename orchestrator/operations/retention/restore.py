"""Fails the unfinished runs on the first start after a restore, before anything is served.

A run that was unfinished in the backup may since have been approved, made a payment and ended.
Continuing it would risk doing that again.
"""

import logging

from sqlalchemy import select

from orchestrator.domain.clock import now
from orchestrator.engine.calls import ledger, transitions
from orchestrator.engine.runs import queries
from orchestrator.engine.runs.tables import Run
from orchestrator.engine.turns.finisher import RunFinisher, failure
from orchestrator.infra.db.database import Database, Tx, lock_key
from orchestrator.operations.retention.tables import Continuity

logger = logging.getLogger(__name__)

_LOCK = lock_key("restore")
_RESTORED = failure(
    "restored",
    "The database was restored from a backup in which this run had not ended. It may have gone "
    "on since: check what its tools did before you start it again.",
)


async def end_runs_if_restored(database: Database, finisher: RunFinisher) -> None:
    # Newest first, because ending a run would start the one that is queued behind it.
    newest = select(Run.id).filter_by(finished_at=None, parent_run_id=None).order_by(Run.seq.desc())
    while True:
        async with database.transaction() as tx:
            await tx.lock(_LOCK)
            if await tx.scalar(select(Continuity.since)):
                return
            if (run_id := await tx.scalar(newest.limit(1))) is None:
                tx.add(Continuity(since=now()))
                return
            await _end(tx, finisher, await queries.lock(tx, run_id))
        logger.warning("The run %s was unfinished in the restored backup, and has failed", run_id)


async def _end(tx: Tx, finisher: RunFinisher, root: Run) -> None:
    for run in await queries.live_tree(tx, root):
        for call in await ledger.unsettled(tx, run):
            if not call.read_only:
                transitions.mark_outcome_unknown(call)
    await finisher.abandon(tx, root, _RESTORED)
