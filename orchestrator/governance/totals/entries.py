"""Reads and writes the entries of totals.

Each entry holds its key's running sum, so a window's sum is the difference between two rows,
however many lie between them. Whoever writes a key's entries holds its lock.
"""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any

from sqlalchemy import bindparam, delete, exists, func, select, tuple_, update
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import aliased

from orchestrator.domain.clock import now
from orchestrator.governance.totals import shares
from orchestrator.governance.totals.shares import Subject
from orchestrator.governance.totals.tables import Entry, Total, TotalSpec
from orchestrator.infra.db.database import Database, Tx, lock_key

HISTORY = timedelta(days=7)
"""How long an entry is kept after it has left its window, for replays of past calls."""
_EARLIEST, _LATEST = datetime(1970, 1, 1, tzinfo=UTC), datetime(9999, 1, 1, tzinfo=UTC)
_PRUNED_AT_ONCE = 10_000
_PLAIN_SQL = {"synchronize_session": False}


def _order(entry: Any = Entry) -> tuple[Any, ...]:
    return entry.at, entry.call_id, entry.amount


def _newest_first(entry: Any = Entry) -> list[Any]:
    return [column.desc() for column in _order(entry)]


_IN_WINDOW = (
    Entry.key == bindparam("key"),
    Entry.at > bindparam("start"),
    Entry.at <= bindparam("end"),
)
_LAST = select(Entry.running).where(*_IN_WINDOW).order_by(*_newest_first()).limit(1)
_BEFORE_FIRST = select(Entry.running - Entry.amount).where(*_IN_WINDOW).order_by(*_order()).limit(1)
_OWN = (
    Entry.call_id == bindparam("call"),
    Entry.key == bindparam("key"),
    Entry.amount == bindparam("amount"),
)
_OWN_TIME = select(Entry.at).where(*_OWN)
_SUM = select(
    func.coalesce(_LAST.scalar_subquery() - _BEFORE_FIRST.scalar_subquery(), 0),
    _OWN_TIME.scalar_subquery(),
)
_NEWEST = (
    select(Entry.at, Entry.running)
    .where(Entry.key == bindparam("key"))
    .order_by(*_newest_first())
    .limit(1)
)


def tenant_lock(tenant_id: str) -> int:
    """Whoever may write an entry shares this lock, and a change to the totals holds it alone."""
    return lock_key("totals", tenant_id)


def window_start(spec: TotalSpec, at: datetime) -> datetime:
    return at - timedelta(seconds=spec.window_seconds) if spec.window_seconds else _EARLIEST


async def lock(tx: Tx, totals: Iterable[Total], subject: Subject) -> None:
    """Locks the call's keys in sorted order, so that two transactions cannot deadlock."""
    for key in sorted(key for total in totals for key in shares.shares_of(total, subject)):
        await tx.lock(int.from_bytes(key[:8], signed=True))


async def read(
    tx: Tx, total: Total, subject: Subject, *, as_of: datetime | None = None
) -> tuple[Decimal, bytes]:
    """Returns the total, with the call if it is covered, and its key. Raises Uncountable."""
    spec, keys = total.spec, shares.keys_of(total, subject)
    amount = shares.added_by(spec, subject)
    start, end = window_start(spec, as_of or now()), as_of or _LATEST
    values = {"start": start, "end": end, "call": subject.call_id, "amount": amount}
    found = []
    # A limit must hold for every agent in the chain. A precondition is about the calling agent.
    for key in keys if spec.is_limit else keys[-1:]:
        recorded, own_time = (await tx.execute(_SUM, values | {"key": key})).one()
        is_recorded = own_time is not None and start < own_time <= end
        found.append((recorded if is_recorded else recorded + amount, key))
    return max(found)


async def add(tx: Tx, total: Total, subject: Subject) -> None:
    """Counts the call once, however often it is attempted within the window."""
    for key, amount in shares.shares_of(total, subject).items():
        own = {"call": subject.call_id, "key": key, "amount": amount}
        if at := await tx.scalar(_OWN_TIME, own):
            if at > window_start(total.spec, now()):
                continue
            await _remove(tx, own)
        at, running = (await tx.execute(_NEWEST, {"key": key})).first() or (_EARLIEST, 0)
        # The entry must come last, even if another process's clock is ahead.
        at = max(now(), at + timedelta(microseconds=1))
        row = row_of(total, subject, key, amount, at) | {"running": running + amount}
        await tx.execute(insert(Entry), [row])


async def remove(tx: Tx, total: Total, subject: Subject) -> None:
    for key, amount in shares.shares_of(total, subject).items():
        await _remove(tx, {"call": subject.call_id, "key": key, "amount": amount})


async def _remove(tx: Tx, own: dict[str, Any]) -> None:
    removal = delete(Entry).where(*_OWN).returning(*_order())
    if gone := (await tx.execute(removal, own, execution_options=_PLAIN_SQL)).first():
        later = update(Entry).where(Entry.key == own["key"], tuple_(*_order()) > tuple(gone))
        lowered = later.values(running=Entry.running - own["amount"])
        await tx.execute(lowered, execution_options=_PLAIN_SQL)


def row_of(
    total: Total, subject: Subject, key: bytes, amount: Decimal, at: datetime
) -> dict[str, Any]:
    is_for_one_session = shares.is_for_one_session(total.spec, subject)
    return {
        "call_id": subject.call_id,
        "key": key,
        "amount": amount,
        "series": total.series,
        "tool": subject.tool,
        "at": at,
        "running": 0,
        "conversation": subject.conversation if is_for_one_session else None,
    }


async def has_any(tx: Tx, total: Total) -> bool:
    return bool(await tx.scalar(select(exists().where(Entry.series == total.series))))


async def insert_missing(tx: Tx, rows: Sequence[dict[str, Any]]) -> datetime | None:
    """Returns the time of the earliest row that was missing. `resum` must follow."""
    if not rows:
        return None
    missing = insert(Entry).on_conflict_do_nothing().returning(Entry.at)
    with_nulls = missing.execution_options(render_nulls=True)
    return min(await tx.scalars(with_nulls, rows), default=None)


async def delete_uncovered(tx: Tx, total: Total) -> datetime | None:
    """Deletes the entries of tools that left the total. Returns the earliest, for `resum`."""
    uncovered = delete(Entry).filter_by(series=total.series)
    gone = uncovered.where(Entry.tool.not_in(total.spec.tools)).returning(Entry.at).cte()
    earliest: datetime | None = await tx.scalar(select(func.min(gone.c.at)))
    return earliest


async def resum(tx: Tx, total: Total, since: datetime, until: datetime = _LATEST) -> None:
    """Works out the running sums again, for the entries between those times."""
    row, earlier = aliased(Entry), aliased(Entry)
    before = select(earlier.running).where(earlier.key == row.key, earlier.at < since)
    base = before.order_by(*_newest_first(earlier)).limit(1).scalar_subquery()
    added = func.sum(row.amount).over(partition_by=row.key, order_by=_order(row))
    sums = (
        select(row.call_id, row.key, row.amount, (func.coalesce(base, 0) + added).label("running"))
        .where(row.series == total.series, row.at.between(since, until))
        .subquery()
    )
    same = (Entry.call_id == sums.c.call_id, Entry.key == sums.c.key, Entry.amount == sums.c.amount)
    wrong = update(Entry).where(*same, Entry.running != sums.c.running)
    await tx.execute(wrong.values(running=sums.c.running), execution_options=_PLAIN_SQL)


async def delete_of_session(tx: Tx, conversation: int) -> None:
    """A later session may take the same id, and must not inherit what this one did."""
    statement = delete(Entry).filter_by(conversation=conversation)
    await tx.execute(statement, execution_options=_PLAIN_SQL)


async def prune(database: Database) -> None:
    """Deletes the entries that are too old to be read, and those whose total has gone."""
    async with database.reading() as tx:
        totals = list(await tx.scalars(select(Total)))
    for total in totals:
        if total.spec.window_seconds:
            await _prune_old(database, total)
    series = ""
    while series := await _delete_next_if_unused(database, series):
        pass


async def _prune_old(database: Database, total: Total) -> None:
    cutoff = window_start(total.spec, now() - HISTORY)
    old = (Entry.series == total.series, Entry.at < cutoff)
    oldest = select(Entry.at).where(*old).order_by(Entry.at).limit(_PRUNED_AT_ONCE).subquery()
    is_unchanged = exists().where(
        Total.tenant_id == total.tenant_id,
        Total.id == total.id,
        Total.updated_at == total.updated_at,
    )
    while True:
        async with database.transaction() as tx:
            await tx.share(tenant_lock(total.tenant_id))
            until = await tx.scalar(select(func.max(oldest.c.at)).where(is_unchanged))
            if until is None:
                return
            batch = delete(Entry).where(*old, Entry.at <= until)
            await tx.execute(batch, execution_options=_PLAIN_SQL)


async def _delete_next_if_unused(database: Database, after: str) -> str:
    async with database.transaction() as tx:
        series = await tx.scalar(select(func.min(Entry.series)).where(Entry.series > after))
        if series and not await tx.scalar(select(exists().where(Total.series == series))):
            await tx.execute(delete(Entry).filter_by(series=series), execution_options=_PLAIN_SQL)
    return series or ""
