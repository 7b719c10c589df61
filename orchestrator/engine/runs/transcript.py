"""Stores and reads messages, in the order in which a model expects them.

A run can also read history from other sessions: its flow's, its phases' or a snapshot.
"""

from collections.abc import Sequence

from sqlalchemy import Select, and_, or_, select, tuple_

from orchestrator.domain.flows import HistoryRange
from orchestrator.domain.json import compact
from orchestrator.domain.messages import Message
from orchestrator.domain.runs import Failure
from orchestrator.engine.runs import history
from orchestrator.engine.runs.tables import Part, Run, Session, TranscriptEntry, Turn
from orchestrator.infra.db.database import Tx
from orchestrator.infra.db.paging import Page, Paging, cursor_at, position_of
from orchestrator.infra.db.tables import new_id


def add(tx: Tx, run: Run, segment: int, part: Part, message: Message, position: int = 0) -> None:
    tx.add(
        TranscriptEntry(
            run_id=run.id,
            id=message.id,
            tenant_id=run.tenant_id,
            session_id=run.session_id,
            run_number=run.number,
            segment=segment,
            part=part,
            position=position,
            message=message,
        )
    )


def failed_call(tool_call_id: str, failure: Failure) -> Message:
    return Message(
        id=new_id(),
        role="tool",
        tool_call_id=tool_call_id,
        content=compact({"error": failure.dump()}),
        error=f"{failure.code}: {failure.message}",
    )


async def of_session(tx: Tx, tenant_id: str, session_id: str) -> list[Message]:
    return [entry.message for entry in await tx.scalars(in_order(tenant_id, session_id))]


async def of_run(tx: Tx, run: Run, *, for_agent_only: bool = False) -> list[Message]:
    """Returns the run's messages, after those of the runs that it retries."""
    own = TranscriptEntry.run_number.between(run.first_number, run.number)
    query = meant_for_agent(run) if for_agent_only else in_order(run.tenant_id, run.session_id)
    return [entry.message for entry in await tx.scalars(query.where(own))]


async def for_agent(tx: Tx, run: Run) -> list[Message]:
    return await history.CACHE.read(tx, run.tenant_id, run.session_id)


def meant_for_agent(run: Run) -> Select[TranscriptEntry]:
    return in_order(run.tenant_id, run.session_id).where(history.IS_FOR_AGENT)


def newest_first(query: Select[TranscriptEntry]) -> Select[TranscriptEntry]:
    return query.order_by(None).order_by(*(column.desc() for column in history.ORDER))


async def page(tx: Tx, session: Session, paging: Paging) -> Page[Message]:
    skipped = position_of(paging.cursor) if paging.cursor else 0
    query = in_order(session.tenant_id, session.id).offset(skipped).limit(paging.limit + 1)
    messages = [entry.message for entry in await tx.scalars(query)]
    more = len(messages) > paging.limit
    return Page(messages[: paging.limit], cursor_at(skipped + paging.limit) if more else None)


def in_order(tenant_id: str, session_id: str) -> Select[TranscriptEntry]:
    query = select(TranscriptEntry).filter_by(tenant_id=tenant_id, session_id=session_id)
    return query.order_by(*history.ORDER)


# A run that was cancelled early can leave input that no guardrail has checked.
_IS_UNSCREENED = and_(
    TranscriptEntry.segment >= Turn.screened_before,
    or_(TranscriptEntry.segment == 0, TranscriptEntry.part == Part.ANSWERS),
)


async def excerpts_of(tx: Tx, session: Session) -> list[HistoryRange]:
    """Returns the session's history up to its last ended run.

    A live run is left out, because its calls may have no result yet.
    """
    runs = select(Run).filter_by(tenant_id=session.tenant_id, session_id=session.id)
    last = await tx.scalar(
        runs.join(Run.turn)
        .where(Run.finished_at.is_not(None), Turn.screened_before > 0)
        .order_by(Run.number.desc())
        .limit(1)
    )
    return (
        [HistoryRange(session_id=session.id, run=last.number, segment=last.turn.segment + 1)]
        if last
        else []
    )


async def with_earlier_history(
    tx: Tx, run: Run, own: Sequence[Message], size: int | None
) -> list[Message]:
    """Returns at most `size` messages from other sessions, followed by the run's own."""
    earlier: list[Message] = []
    if size is not None and run.takeover:
        size += run.takeover.turn_messages
    for excerpt in run.earlier or ():
        query = (
            in_order(run.tenant_id, excerpt.session_id)
            .join(Turn, Turn.run_id == TranscriptEntry.run_id)
            .where(TranscriptEntry.part != Part.NOTES, ~_IS_UNSCREENED)
            .where(
                TranscriptEntry.run_number >= excerpt.first_run,
                tuple_(TranscriptEntry.run_number, TranscriptEntry.segment)
                <= (excerpt.run, excerpt.segment),
            )
        )
        latest = await tx.scalars(newest_first(query).limit(None if size is None else size + 1))
        earlier = _join_histories(earlier, [entry.message for entry in latest][::-1])
    if size is not None and len(earlier) > size:
        earlier = earlier[len(earlier) - size :]
        while earlier and earlier[0].role != "user":
            del earlier[0]
    return _join_histories(earlier, own)


def _join_histories(first: Sequence[Message], second: Sequence[Message]) -> list[Message]:
    """Joins two histories without repeating the input that a step shares with its flow."""
    said = [(message.role, message.content) for message in (*first[-1:], *second[:1])]
    repeats = len(said) == 2 and said[0] == said[1]
    return [*(first[:-1] if repeats else first), *second]
