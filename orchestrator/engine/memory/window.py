"""Selects the history that an agent is sent: the current run, and the latest earlier messages.

The window is cut between segments, so it never separates a tool call from its result.
"""

from collections.abc import Sequence

from sqlalchemy import Select

from orchestrator.domain.messages import Message
from orchestrator.domain.segments import TranscriptPosition
from orchestrator.engine.runs import transcript
from orchestrator.engine.runs.tables import Run, TranscriptEntry
from orchestrator.infra.db.database import Tx


async def read(
    tx: Tx, run: Run, size: int | None
) -> tuple[list[Message], TranscriptPosition | None]:
    """Returns the messages and, if older ones were left out, the position of the cut."""
    if size is None:
        return await transcript.for_agent(tx, run), None
    meant = transcript.meant_for_agent(run)
    current = list(await tx.scalars(meant.filter_by(run_number=run.number)))
    before = transcript.newest_first(meant).where(TranscriptEntry.run_number < run.number)
    latest = list(await tx.scalars(before.limit(size + 1)))
    if len(latest) <= size:
        return _messages([*reversed(latest), *current]), None
    kept, opening = _whole_segments(latest, size), []
    if kept and kept[0].segment:
        # Models expect a user message first, so that run's input takes one of the slots.
        kept = _whole_segments(latest, size - 1)
        opening = await _input_before(tx, meant, kept[0]) if kept and kept[0].segment else []
    cut = _place(kept[0]) if kept else TranscriptPosition(run.number, 0)
    return _messages([*opening, *kept, *current]), cut


def _whole_segments(latest: Sequence[TranscriptEntry], count: int) -> list[TranscriptEntry]:
    broken = _place(latest[count])
    return [entry for entry in reversed(latest[:count]) if _place(entry) != broken]


async def _input_before(
    tx: Tx, meant: Select[TranscriptEntry], entry: TranscriptEntry
) -> list[TranscriptEntry]:
    return list(await tx.scalars(meant.filter_by(run_number=entry.run_number, segment=0).limit(1)))


def _place(entry: TranscriptEntry) -> TranscriptPosition:
    return TranscriptPosition(entry.run_number, entry.segment)


def _messages(entries: Sequence[TranscriptEntry]) -> list[Message]:
    return [entry.message for entry in entries]
