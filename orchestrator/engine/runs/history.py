"""History that a run reads and does not own: that of its flow, its phases or a snapshot."""

from collections.abc import Sequence

from sqlalchemy import and_, or_, select, tuple_

from orchestrator.domain.messages import Message
from orchestrator.domain.steps import Excerpt
from orchestrator.engine.runs import transcript
from orchestrator.engine.runs.tables import Part, Run, Session, TranscriptEntry, Turn
from orchestrator.infra.db.database import Tx

# A run that was cancelled early has left words that no guardrail has seen.
_IS_UNSCREENED = and_(
    TranscriptEntry.segment >= Turn.screened_before,
    or_(TranscriptEntry.segment == 0, TranscriptEntry.part == Part.ANSWERS),
)


async def as_it_stands(tx: Tx, session: Session) -> list[Excerpt]:
    """Without a run that is under way, whose calls may have no result yet."""
    runs = select(Run).filter_by(tenant_id=session.tenant_id, session_id=session.id)
    last = await tx.scalar(
        runs.join(Run.turn)
        .where(Run.finished_at.is_not(None), Turn.screened_before > 0)
        .order_by(Run.number.desc())
        .limit(1)
    )
    return (
        [Excerpt(session_id=session.id, run=last.number, segment=last.turn.segment + 1)]
        if last
        else []
    )


async def before(tx: Tx, run: Run, own: Sequence[Message], size: int | None) -> list[Message]:
    """The earlier messages, at most `size` of them, and then its own."""
    earlier: list[Message] = []
    for excerpt in run.earlier or ():
        query = (
            transcript.in_order(run.tenant_id, excerpt.session_id)
            .join(Turn, Turn.run_id == TranscriptEntry.run_id)
            .where(TranscriptEntry.part != Part.NOTES, ~_IS_UNSCREENED)
            .where(
                TranscriptEntry.run_number >= excerpt.first_run,
                tuple_(TranscriptEntry.run_number, TranscriptEntry.segment)
                <= (excerpt.run, excerpt.segment),
            )
        )
        latest = await tx.scalars(
            transcript.newest_first(query).limit(None if size is None else size + 1)
        )
        earlier = _joined(earlier, [entry.message for entry in latest][::-1])
    if size is not None and len(earlier) > size:
        earlier = earlier[len(earlier) - size :]
        while earlier and earlier[0].role != "user":
            del earlier[0]
    return _joined(earlier, own)


def _joined(first: Sequence[Message], second: Sequence[Message]) -> list[Message]:
    """A step that is given its flow's input hears it once."""
    said = [(message.role, message.content) for message in (*first[-1:], *second[:1])]
    repeats = len(said) == 2 and said[0] == said[1]
    return [*(first[:-1] if repeats else first), *second]
