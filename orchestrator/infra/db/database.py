"""The database and its transactions. Never keep one open across a call to another service."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from copy import copy
from typing import Any, TypeVar
from weakref import WeakValueDictionary

import asyncpg
from sqlalchemy import text
from sqlalchemy.ext.asyncio import AsyncEngine, async_sessionmaker

from orchestrator.infra.db import batched_writes, connections
from orchestrator.infra.db.errors import DatabaseUnavailable
from orchestrator.infra.db.errors import is_outage as is_outage
from orchestrator.infra.db.layouts import layout_of
from orchestrator.infra.db.memory import UNKNOWN, Memory
from orchestrator.infra.db.optimistic import NeedsLocks, OptimisticTx
from orchestrator.infra.db.prepared import Query
from orchestrator.infra.db.tables import Table
from orchestrator.infra.db.transactions import Tx as Tx
from orchestrator.infra.db.transactions import lock_key as lock_key

T = TypeVar("T")
R = TypeVar("R", bound=Table)

POOL_SIZE = 12
DIRECT_POOL_SIZE = 8
TIMEOUT_SECONDS = 30
# With the default timeout, this comes to an hour.
_LONG_TIMEOUT_FACTOR = 120
_PROBE_SECONDS = 5

IS_READ_ONLY = "select current_setting('transaction_read_only')::boolean"


class Database:
    def __init__(
        self, url: str, direct_url: str | None = None, timeout_seconds: float = TIMEOUT_SECONDS
    ):
        """`direct_url` bypasses a connection pooler, for the one LISTEN connection."""
        self._url, self._direct_url = url, direct_url or url
        self._timeout_seconds = timeout_seconds
        self.probe_seconds = min(_PROBE_SECONDS, timeout_seconds)
        """The timeout for a trivial statement, such as a health check."""
        self.pools = connections.Pools(url)
        self._use(self.pools.create_engine(timeout_seconds, pool_size=POOL_SIZE, max_overflow=0))
        self._direct = connections.DirectPool(self.pools, timeout_seconds, DIRECT_POOL_SIZE)
        self._queues: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self.on_commit: list[Callable[[Tx], None]] = []
        self._memory = Memory()
        # After a failover, another server may give the same versions to other rows.
        self.pools.on_renewal.append(self._memory.clear)

        self.long_running: Database = copy(self)
        """For statements whose time grows with the data: migrations, exports and erasure."""
        self.long_running.long_running = self.long_running
        # These connections are seldom used, and a firewall may silently drop an idle one.
        self.long_running._use(
            self.pools.create_engine(
                timeout_seconds * _LONG_TIMEOUT_FACTOR, pool_size=2, max_overflow=8, pool_recycle=60
            )
        )

    def _use(self, engine: AsyncEngine) -> None:
        self.engine = engine
        self._writers = async_sessionmaker(engine, class_=Tx, expire_on_commit=False)
        self._readers = async_sessionmaker(
            engine.execution_options(isolation_level="AUTOCOMMIT"), class_=Tx
        )

    async def connect(self) -> asyncpg.Connection:
        return await connections.connect(self._url, self._timeout_seconds)

    async def connect_directly(self) -> asyncpg.Connection:
        return await connections.connect(self._direct_url, self._timeout_seconds)

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Tx]:
        async with self._writers() as tx:
            with tx.after_end:
                yield tx
                await self._before_commit(tx)
                for row in tx.identity_map.values():
                    if isinstance(row, Table) and not row.is_configuration:
                        self._memory.forget_row(layout_of(type(row)), row.__dict__)
                writes = await tx.run_sync(batched_writes.take_writes)
                if writes or tx.topics:
                    sql, arguments = batched_writes.statement(writes, tx.topics)
                    await (await tx.connection()).exec_driver_sql(sql, tuple(arguments))
                await tx.commit()
        self._after_commit(tx)

    async def step(self, work: Callable[[Tx], Awaitable[T]], *, queue: str | None = None) -> T:
        """Runs `work` as a transaction, in one statement if it can (see `optimistic.py`).

        `work` may run up to three times, so it must have no effect except through its `Tx`: on what
        this process remembers, on what it reads afresh, and in an ordinary transaction. Steps with
        the same `queue` take turns within the process, so that they do not fail each other's guard.
        """
        if queue is None:
            return await self._step(work)
        if (shared := self._memory.get(("queue", queue))) is not UNKNOWN:
            queue = shared
        if (turn := self._queues.get(queue)) is None:
            turn = self._queues[queue] = asyncio.Lock()
        async with turn:
            return await self._step(work)

    def share_queue(self, queue: str, other: str) -> None:
        """Makes later steps in `queue` take turns with those in `other`, since they conflict."""
        self._memory.put(("queue", queue), other)

    async def _step(self, work: Callable[[Tx], Awaitable[T]]) -> T:
        for recalls in (True, False):
            optimistic = OptimisticTx(self._direct, self._memory, recalls=recalls)
            try:
                result: T = await self._attempt(optimistic, work)
            except NeedsLocks:
                optimistic.forget()
                break
            if result is not UNKNOWN:
                self._after_commit(optimistic)
                return result
        async with self.transaction() as tx:
            return await work(tx)

    async def _attempt(self, tx: OptimisticTx, work: Callable[[Tx], Awaitable[Any]]) -> Any:
        """Returns UNKNOWN if the work's result, or its error, rests on something stale."""
        with tx.after_end:
            try:
                result = await work(tx)
                await self._before_commit(tx)
            except Exception as error:
                if is_outage(error) or await tx.was_current():
                    raise
                return UNKNOWN
            return result if await tx.try_commit() else UNKNOWN

    async def _before_commit(self, tx: Tx) -> None:
        for work in tx.before_commit:
            await work()
        if tx.topics or not self.on_commit:
            tx.topics |= tx.progress_topics

    def _after_commit(self, tx: Tx) -> None:
        for callback in tx.after_commit:
            callback()
        for listener in self.on_commit:
            listener(tx)

    def forget_all(self) -> None:
        self._memory.clear()

    def forget(self, model: type[Table], **unique: Any) -> None:
        """Spares the next step a failed guard, after a statement has changed this row."""
        self._memory.forget_row(layout_of(model), unique)

    async def read(self, model: type[R], **unique: Any) -> R | None:
        """Reads one row with all its own columns, outside any transaction."""
        layout = layout_of(model, with_deferred=True)
        query = layout.lookup(tuple(unique))
        records = await self._direct.fetch(query.sql, query.arguments(unique))
        stored = layout.parse(iter(records[0])) if records else None
        return layout.build(stored) if stored else None

    async def fetch(self, query: Query, **values: Any) -> Sequence[Sequence[Any]]:
        """Runs one statement, which commits by itself."""
        records = await self._direct.fetch(query.sql, query.arguments(values))
        return [query.decode(record) for record in records]

    def reading(self) -> Tx:
        """Returns an autocommit session for `async with`, saving a transaction's round trips."""
        return self._readers()

    async def require_writable(self) -> None:
        """Raises an outage error unless a pooled connection responds promptly and can write."""
        try:
            async with asyncio.timeout(self.probe_seconds), self.reading() as tx:
                is_read_only = await tx.scalar(text(IS_READ_ONLY))
        except TimeoutError:
            raise DatabaseUnavailable(f"it did not answer in {self.probe_seconds:g} s") from None
        if is_read_only:
            raise DatabaseUnavailable("it is read-only")

    async def close(self) -> None:
        self.pools.terminate()  # Otherwise each dead connection would delay shutdown.
        await self.engine.dispose()
        await self.long_running.engine.dispose()
