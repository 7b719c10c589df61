"""Erases expired sessions. A session's last run sets the expiry for the whole session."""

from collections.abc import Awaitable, Callable
from datetime import datetime, timedelta

from sqlalchemy import bindparam, delete, exists, select

from orchestrator.domain.clock import now
from orchestrator.domain.principals import SYSTEM
from orchestrator.domain.retention import Erased
from orchestrator.engine.calls.mcp_repeats import KEPT_UNDELIVERED
from orchestrator.engine.calls.tables import Call, CallerCall, McpCall
from orchestrator.engine.runs import erasure, queries
from orchestrator.engine.runs.tables import Run, RunRetention, Session
from orchestrator.governance.totals import entries
from orchestrator.infra.db.database import Database, Tx, lock_key
from orchestrator.infra.db.expressions import one_of
from orchestrator.infra.db.prepared import Query
from orchestrator.operations.retention import content

_BATCH = 100
_RECHECK_AFTER = timedelta(minutes=1)
_ANSWERED_WITHIN = timedelta(seconds=10)
"""By then a request to `/api/calls` that waited for the result has read it."""
_DUE = (
    select(Run.id, Run.conversation)
    .join(Run.expiry)
    .where(RunRetention.erase_at <= bindparam("now"))
)
_NEXT_DUE = Query(_DUE.order_by(RunRetention.erase_at).limit(_BATCH))

Forget = Callable[[Tx, str, str], Awaitable[None]]
"""Deletes an API entrance's own data about a session, given the tenant and session ids."""


class Expiry:
    def __init__(self, database: Database, forget: Forget):
        self._database = database
        self._forget = forget

    async def erase_due(self) -> None:
        backlog = True
        while backlog:
            found = await self._database.fetch(_NEXT_DUE, now=now())
            for run_id, conversation in found:
                async with self._database.transaction() as tx:
                    await tx.lock(conversation)
                    due = _DUE.with_only_columns(Run).where(Run.id == run_id)
                    if run := await tx.scalar(due, {"now": now()}):
                        await self._take_step(tx, run)
            backlog = len(found) == _BATCH

    async def _take_step(self, tx: Tx, run: Run) -> None:
        session = await tx.get_one(Session, (run.tenant_id, run.session_id))
        if run.number < session.runs or (run.parent_run_id and run.erased is Erased.ALL):
            erasure.schedule(run, None)
            return
        family = await content.runs_of(tx, run.tenant_id, run.session_id)
        if run.erased is Erased.ALL:
            await self._delete(tx, run, family)
            return
        ended = max(each.finished_at or now() for each in family)
        if await _is_needed(tx, run, family, ended):
            erasure.schedule(run, now() + _RECHECK_AFTER)
            return
        erasure.schedule(run, None)
        for seconds, extent in run.retention.steps() if run.retention else ():
            if (at := ended + timedelta(seconds=seconds)) > now():
                erasure.schedule(run, at)
                return
            await content.erase(tx, run, family, extent, SYSTEM)
            if extent is Erased.ALL:
                return

    async def _delete(self, tx: Tx, latest: Run, family: list[Run]) -> None:
        sessions = delete(Session).where(
            Session.tenant_id == latest.tenant_id,
            Session.id == one_of([run.session_id for run in family]),
        )
        await content.erase_artifacts(tx, family, SYSTEM)  # any that a late result left
        await erasure.delete_runs(tx, Run.id == one_of([run.id for run in family]))
        await tx.execute(sessions.execution_options(synchronize_session=False))
        await entries.delete_of_session(tx, lock_key(latest.tenant_id, latest.session_id))
        await self._forget(tx, latest.tenant_id, latest.session_id)


async def _is_needed(tx: Tx, run: Run, family: list[Run], ended: datetime) -> bool:
    """Returns whether a live run needs the content, or it is needed to detect a repeated call."""
    trees = {each.root_run_id for each in family}
    live = await queries.live(tx, run.conversation)
    if any(not trees.isdisjoint([each.root_run_id, *each.retried]) for each in live):
        return True
    if ended < now() - KEPT_UNDELIVERED:
        return False
    if ended > now() - _ANSWERED_WITHIN and await tx.get(CallerCall, run.id) is not None:
        return True
    in_doubt = exists().where(Call.run_id == one_of([each.id for each in family]), Call.maybe_ran)
    undelivered = exists().where(McpCall.run_id == run.id, ~McpCall.delivered)
    # A delegation's token expires with its run tree, so only an API key can repeat a call.
    return bool(await tx.scalar(select(in_doubt if run.lineage else in_doubt | undelivered)))
