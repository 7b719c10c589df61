"""Reads the runs, messages and calls from which a session's timeline is built."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple, TypeAlias

from sqlalchemy import (
    ARRAY,
    BigInteger,
    ScalarSelect,
    Select,
    Text,
    and_,
    any_,
    bindparam,
    exists,
    func,
    select,
    true,
    tuple_,
    union,
    union_all,
)
from sqlalchemy.orm import aliased

from orchestrator.domain.json import JsonObject
from orchestrator.domain.messages import Message
from orchestrator.domain.runs import Protocol
from orchestrator.engine.calls.tables import Call, CallerSessionRun
from orchestrator.engine.runs import history
from orchestrator.engine.runs.tables import Part, Run, TranscriptEntry, Turn
from orchestrator.engine.surfaces.tables import Choice, Surface
from orchestrator.infra.db.database import Tx
from orchestrator.infra.db.prepared import Query

Span: TypeAlias = tuple[str, int, int]
"""A run's id, its first segment to read, and the first to leave out."""


class RunRow(NamedTuple):
    id: str
    seq: int
    root_id: str
    protocol: Protocol
    segment: int
    has_ended: bool
    erased: bool


class MessageRow(NamedTuple):
    run_id: str
    segment: int
    part: int
    position: int
    seq: int
    message: Message


class CallRow(NamedTuple):
    run_id: str
    segment: int
    position: int
    declared_id: str
    tool: str
    arguments: JsonObject
    created_at: datetime
    declared_at: int
    was_lost: bool
    """A person confirmed that it ran, so its result is that person's note."""


def _of_run(run: Any) -> Any:
    """Matches a run's messages by the columns of `messages_in_order_idx`."""
    entry = TranscriptEntry
    return and_(
        entry.tenant_id == run.tenant_id,
        entry.session_id == run.session_id,
        entry.run_number == run.number,
    )


def _declared_at(run: Any, segment: Any) -> ScalarSelect[int]:
    """The position of a segment's calls: that of its last message, before any of its results."""
    entry = TranscriptEntry
    return (
        select(entry.seq)
        .where(_of_run(run), tuple_(entry.segment, entry.part) <= tuple_(segment, Part.MESSAGES))
        .order_by(*(column.desc() for column in history.ORDER))
        .limit(1)
        .correlate_except(entry)
        .scalar_subquery()
    )


def _trees_of(root: Any) -> Select[*tuple[Any, ...]]:
    """Selects a `RunRow` for each run under the roots, and then the bound call's position."""
    own = aliased(Run)
    children = select(Run.id).where(Run.root_run_id == root.id, Run.parent_run_id.is_not(None))
    tree = union_all(select(root.id).correlate(root), children.correlate(root)).lateral()
    position = select(_declared_at(own, bindparam("segment", type_=BigInteger)))
    return (
        select(
            Run.id,
            Run.seq,
            Run.root_run_id,
            Run.protocol,
            Turn.segment,
            Run.finished_at.is_not(None),
            Run.erased.is_not(None),
            position.select_from(own).where(own.id == bindparam("run")).scalar_subquery(),
        )
        .select_from(root)
        .join(tree, true())
        .join(Run, Run.id == tree.c.id)
        .join(Turn, Turn.run_id == Run.id)
    )


def _runs_query() -> Query:
    root = aliased(Run)
    return Query(
        _trees_of(root)
        .where(root.tenant_id == bindparam("tenant"), root.session_id == bindparam("session"))
        .where(root.number.between(bindparam("first"), bindparam("last")))
    )


def _caller_session_query() -> Query:
    root, members = aliased(Run), select(CallerSessionRun.run_id, CallerSessionRun.number)
    wanted = union(
        members.where(
            CallerSessionRun.session == bindparam("session"),
            CallerSessionRun.number > bindparam("after"),
        ),
        members.where(CallerSessionRun.run_id == any_(bindparam("open", type_=ARRAY(Text)))),
    ).subquery()
    trees = _trees_of(root).join(wanted, wanted.c.run_id == root.id)
    return Query(trees.add_columns(wanted.c.number))


_RUNS = _runs_query()
_CALLER_SESSION_RUNS = _caller_session_query()
_SPANS = (
    func.unnest(
        bindparam("runs", type_=ARRAY(Text)),
        bindparam("firsts", type_=ARRAY(BigInteger)),
        bindparam("ends", type_=ARRAY(BigInteger)),
    )
    .table_valued("run_id", "first", "stop")
    .render_derived()
)
_MESSAGES = Query(
    select(*(getattr(TranscriptEntry, name) for name in MessageRow._fields))
    .select_from(_SPANS)
    .join(Run, Run.id == _SPANS.c.run_id)
    .join(TranscriptEntry, _of_run(Run))
    .where(TranscriptEntry.segment >= _SPANS.c.first, TranscriptEntry.segment < _SPANS.c.stop)
)
_CALLS = Query(
    select(
        Call.run_id,
        Call.segment,
        Call.position,
        Call.declared_id,
        Call.tool_name,
        Call.arguments,
        Call.created_at,
        _declared_at(Run, Call.segment),
        exists().where(Surface.id == Call.surface_id, Surface.choice == Choice.SUCCEEDED),
    )
    .select_from(_SPANS)
    .join(Run, Run.id == _SPANS.c.run_id)
    .join(Call, Call.run_id == Run.id)
    .where(Call.segment >= _SPANS.c.first, Call.segment < _SPANS.c.stop)
)


async def runs(tx: Tx, root: Run, first: int, call: Call) -> tuple[list[RunRow], int]:
    """Returns the session's trees from `first` on, at least to `root`, and the call's position."""
    rows = await tx.rows(
        _RUNS,
        tenant=root.tenant_id,
        session=root.session_id,
        first=first,
        last=max(first, root.number),
        run=call.run_id,
        segment=call.segment,
    )
    return [RunRow(*row[:-1]) for row in rows], (rows and rows[0][-1]) or 0


async def caller_session_runs(
    tx: Tx, session: str, after: int, open_ids: list[str], call: Call
) -> tuple[list[RunRow], set[int], int]:
    """Returns the open trees and those after a number, their numbers, and the call's position."""
    rows = await tx.rows(
        _CALLER_SESSION_RUNS,
        session=session,
        after=after,
        open=open_ids,
        run=call.run_id,
        segment=call.segment,
    )
    position = (rows and rows[0][-2]) or 0
    return [RunRow(*row[:-2]) for row in rows], {row[-1] for row in rows}, position


async def messages(tx: Tx, spans: Sequence[Span]) -> list[MessageRow]:
    return [MessageRow(*row) for row in await tx.rows(_MESSAGES, **_columns_of(spans))]


async def calls(tx: Tx, spans: Sequence[Span]) -> list[CallRow]:
    return [CallRow(*row) for row in await tx.rows(_CALLS, **_columns_of(spans))]


def _columns_of(spans: Sequence[Span]) -> dict[str, list[Any]]:
    return dict(zip(("runs", "firsts", "ends"), map(list, zip(*spans, strict=True)), strict=True))
