"""Decides whether a request to `/mcp` retries an earlier call or makes a new one."""

from datetime import datetime, timedelta
from enum import Enum, auto

from sqlalchemy import Boolean, and_, bindparam, exists, func, or_, select, update

from orchestrator.domain.clock import now
from orchestrator.domain.errors import Conflict
from orchestrator.engine.calls import mcp_requests
from orchestrator.engine.calls.tables import Call, McpCall, RequestState
from orchestrator.engine.runs.tables import Run
from orchestrator.infra.db.database import Database, Tx
from orchestrator.infra.db.prepared import Query

KEPT_UNDELIVERED = timedelta(hours=24)
KEPT_APPROVED_READ = timedelta(minutes=10)
ERASED = ""
"""Replaces the digest of an erased request, since a guessable request could be found by it."""
_HANDOVER = timedelta(seconds=5)
_HAS_UNDELIVERED = Query(
    select(exists().where(McpCall.request_digest == bindparam("digest"), ~McpCall.delivered)),
    usually=False,
)
BEGIN_DELIVERY = (
    update(McpCall)
    .where(McpCall.run_id == Run.id, Run.id == bindparam("run"), Run.finished_at.is_not(None))
    .values(offered_at=bindparam("now"))
    # If this is lost, or the process dies, the result counts as undelivered. So it need not wait.
    .returning(func.set_config("synchronous_commit", "off", True))
)
"""Marks the result of a run as being sent, if the run has ended."""
# A client discards the answer to a request that it has cancelled.
# The join also locks the request before the call, in the order that a cancellation does.
_REPORTED = select(func.count().label("wanted")).select_from(mcp_requests.REPORT.cte()).subquery()
_END_DELIVERY = Query(
    update(McpCall)
    .where(McpCall.run_id == bindparam("run"), _REPORTED.c.wanted >= 0)
    .values(
        offered_at=None,
        delivered=McpCall.delivered
        | (bindparam("answered", type_=Boolean) & (_REPORTED.c.wanted > 0)),
    )
)


class Repeat(Enum):
    """How to treat an identical request that has no idempotency key."""

    RETRY = auto()
    NEW_CALL = auto()
    AMBIGUOUS = auto()


def classify(
    *, read_only: bool, sent: bool, asked: bool, ended_ago: timedelta | None, written_since: bool
) -> Repeat:
    """Classifies a repeat from the facts of the first call, whose result was not delivered."""
    if not read_only:
        return Repeat.AMBIGUOUS if sent and written_since else Repeat.RETRY
    if sent and written_since:
        return Repeat.NEW_CALL
    # Running a read again after a person was asked about it would ask them again, endlessly.
    is_current = ended_ago is None or (asked and ended_ago < KEPT_APPROVED_READ)
    return Repeat.RETRY if is_current else Repeat.NEW_CALL


async def has_written_since(tx: Tx, first: McpCall, released_at: datetime) -> bool:
    """Returns whether the caller made another write after the first call.

    It ignores a write that had ended, or was still waiting for a person, when the first call became
    free to run.
    """
    may_yet_run = and_(Run.finished_at.is_(None), McpCall.made_at > released_at)
    ran_after = and_(Call.attempt > 0, func.coalesce(Call.settled_at, now()) > released_at)
    later = (
        select(McpCall.run_id)
        .filter_by(caller_id=first.caller_id, read_only=False)
        .join(Run, Run.id == McpCall.run_id)
        .outerjoin(Call, Call.run_id == Run.id)
        .where(McpCall.made_at > first.made_at, may_yet_run | ran_after)
    )
    return await tx.scalar(later.limit(1)) is not None


async def find_original(tx: Tx, repeat: McpCall) -> McpCall | None:
    """Finds the call that `repeat` repeats. If there is none, notes whether it is the first."""
    if key := repeat.idempotency_key:
        first = await tx.find(McpCall, caller_id=repeat.caller_id, idempotency_key=key)
        if first:
            require_same_request(first.request_digest, repeat.request_digest)
        return first
    if not await tx.assume(_HAS_UNDELIVERED, digest=repeat.request_digest):
        repeat.is_first = True
        return None
    query = select(McpCall).filter_by(caller_id=repeat.caller_id)
    query = query.filter_by(request_digest=repeat.request_digest, delivered=False).join(Run)
    recent = or_(Run.finished_at.is_(None), Run.finished_at > now() - KEPT_UNDELIVERED)
    return await tx.scalar(query.where(recent).order_by(Run.seq.desc()).limit(1))


def require_same_request(first_digest: str, repeat_digest: str) -> None:
    if first_digest not in (ERASED, repeat_digest):
        raise Conflict(
            "That idempotency key was used with another tool or other arguments. "
            "Use a new key for a new call.",
            code="idempotency_conflict",
        )


def is_being_delivered(call: McpCall) -> bool:
    """Whether the result is being sent right now.

    The caller may already have it and mean a new call, which will be known in a moment.
    """
    return call.offered_at is not None and call.offered_at > now() - _HANDOVER


async def end_delivery(
    database: Database, run_id: str, request_id: str, state: RequestState
) -> None:
    """Ends a request that was given the result, and records whether the client has it."""
    await database.fetch(
        _END_DELIVERY,
        run=run_id,
        request=request_id,
        new_state=state,
        now=now(),
        answered=state is RequestState.ANSWERED,
    )
