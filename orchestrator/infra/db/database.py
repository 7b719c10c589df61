"""The database and its transactions. Never keep one open across a call to another service."""

import asyncio
import hashlib
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import ExitStack, asynccontextmanager
from copy import copy
from typing import Any

import asyncpg
from sqlalchemy import text
from sqlalchemy.ext.asyncio import AsyncEngine, AsyncSession, async_sessionmaker

from orchestrator.domain.json import canonical
from orchestrator.infra.db import batched_writes, connections
from orchestrator.infra.db.errors import DatabaseUnavailable
from orchestrator.infra.db.errors import is_outage as is_outage

POOL_SIZE = 20
TIMEOUT_SECONDS = 30
# With the default timeout, this comes to an hour.
_LONG_TIMEOUT_FACTOR = 120
_PROBE_SECONDS = 5

_LOCK = text("select pg_advisory_xact_lock(:key)")
IS_READ_ONLY = "select current_setting('transaction_read_only')::boolean"


def lock_key(*names: str) -> int:
    """Returns the advisory lock key for these names."""
    return int.from_bytes(hashlib.sha256(canonical(names)).digest()[:8], signed=True)


class Tx(AsyncSession):
    def __init__(self, **options: Any):
        super().__init__(**options)
        self.topics: set[str] = set()
        self.before_commit: list[Callable[[], Awaitable[None]]] = []
        self.after_commit: list[Callable[[], None]] = []
        self.after_end = ExitStack()  # Runs on commit and on rollback.

    def notify(self, topic: str) -> None:
        """Wakes the topic's subscribers, in every process, if this commits."""
        self.topics.add(topic)

    async def lock(self, key: int) -> None:
        await self.execute(_LOCK, {"key": key})

    async def __aexit__(self, kind: object, error: object, traceback: object) -> None:
        try:
            await super().__aexit__(kind, error, traceback)
        except Exception as failure:
            # A failed rollback must not replace the original error. If it hid a cancellation, a
            # loop that retries on outages would never stop.
            if error is None or not is_outage(failure):
                raise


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
                for work in tx.before_commit:
                    await work()
                if write := await tx.run_sync(batched_writes.build_statement, tx.topics):
                    await tx.execute(*write)
                await tx.commit()
        for callback in tx.after_commit:
            callback()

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
