"""Combines a transaction's writes and notifications, and any conditions, into one statement.

The ORM would send one statement for each table and another to notify, and round trips are most of a
turn's cost. The statement's parts run in any order, but rows of one table keep theirs.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from itertools import count, groupby
from typing import Any, NamedTuple

from sqlalchemy import inspect
from sqlalchemy.orm import Session

from orchestrator.infra.db.layouts import Layout, layout_of
from orchestrator.infra.db.tables import Table

CHANNEL = "orchestrator"
# Each combination of rows is prepared once, so larger ones are left to the ORM.
MAX_ROWS = 40

_PARAMETER = re.compile(r"\$(\d+)")


class Write(NamedTuple):
    row: Table
    layout: Layout
    values: dict[str, Any]
    """The encoded values of a new row, or of the columns that have changed."""
    key: Sequence[Any] | None
    """The primary key of the row to update. None for a new row."""


class Condition(NamedTuple):
    sql: str
    """A boolean expression, whose parameters count from `$1`."""
    arguments: Sequence[Any]


def statement(
    writes: Sequence[Write], topics: Collection[str], conditions: Sequence[Condition] = ()
) -> tuple[str, list[Any]]:
    """Returns SQL and arguments that do everything if the conditions hold, and else nothing.

    If they hold, it selects one record, for `complete`.
    """
    arguments = [argument for condition in conditions for argument in condition.arguments]
    shapes = []
    for write in _in_order(writes):
        shapes.append((write.layout, write.key is None, tuple(write.values)))
        arguments += write.values.values()
        arguments += write.key or ()
    if topics:
        arguments.append(list(topics))
    checks = tuple((condition.sql, len(condition.arguments)) for condition in conditions)
    return _sql(checks, tuple(shapes), bool(topics)), arguments


def complete(writes: Sequence[Write], record: Sequence[Any]) -> int:
    """Adds to new rows' values the numbers that PostgreSQL gave them. Returns the rows' version."""
    numbers = iter(record[1])
    for write in _in_order(writes):
        if write.key is None and write.layout.serial:
            write.values[write.layout.serial] = next(numbers)
    return int(record[0] or 0)


def _in_order(writes: Sequence[Write]) -> list[Write]:
    return sorted(writes, key=lambda write: (write.layout.name, write.key is None))


@lru_cache(maxsize=1000)
def _sql(
    checks: Sequence[tuple[str, int]],
    shapes: Sequence[tuple[Layout, bool, tuple[str, ...]]],
    notifies: bool,
) -> str:
    conditions, taken = [], 0
    for sql, size in checks:
        conditions.append(_renumbered(sql, taken))
        taken += size
    numbers = count(taken + 1)
    parts = [f"guard as materialized (select where {' and '.join(conditions) or 'true'})"]
    serials = ["'{}'::bigint[]"]
    for (layout, is_new, columns), alike in groupby(shapes):
        rows = len(list(alike))
        if is_new:
            name, sql = f"write_{len(parts)}", _insert(layout, columns, rows, numbers)
            if layout.serial:
                sql += f" returning {layout.serial}"
                serials.append(f"array(table {name})")
            parts.append(f"{name} as ({sql})")
            continue
        for _ in range(rows):
            parts.append(f"write_{len(parts)} as ({_update(layout, columns, numbers)})")
    results = ["pg_current_xact_id()::xid" if shapes else "null", " || ".join(serials)]
    if notifies:
        topics = f"unnest(${next(numbers)}::text[]) as topic"
        results.append(f"(select count(pg_notify('{CHANNEL}', topic)) from {topics})")
    return f"with {', '.join(parts)} select {', '.join(results)} from guard"


def _renumbered(sql: str, by: int) -> str:
    return _PARAMETER.sub(lambda found: f"${int(found[1]) + by}", sql)


def _insert(layout: Layout, columns: Sequence[str], rows: int, numbers: Iterator[int]) -> str:
    names = ", ".join(f'"{name}"' for name in columns)
    values = "), (".join(
        ", ".join(f"${next(numbers)}::{layout.types[name]}" for name in columns)
        for _ in range(rows)
    )
    source = f"select * from (values ({values})) as given where exists (select from guard)"
    return f"insert into {layout.name} ({names}) {source}"


def _update(layout: Layout, columns: Sequence[str], numbers: Iterator[int]) -> str:
    changes = ", ".join(f'"{name}" = ${next(numbers)}::{layout.types[name]}' for name in columns)
    key = " and ".join(f'"{name}" = ${next(numbers)}' for name in layout.key)
    return f"update {layout.name} set {changes} where {key} and exists (select from guard)"


def take_writes(session: Session) -> list[Write]:
    """Returns what the session would flush, and leaves it with nothing to flush."""
    if not _fits_one_statement(session):
        session.flush()
    elif session.new or session.dirty:
        with session.no_autoflush:
            session.dispatch.before_flush(session, None, None)
    writes = [write for row in (*session.new, *session.dirty) if (write := _write_of(row))]
    session.expunge_all()
    return writes


def _fits_one_statement(session: Session) -> bool:
    """One statement runs its parts in any order, but an insert may need an update to run first."""
    new, dirty = session.new, session.dirty
    both = {type(row) for row in new} & {type(row) for row in dirty}
    return not both and not session.deleted and len(new) + len(dirty) <= MAX_ROWS


def _write_of(row: Table) -> Write | None:
    state, layout = inspect(row), layout_of(type(row))
    if state.identity is None:
        return Write(row, layout, layout.values_to_insert(row), None)
    touched = (name for name in layout.columns if name in state.committed_state)
    changed = {
        name: state.dict[name] for name in touched if state.attrs[name].history.has_changes()
    }
    return Write(row, layout, layout.encode(changed), state.identity) if changed else None
