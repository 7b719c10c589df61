"""Combines a transaction's final writes and notifications into one statement.

The ORM would send one statement for each table and another to notify, and round trips are most of a
turn's cost.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import count, groupby
from typing import Any

from sqlalchemy import (
    ARRAY,
    BindParameter,
    Column,
    Executable,
    Table,
    Text,
    bindparam,
    func,
    insert,
    inspect,
    select,
    text,
    update,
)
from sqlalchemy.dialects.postgresql.base import PGDialect
from sqlalchemy.engine import BindTyping
from sqlalchemy.orm import InstanceState, Session

CHANNEL = "orchestrator"
# Each combination of rows is compiled once, so larger ones are left to the ORM.
_MAX_ROWS = 24
_NAMED = PGDialect(paramstyle="named")  # type: ignore[no-untyped-call]
_NAMED.bind_typing = BindTyping.NONE  # The driver's dialect adds the casts.


@dataclass(frozen=True)
class _Write:
    table: Table
    is_new: bool
    columns: tuple[str, ...]


def build_statement(
    session: Session, topics: Iterable[str]
) -> tuple[Executable, dict[str, Any]] | None:
    """Returns the statement and its parameters, and leaves the session with nothing to flush."""
    if not _fits_one_statement(session):
        session.flush()
    elif session.new or session.dirty:
        with session.no_autoflush:
            session.dispatch.before_flush(session, None, None)
    rows = [inspect(row, raiseerr=True) for row in (*session.new, *session.dirty)]
    # Rows of one table keep their order, which their `seq` records.
    rows.sort(key=lambda row: row.mapper.local_table.description)
    changes = [change for row in rows if (change := _change_of(row))]
    session.expunge_all()
    if not changes and not topics:
        return None
    values = (value for _, values in changes for value in values)
    numbered = {f"v{number}": value for number, value in enumerate(values)}
    return _statement(tuple(write for write, _ in changes)), numbered | {"topics": list(topics)}


def _fits_one_statement(session: Session) -> bool:
    """One statement runs its parts in any order, but an insert may need an update to run first."""
    new, dirty = session.new, session.dirty
    both = {type(row) for row in new} & {type(row) for row in dirty}
    return not both and not session.deleted and len(new) + len(dirty) <= _MAX_ROWS


def _change_of(row: InstanceState[Any]) -> tuple[_Write, list[Any]] | None:
    table, held = row.mapper.local_table, row.dict
    assert isinstance(table, Table)
    if row.identity is None:
        for column in table.columns:
            if held.get(column.key) is None and column.identity is None:
                held[column.key] = _default_of(column)
        columns = tuple(column.key for column in table.columns if column.key in held)
        return _Write(table, True, columns), [held[name] for name in columns]
    touched = sorted(name for name in row.committed_state if name in table.c)
    if not (columns := tuple(name for name in touched if row.attrs[name].history.has_changes())):
        return None
    return _Write(table, False, columns), [*(held[name] for name in columns), *row.identity]


def _default_of(column: Column[Any]) -> Any:
    default = getattr(column.default, "arg", None)
    return default(None) if callable(default) else default


@lru_cache(maxsize=400)
def _statement(writes: Sequence[_Write]) -> Executable:
    numbers = count()

    def slot(column: Column[Any]) -> BindParameter[Any]:
        return bindparam(f"v{next(numbers)}", type_=column.type)

    def slots(write: _Write) -> dict[str, BindParameter[Any]]:
        return {name: slot(write.table.c[name]) for name in write.columns}

    parts = []
    for write, alike in groupby(writes):
        if write.is_new:
            parts.append(insert(write.table).values([slots(write) for _ in alike]).cte())
            continue
        for _ in alike:
            changed = update(write.table).values(slots(write))
            parts.append(changed.where(*(c == slot(c) for c in write.table.primary_key)).cte())
    topic = func.unnest(bindparam("topics", type_=ARRAY(Text))).column_valued("topic")
    whole = select(func.pg_notify(CHANNEL, topic)).add_cte(*parts).compile(dialect=_NAMED)
    # Cache it as text, because SQLAlchemy recompiles a multi-row insert every time.
    typed = (bindparam(name, it.value, it.type) for it, name in whole.bind_names.items())
    return text(str(whole)).bindparams(*typed)
