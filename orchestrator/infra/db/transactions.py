"""What the logic in a transaction may call."""

import hashlib
from collections.abc import Awaitable, Callable, Sequence
from contextlib import ExitStack
from typing import Any, TypeVar

from sqlalchemy import select, text
from sqlalchemy.ext.asyncio import AsyncSession

from orchestrator.domain.json import canonical
from orchestrator.infra.db.errors import is_outage
from orchestrator.infra.db.prepared import Query
from orchestrator.infra.db.tables import Table

R = TypeVar("R", bound=Table)

_LOCK = text("select pg_advisory_xact_lock(:key)")
_SHARE = text("select pg_advisory_xact_lock_shared(:key)")


def lock_key(*names: str) -> int:
    """Returns the advisory lock key for these names."""
    return int.from_bytes(hashlib.sha256(canonical(names)).digest()[:8], signed=True)


class Tx(AsyncSession):
    is_optimistic = False

    def __init__(self, **options: Any):
        if not self.is_optimistic:
            super().__init__(**options)
        self.topics: set[str] = set()
        self.progress_topics: set[str] = set()
        self.before_commit: list[Callable[[], Awaitable[None]]] = []
        self.after_commit: list[Callable[[], None]] = []
        self.after_end = ExitStack()  # Runs on commit and on rollback.

    def notify(self, topic: str) -> None:
        """Wakes the topic's subscribers, in every process, if this commits."""
        self.topics.add(topic)

    def notify_progress(self, topic: str) -> None:
        """Like `notify`, but other processes may hear a moment later, or after a crash not at all.

        Use it only where a `notify` must follow. PostgreSQL commits transactions that notify one
        at a time, so this one does only if it has other topics.
        """
        self.progress_topics.add(topic)

    async def lock(self, key: int) -> None:
        await self.execute(_LOCK, {"key": key})

    async def share(self, key: int) -> None:
        """Keeps out whoever would `lock` the key, but not others who share it."""
        await self.execute(_SHARE, {"key": key})

    def require_at_commit(self, sql: str, *arguments: Any) -> None:
        """Adds a condition to a step's guard. An ordinary transaction has its locks instead."""

    async def guard(self, key: int) -> None:
        """Like `lock`, but two steps that guard the same key may commit side by side.

        So whatever they conflict over must be a row from `get` or `find`, or a unique index.
        """
        await self.lock(key)

    async def find(self, model: type[R], **unique: Any) -> R | None:
        """Like `get`, for any columns that are unique together."""
        return await self.scalar(select(model).filter_by(**unique))

    async def rows(self, query: Query, **values: Any) -> Sequence[Sequence[Any]]:
        """Reads what a step need not check again when it commits."""
        return (await self.execute(query.statement, values)).all()

    async def assume(self, query: Query, **values: Any) -> Any:
        """Reads one plain value. A step commits only if its commit begins by reading the same."""
        return await self.scalar(query.statement, values)

    async def __aexit__(self, kind: object, error: object, traceback: object) -> None:
        try:
            await super().__aexit__(kind, error, traceback)
        except Exception as failure:
            # A failed rollback must not replace the original error. If it hid a cancellation, a
            # loop that retries on outages would never stop.
            if error is None or not is_outage(failure):
                raise
