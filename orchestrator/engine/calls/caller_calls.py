"""Finds the calls that were made through `/api/calls`, and numbers the runs of their sessions."""

from sqlalchemy import bindparam, exists, func, select, update

from orchestrator.domain.json import JsonObject, digest
from orchestrator.engine.calls.tables import Call, CallerCall, CallerSessionRun
from orchestrator.engine.runs.tables import Run
from orchestrator.engine.runs.transitions import join_caller_session
from orchestrator.infra.db.database import Tx
from orchestrator.infra.db.prepared import Query

_OPEN_HOOK_CALLS = (
    select(CallerCall.run_id)
    .where(CallerCall.open_digest == bindparam("digest"))
    .join(Run, Run.id == CallerCall.run_id)
    .outerjoin(Call, Call.run_id == Run.id)
    .where(Run.finished_at.is_(None))
)
_NOT_GIVEN = Query(
    _OPEN_HOOK_CALLS.where(func.coalesce(Call.attempt, 0) == 0, Run.cancelled_by.is_(None))
    .order_by(Run.seq)
    .limit(1)
)
_UNREPORTED = Query(
    _OPEN_HOOK_CALLS.where(CallerCall.report_by.is_not(None))
    .order_by(CallerCall.report_by.desc())
    .limit(1)
)
_LAST_NUMBER = Query(
    select(func.max(CallerSessionRun.number)).where(
        CallerSessionRun.session == bindparam("session")
    )
)
_HAS_LATER_MESSAGE = Query(
    select(
        exists().where(
            CallerSessionRun.session == bindparam("session"),
            CallerSessionRun.number > bindparam("number"),
            CallerSessionRun.message_digest.is_not(None),
        )
    ),
    usually=False,
)


def call_digest(place_digest: str, arguments: JsonObject) -> str:
    return digest([place_digest, arguments])


async def find_not_given(tx: Tx, call_digest: str) -> CallerCall | None:
    """Finds the oldest hook call with this digest that nobody has been told to run."""
    return await _first(tx, _NOT_GIVEN, call_digest)


async def find_unreported(tx: Tx, call_digest: str) -> CallerCall | None:
    """Finds the newest unreported hook call with this digest.

    An older one was probably declined by its user.
    """
    return await _first(tx, _UNREPORTED, call_digest)


async def _first(tx: Tx, query: Query, call_digest: str) -> CallerCall | None:
    found = await tx.rows(query, digest=call_digest)
    return await tx.get(CallerCall, found[0][0]) if found else None


async def has_later_message(tx: Tx, message: CallerSessionRun) -> bool:
    return bool(await tx.assume(_HAS_LATER_MESSAGE, session=message.session, number=message.number))


async def release_digest(tx: Tx, message: CallerSessionRun) -> None:
    """Takes a statement of its own, so that the same transaction can store the digest again."""
    await tx.execute(
        update(CallerSessionRun).filter_by(run_id=message.run_id).values(message_digest=None)
    )


async def add_to_session(tx: Tx, run: Run, session: str, message_digest: str | None = None) -> None:
    """The unique index makes a session's numbers commit in order, so a reader misses none."""
    ((last,),) = await tx.rows(_LAST_NUMBER, session=session)
    join_caller_session(run)
    tx.add(
        CallerSessionRun(
            run_id=run.id, session=session, number=(last or 0) + 1, message_digest=message_digest
        )
    )
