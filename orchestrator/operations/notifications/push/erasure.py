"""Deletes push configurations with their task's content, or with their owner."""

from sqlalchemy import ColumnElement, and_, delete, select, true

from orchestrator.domain.retention import Erased
from orchestrator.engine.runs.tables import Run
from orchestrator.infra.db.database import Tx
from orchestrator.operations.notifications.push.planner import IS_SENDING
from orchestrator.operations.notifications.push.tables import PushConfig


async def erase(tx: Tx, *runs: ColumnElement[bool], extent: Erased = Erased.ALL) -> None:
    """If the result is kept, so is a configuration whose receiver has yet to be told of it."""
    is_done = and_(PushConfig.ended_at.is_not(None), ~IS_SENDING)
    which = true() if extent is Erased.ALL else is_done
    theirs = delete(PushConfig).where(PushConfig.run_id.in_(select(Run.id).where(*runs)), which)
    await tx.execute(theirs.execution_options(synchronize_session=False))
