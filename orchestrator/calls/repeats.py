"""Telling a repeat of a call through `/mcp` from a new call."""

from datetime import timedelta

from sqlalchemy import func, or_, select, update

from orchestrator.calls.tables import OutsideCall
from orchestrator.db.database import Tx
from orchestrator.domain.clock import now
from orchestrator.domain.errors import Conflict
from orchestrator.runs.tables import Run

KEPT_UNDELIVERED = timedelta(hours=24)
ERASED = ""
"""In place of a request's digest, by which a guessable request could be found."""
_HANDOVER = timedelta(seconds=5)


async def first_of(tx: Tx, repeat: OutsideCall) -> OutsideCall | None:
    query = select(OutsideCall).filter_by(caller_id=repeat.caller_id)
    if repeat.idempotency_key:
        first = await tx.scalar(query.filter_by(idempotency_key=repeat.idempotency_key))
        if first and first.request_digest not in (ERASED, repeat.request_digest):
            raise Conflict(
                "That idempotency key was used with another tool or other arguments. "
                "Use a new key for a new call.",
                code="idempotency_conflict",
            )
        return first
    query = query.filter_by(request_digest=repeat.request_digest, delivered=False).join(Run)
    recent = or_(Run.finished_at.is_(None), Run.finished_at > now() - KEPT_UNDELIVERED)
    return await tx.scalar(query.where(recent).order_by(Run.seq).limit(1))


def is_being_handed_over(call: OutsideCall) -> bool:
    """Its caller may have the result already, and so mean a new call. That is about to be known."""
    return call.offered_at is not None and call.offered_at > now() - _HANDOVER


async def open_calls(tx: Tx, conversation: int, caller_id: str) -> int:
    live = (
        select(func.count()).select_from(Run).filter_by(conversation=conversation, finished_at=None)
    )
    return await tx.scalar(live.join(OutsideCall).filter_by(caller_id=caller_id)) or 0


async def offer(tx: Tx, run_id: str) -> None:
    """Before the result is sent. If the process dies now, it counts as undelivered."""
    await tx.execute(update(OutsideCall).filter_by(run_id=run_id).values(offered_at=now()))


async def end_offer(tx: Tx, run_id: str, *, delivered: bool) -> None:
    ended = {"offered_at": None, "delivered": delivered or OutsideCall.delivered}
    await tx.execute(update(OutsideCall).filter_by(run_id=run_id).values(ended))
