"""Deletes AG-UI threads and request records that are no longer needed."""

from datetime import timedelta

from sqlalchemy import delete, exists

from orchestrator.api.agui.tables import Exchange, Thread
from orchestrator.domain.clock import now
from orchestrator.engine.runs.tables import Session
from orchestrator.infra.db.database import Database, Tx

_RETENTION = timedelta(days=1)
# Older threads were checked by an earlier pass, and are deleted with their sessions.
_LOOKBACK = timedelta(days=30)


async def prune(database: Database) -> None:
    """Deletes old exchanges, and threads whose first request was refused."""
    old = now() - _RETENTION
    began = exists().where(Session.tenant_id == Thread.tenant_id, Session.id == Thread.session_id)
    async with database.transaction() as tx:
        await tx.execute(delete(Exchange).where(Exchange.created_at < old))
        await tx.execute(
            delete(Thread).where(Thread.created_at.between(old - _LOOKBACK, old), ~began)
        )


async def erase_session_threads(tx: Tx, tenant_id: str, session_id: str) -> None:
    await tx.execute(delete(Thread).filter_by(tenant_id=tenant_id, session_id=session_id))
