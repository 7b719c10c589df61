"""Deletes push configurations with their task's content, or with their owner."""

from sqlalchemy import ColumnElement, and_, delete, or_, select

from orchestrator.domain.retention import Erased
from orchestrator.engine.runs.tables import Run
from orchestrator.infra.db.database import Tx
from orchestrator.operations.notifications.push.planner import IS_SENDING
from orchestrator.operations.notifications.push.tables import PushConfig


async def erase(tx: Tx, *runs: ColumnElement[bool], extent: Erased = Erased.ALL) -> None:
    """If the result is kept, so is a configuration whose receiver has yet to be told of it."""
    is_done = and_(PushConfig.ended_at.is_not(None), ~IS_SENDING)
    theirs = delete(PushConfig).where(
        PushConfig.run_id.in_(select(Run.id).where(*runs)), or_(is_done, extent is Erased.ALL)
    )
    await tx.execute(theirs.execution_options(synchronize_session=False))
