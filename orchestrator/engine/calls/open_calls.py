"""Limits the open calls that a caller has made by itself, through `/mcp` or `/api/calls`.

Calls that wait for people have a limit of their own, so they never keep another call from running.
"""

from sqlalchemy import ColumnElement, bindparam, func, select

from orchestrator.domain.errors import TooMany
from orchestrator.domain.runs import Protocol, RunStatus
from orchestrator.engine.runs.tables import Run
from orchestrator.infra.db.database import Tx
from orchestrator.infra.db.prepared import Query

MAX_WORKING = 64
"""Calls that the orchestrator is executing. One that runs in the caller takes nothing of ours."""
MAX_WAITING = 1000


def _has_at_least(*conditions: ColumnElement[bool]) -> Query:
    return Query(
        select(func.count() >= bindparam("count"))
        .select_from(Run)
        .filter_by(conversation=bindparam("conversation"), finished_at=None, protocol=Protocol.CALL)
        .where(func.coalesce(Run.parent_run_id, "") == bindparam("parent"), *conditions),
        usually=False,
    )


_WORKING = _has_at_least(Run.status != RunStatus.AWAITING_INPUT, ~Run.runs_in_caller)
_WAITING = _has_at_least(Run.status == RunStatus.AWAITING_INPUT)


async def require_room(tx: Tx, conversation: int, parent_run_id: str | None) -> None:
    whose = {"conversation": conversation, "parent": parent_run_id or ""}
    if not await tx.assume(_WORKING, **whose, count=MAX_WORKING // 2):
        return
    await tx.lock(conversation)  # Near the limit, starts take turns so as to count exactly.
    if await tx.assume(_WORKING, **whose, count=MAX_WORKING):
        raise TooMany(
            f"{MAX_WORKING} of your calls are running. Wait for some, or cancel their runs.",
            code="rate_limited",
        )


async def has_too_many_waiting(tx: Tx, run: Run) -> bool:
    if run.protocol is not Protocol.CALL:
        return False
    whose = {"conversation": run.conversation, "parent": run.parent_run_id or ""}
    return bool(await tx.assume(_WAITING, **whose, count=MAX_WAITING))
