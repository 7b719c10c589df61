"""Selects the history that an agent is sent: the current run, and the latest earlier messages.

The window is cut between segments, so it never separates a tool call from its result.
"""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import bindparam, select

from orchestrator.domain.messages import Message
from orchestrator.domain.segments import TranscriptPosition
from orchestrator.engine.runs import history, transcript
from orchestrator.engine.runs.tables import Run, TranscriptEntry
from orchestrator.infra.db.database import Tx
from orchestrator.infra.db.prepared import Query

_MEANT = (
    select(TranscriptEntry.run_number, TranscriptEntry.segment, TranscriptEntry.message)
    .filter_by(tenant_id=bindparam("tenant"), session_id=bindparam("session"))
    .where(history.IS_FOR_AGENT)
)
_SINCE = Query(
    _MEANT.where(TranscriptEntry.run_number >= bindparam("run")).order_by(*history.ORDER)
)
# A retry's input stands in the run that it continues.
_INPUT = Query(
    _MEANT.where(TranscriptEntry.run_number <= bindparam("run"), TranscriptEntry.segment == 0)
    .order_by(TranscriptEntry.run_number.desc(), *history.ORDER[1:])
    .limit(1)
)
_LATEST_BEFORE = Query(
    _MEANT.where(TranscriptEntry.run_number < bindparam("run"))
    .order_by(*(column.desc() for column in history.ORDER))
    .limit(bindparam("count"))
)


class _Entry(NamedTuple):
    place: TranscriptPosition
    message: Message


async def read(
    tx: Tx, run: Run, size: int | None
) -> tuple[list[Message], TranscriptPosition | None]:
    """Returns the messages and, if older ones were left out, the position of the cut."""
    if size is None:
        return await transcript.for_agent(tx, run), None

    async def entries(query: Query, run_number: int, **more: int) -> list[_Entry]:
        rows = await tx.rows(
            query, tenant=run.tenant_id, session=run.session_id, run=run_number, **more
        )
        return [_Entry(TranscriptPosition(number, segment), it) for number, segment, it in rows]

    current = await entries(_SINCE, run.first_number)
    latest = await entries(_LATEST_BEFORE, run.first_number, count=size + 1)
    if len(latest) <= size:
        return _messages([*reversed(latest), *current]), None
    kept, opening = _whole_segments(latest, size), []
    if kept and kept[0].place.segment:
        # Models expect a user message first, so that run's input takes one of the slots.
        kept = _whole_segments(latest, size - 1)
        if kept and kept[0].place.segment:
            opening = await entries(_INPUT, kept[0].place.run)
    cut = kept[0].place if kept else TranscriptPosition(run.first_number, 0)
    return _messages([*opening, *kept, *current]), cut


def _whole_segments(latest: Sequence[_Entry], count: int) -> list[_Entry]:
    broken = latest[count].place
    return [entry for entry in reversed(latest[:count]) if entry.place != broken]


def _messages(entries: Sequence[_Entry]) -> list[Message]:
    return [entry.message for entry in entries]
