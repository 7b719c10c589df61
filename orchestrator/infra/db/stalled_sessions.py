"""Terminates sessions whose client stalled in the middle of a statement, to free their locks.

PostgreSQL's `idle_in_transaction_session_timeout` covers only the time between statements. A
session that waits for the rest of a statement, or for its result to be read, keeps its locks until
TCP times out, which takes hours.
"""

import logging

from sqlalchemy import text

from orchestrator.infra.db.connections import STALLED_TRANSACTION_SECONDS
from orchestrator.infra.db.database import Database

logger = logging.getLogger(__name__)

_TERMINATE = text("""
    select pid, pg_terminate_backend(pid) from pg_stat_activity as session
    where (usename, datname) = (current_user, current_database())
      and application_name = current_setting('application_name')
      and state = 'active' and wait_event in ('ClientRead', 'ClientWrite')
      and state_change < now() - make_interval(secs => :seconds)
      and (backend_xid is not null or exists (
        select from pg_locks where pid = session.pid and locktype = 'advisory' and granted
      ))
""")


async def terminate(database: Database, after_seconds: float = STALLED_TRANSACTION_SECONDS) -> None:
    async with database.reading() as tx:
        for pid in await tx.scalars(_TERMINATE, {"seconds": after_seconds}):
            logger.warning("Ended PostgreSQL session %d, which held locks for a silent client", pid)
