"""Transactions. One never stays open across a call to anything but PostgreSQL."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import ExitStack, asynccontextmanager
from typing import Any

import asyncpg
from sqlalchemy import exc, text
from sqlalchemy.ext.asyncio import AsyncSession, async_sessionmaker, create_async_engine

from orchestrator.db import last_write

POOL_SIZE = 20
CONNECT_SECONDS = 5
# A stalled process must not hold a conversation's lock for longer than it would take to replace it.
STALLED_TRANSACTION = "10s"

_LOCK = text("select pg_advisory_xact_lock(:key)")


class Tx(AsyncSession):
    def __init__(self, **options: Any):
        super().__init__(**options)
        self.topics: set[str] = set()
        self.before_commit: list[Callable[[], Awaitable[None]]] = []
        self.after_commit: list[Callable[[], None]] = []
        self.after_end = ExitStack()  # whether it commits or not

    def notify(self, topic: str) -> None:
        """Wakes the topic's subscribers, in every process, if this commits."""
        self.topics.add(topic)

    async def lock(self, key: int) -> None:
        await self.execute(_LOCK, {"key": key})


class Database:
    def __init__(self, url: str, direct_url: str | None = None):
        """`direct_url` goes around a pooler, for the one connection that listens."""
        self._url, self._direct_url = url, direct_url or url
        self.engine = create_async_engine(
            "postgresql+asyncpg://",
            async_creator=self.connect,
            pool_size=POOL_SIZE,
            max_overflow=0,
            pool_use_lifo=True,
            hide_parameters=True,
        )
        self._writers = async_sessionmaker(self.engine, class_=Tx, expire_on_commit=False)
        self._readers = async_sessionmaker(
            self.engine.execution_options(isolation_level="AUTOCOMMIT"), class_=Tx
        )

    async def connect(self) -> asyncpg.Connection:
        return await _connect(self._url)

    async def connect_directly(self) -> asyncpg.Connection:
        return await _connect(self._direct_url)

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Tx]:
        async with self._writers() as tx:
            with tx.after_end:
                yield tx
                for work in tx.before_commit:
                    await work()
                if write := await tx.run_sync(last_write.take, tx.topics):
                    await tx.execute(*write)
                await tx.commit()
        for callback in tx.after_commit:
            callback()

    def reading(self) -> Tx:
        """For `async with`. Saves the round trips of a transaction."""
        return self._readers()


async def _connect(url: str) -> asyncpg.Connection:
    """asyncpg reads the URL itself, so `sslmode` and the like mean what they do in psql."""
    settings = {"idle_in_transaction_session_timeout": STALLED_TRANSACTION}
    return await asyncpg.connect(url, timeout=CONNECT_SECONDS, server_settings=settings)


def is_outage(error: BaseException) -> bool:
    """Whether PostgreSQL is away or overloaded, so that trying later can help."""
    if isinstance(error, exc.DBAPIError):
        cause = error.orig.__cause__ if error.orig else None
        return error.connection_invalidated or (cause is not None and is_outage(cause))
    if isinstance(error, asyncpg.PostgresError):
        # Connection lost, rolled back, out of resources, shutting down; ended for stalling.
        state = getattr(error, "sqlstate", "")
        return state[:2] in ("08", "40", "53", "57") or state == "25P03"
    return isinstance(
        error,
        OSError
        | asyncio.TimeoutError
        | exc.TimeoutError
        | asyncpg.InterfaceError
        | asyncpg.InternalClientError,
    )
