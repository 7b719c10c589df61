"""A transaction that holds nothing while its logic runs, and commits in one guarded statement.

The statement writes only if every row and value that the logic was given is still current. It never
waits for a lock, since it would not see what committed meanwhile: a held lock fails the guard.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cache
from typing import Any, NoReturn, TypeVar

import asyncpg
from sqlalchemy import Select
from sqlalchemy.exc import NoResultFound

from orchestrator.infra.db import batched_writes
from orchestrator.infra.db.batched_writes import Condition, Write
from orchestrator.infra.db.connections import DirectPool
from orchestrator.infra.db.layouts import Layout, Stored, layout_of
from orchestrator.infra.db.memory import UNKNOWN, Memory, row_key
from orchestrator.infra.db.prepared import DIALECT, Query
from orchestrator.infra.db.tables import Table
from orchestrator.infra.db.transactions import Tx

R = TypeVar("R", bound=Table)

OBSERVERS: list[Callable[["OptimisticTx", Sequence[Write]], None]] = []
"""Called before each commit, as the ORM's `before_flush` listeners are."""

_SHARE_LOCK = "pg_try_advisory_xact_lock_shared($1)"


class NeedsLocks(BaseException):
    """The logic needs an ordinary transaction. Like a cancellation, no handler may swallow it."""


@dataclass(slots=True)
class _Loaded:
    row: Any
    layout: Layout
    stored: Stored
    given: dict[str, Any]
    """The row's attributes as the logic got them."""

    def changes(self) -> dict[str, Any]:
        held, given = self.row.__dict__, self.given
        return {
            name: value
            for name in self.layout.columns
            if (value := held.get(name, UNKNOWN)) is not (old := given.get(name, UNKNOWN))
            and not self.layout.table.c[name].type.compare_values(value, old)
        }


class OptimisticTx(Tx):
    is_optimistic = True

    def __init__(self, pool: DirectPool, memory: Memory, *, recalls: bool):
        super().__init__()
        self._pool, self._memory, self._recalls = pool, memory, recalls
        self._loaded: dict[int, _Loaded] = {}
        self._added: dict[int, Any] = {}
        self._answers: dict[Hashable, Any] = {}
        self._conditions: list[Condition] = []
        self._at_commit: list[Condition] = []
        self._lock_keys: set[int] = set()
        self._reads = 0
        self._has_recalled = False

    def _needs_locks(self) -> NoReturn:
        raise NeedsLocks

    # Every method that is not replaced below goes through one of these.
    sync_session = _proxied = property(_needs_locks)
    no_autoflush = nullcontext()

    def add(self, instance: object, _warn: bool = True) -> None:
        if id(instance) not in self._loaded:
            self._added[id(instance)] = instance

    def add_all(self, instances: Iterable[object]) -> None:
        for instance in instances:
            self.add(instance)

    async def guard(self, key: int) -> None:
        self._lock_keys.add(key)

    share = guard

    def require_at_commit(self, sql: str, *arguments: Any) -> None:
        self._at_commit.append(Condition(sql, list(arguments)))

    async def get(self, entity: Any, ident: Any, **options: Any) -> Any:
        if options:
            raise NeedsLocks
        values = ident if isinstance(ident, tuple) else (ident,)
        return await self.find(entity, **dict(zip(layout_of(entity).key, values, strict=True)))

    async def get_one(self, entity: Any, ident: Any, **options: Any) -> Any:
        if (row := await self.get(entity, ident, **options)) is None:
            raise NoResultFound("No row was found when one was required")
        return row

    async def find(self, model: type[R], **unique: Any) -> R | None:
        if (row := self.held(model, **unique)) is not None:
            return row
        layout, columns = layout_of(model), tuple(unique)
        key = row_key(layout, columns, unique)
        if key in self._answers:
            return None
        if (stored := self._recall(key)) is UNKNOWN:
            records = await self._read(layout.lookup(columns), unique)
            stored = layout.parse(iter(records[0])) if records else None
        self._answers[key] = stored
        if stored is None:
            absent = f"not exists ({_matching(layout, columns)})"
            self._conditions.append(Condition(absent, list(unique.values())))
            return None
        found: R = layout.build(stored)
        self._track(found, layout, stored)
        return found

    def held(self, model: type[R], **unique: Any) -> R | None:
        """Returns the row if the logic has already got or added it."""
        for row in (*(each.row for each in self._loaded.values()), *self._added.values()):
            if type(row) is model and unique.items() <= row.__dict__.items():
                return row
        return None

    async def rows(self, query: Query, **values: Any) -> Sequence[Sequence[Any]]:
        self._require_unaffected(query)
        return [query.decode(record) for record in await self._read(query, values)]

    async def assume(self, query: Query, **values: Any) -> Any:
        self._require_unaffected(query)
        key = query, *values.items()
        if key not in self._answers:
            guess = UNKNOWN if query.usually is None else query.usually
            if (value := self._recall(key, guess)) is UNKNOWN:
                records = await self._read(query, values)
                value = records[0][0] if records else None
            self._answers[key] = value
            self._conditions.append(Condition(_gives(query), [*query.arguments(values), value]))
        return query.decode([self._answers[key]])[0]

    def _recall(self, key: Hashable, guess: Any = UNKNOWN) -> Any:
        known = self._memory.get(key, guess) if self._recalls else UNKNOWN
        self._has_recalled |= known is not UNKNOWN
        return known

    async def _read(self, query: Query, values: dict[str, Any]) -> list[asyncpg.Record]:
        self._reads += 1
        return await self._pool.fetch(query.sql, query.arguments(values))

    def _track(self, row: Any, layout: Layout, stored: Stored) -> None:
        self._loaded[id(row)] = _Loaded(row, layout, stored, row.__dict__.copy())
        for name, joined in stored.joined.items():
            if joined:
                self._track(row.__dict__[name], layout.joined[name], joined)

    def _require_unaffected(self, query: Query) -> None:
        """PostgreSQL has not seen this step's writes, so it cannot answer a query about them."""
        if not isinstance(query.statement, Select):
            raise NeedsLocks
        tables = {table for table, _ in query.columns_read}
        if any(layout_of(type(row)).name in tables for row in self._new_rows()):
            raise NeedsLocks
        for each in self._loaded.values():
            name = each.layout.name
            if name in tables and any((name, it) in query.columns_read for it in each.changes()):
                raise NeedsLocks

    def _new_rows(self) -> list[Any]:
        """Returns the rows that were added, or assigned to a relationship."""
        for row in (*(each.row for each in self._loaded.values()), *self._added.values()):
            for name in layout_of(type(row)).joined:
                if (joined := row.__dict__.get(name)) is not None:
                    self.add(joined)
        return list(self._added.values())

    def _writes(self) -> list[Write]:
        writes = []
        for row in self._new_rows():
            layout = layout_of(type(row))
            writes.append(Write(row, layout, layout.values_to_insert(row), None))
        for each in self._loaded.values():
            if changes := each.changes():
                key = [each.stored.values[name] for name in each.layout.key]
                writes.append(Write(each.row, each.layout, each.layout.encode(changes), key))
        return writes

    async def try_commit(self) -> bool:
        """Returns False, having written nothing, if the logic must decide again."""
        writes = self._writes()
        if not writes and not self.topics:
            return await self.was_current()
        if len(writes) + len(self._loaded) > batched_writes.MAX_ROWS:
            raise NeedsLocks
        for observe in OBSERVERS:
            observe(self, writes)
        written = {id(write.row): write.values for write in writes}
        conditions = [Condition(_SHARE_LOCK, [key]) for key in self._lock_keys] + self._at_commit
        for each in self._loaded.values():
            locks = not each.layout.is_configuration or id(each.row) in written
            conditions.append(_is_unchanged(each, locks=locks))
        statement = batched_writes.statement(writes, self.topics, conditions + self._conditions)
        try:
            committed = await self._pool.fetch(*statement)
        except asyncpg.IntegrityConstraintViolationError:
            raise NeedsLocks from None
        if committed:
            self._remember(written, batched_writes.complete(writes, committed[0]))
        return bool(committed)

    async def was_current(self) -> bool:
        """Returns whether all that the logic was given held at one moment during the step."""
        if self._has_recalled or (self._reads > 1 and self._answers):
            conditions = [_is_unchanged(each, locks=False) for each in self._loaded.values()]
            statement = batched_writes.statement((), (), conditions + self._conditions)
            if not await self._pool.fetch(*statement):
                return False
        self._remember({}, 0)
        return True

    def forget(self) -> None:
        for key in self._answers:
            self._memory.forget(key)

    def _remember(self, written: dict[int, dict[str, Any]], version: int) -> None:
        def stored(row: Any, layout: Layout) -> Stored:
            before, values = self._loaded.get(id(row)), written.get(id(row), {})
            if before and not written:
                return before.stored
            kept = before.stored.values.copy() if before else {}
            if values:
                kept.update({name: values[name] for name in layout.loaded if name in values})
            joined = {
                name: (each := row.__dict__.get(name)) and stored(each, inner)
                for name, inner in layout.joined.items()
            }
            return Stored(before.stored.version if before and not values else version, kept, joined)

        for key, answer in self._answers.items():
            if not isinstance(answer, Stored):
                self._memory.put(key, answer)
        added = self._added.values() if written else ()
        for row in (*(each.row for each in self._loaded.values()), *added):
            if (layout := layout_of(type(row))).lookups:
                self._memory.put_row(layout, stored(row, layout))


def _is_unchanged(loaded: _Loaded, *, locks: bool) -> Condition:
    layout, stored = loaded.layout, loaded.stored
    key = [stored.values[name] for name in layout.key]
    return Condition(_has_version(layout, locks), [*key, stored.version])


@cache
def _has_version(layout: Layout, locks: bool) -> str:
    # Locking a row checks its latest version, even one that committed after the statement began.
    lock = " for no key update skip locked" if locks else ""
    return f"exists ({_matching(layout, (*layout.key, 'xmin'))}{lock})"


@cache
def _matching(layout: Layout, columns: tuple[str, ...]) -> str:
    matches = " and ".join(f'"{name}" = ${number}' for number, name in enumerate(columns, 1))
    return f"select from {layout.name} where {matches}"


@cache
def _gives(query: Query) -> str:
    value = f"${len(query.parameters) + 1}::{query.result_types[0].compile(DIALECT)}"
    return f"({query.sql}) is not distinct from {value}"
