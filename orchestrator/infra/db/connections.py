"""Opens and pools PostgreSQL connections, and replaces them after an outage."""

import asyncio
import logging
import ssl
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any
from weakref import WeakSet

import asyncpg
from sqlalchemy import event, exc
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.ext.asyncio import AsyncEngine, create_async_engine
from sqlalchemy.pool import ConnectionPoolEntry

from orchestrator.infra.db.errors import READ_ONLY, DatabaseUnavailable
from orchestrator.infra.db.urls import parse_url

logger = logging.getLogger(__name__)

# A stalled process must not hold a session's lock for longer than it takes to replace the process.
STALLED_TRANSACTION_SECONDS = 10
# While the server is read-only every write fails, and reconnecting after each would overload it.
_SECONDS_BETWEEN_RENEWALS = 1
_PREPARED_STATEMENTS = 300
_POOL_WAIT_SECONDS = 30
# Statements of lost connections would stay in a lock's queue, and each would then hold the lock
# until it counts as stalled. A pooler shares its sessions, and shows us a process id of its own.
_LIMIT_ON_THE_SERVER = (
    "select set_config('statement_timeout', $1, false) where pg_backend_pid() = $2::bigint"
)
_LONGEST_LIMIT_MS = 2**31 - 1


async def connect(url: str, timeout_seconds: float) -> asyncpg.Connection:
    parsed = parse_url(url)
    settings = {"idle_in_transaction_session_timeout": f"{STALLED_TRANSACTION_SECONDS}s"}
    if "application_name" not in parsed.parameters:
        settings["application_name"] = "agentic-orchestrator"
    # The driver enforces the timeout, since PostgreSQL's `statement_timeout` cannot reach us over a
    # dead connection. The driver also asks the server to cancel a statement that times out.
    attempt = partial(
        asyncpg.connect,
        parsed.for_asyncpg,
        timeout=parsed.connect_seconds,
        command_timeout=timeout_seconds,
        server_settings=settings,
        statement_cache_size=_PREPARED_STATEMENTS,
    )
    try:
        try:
            return await attempt(target_session_attrs="read-write")
        except asyncpg.TargetServerAttributeNotMatched:
            # Reads keep working during a failover.
            return await attempt(target_session_attrs="any")
    except ssl.SSLCertVerificationError as error:
        raise DatabaseUnavailable(
            f"its certificate is not trusted ({error.verify_message}). Use the host name that the "
            "certificate has, and name its authority's file in `sslrootcert`"
        ) from error
    except OSError as error:
        raise DatabaseUnavailable(str(error) or "it did not answer") from error


class Pools:
    """The pooled connections of one process."""

    def __init__(self, url: str):
        self._url = url
        self._open: WeakSet[asyncpg.Connection] = WeakSet()
        self.renewed_at = 0.0
        self.on_renewal: list[Callable[[], None]] = []

    def create_engine(self, timeout_seconds: float, **pool_options: int) -> AsyncEngine:
        engine = create_async_engine(
            "postgresql+asyncpg://",
            async_creator=partial(self.connect, timeout_seconds),
            pool_use_lifo=True,
            hide_parameters=True,
            **pool_options,
        )
        event.listen(engine.sync_engine, "checkout", self._replace_if_stale)
        event.listen(engine.sync_engine, "handle_error", partial(self._on_error, timeout_seconds))
        return engine

    def renew(self) -> None:
        """Marks every connection to be replaced before its next use."""
        self.renewed_at = time.monotonic()
        for callback in self.on_renewal:
            callback()

    def terminate(self) -> None:
        """Drops every connection without waiting for the server. Statements under way fail."""
        for connection in list(self._open):
            connection.terminate()

    async def connect(self, timeout_seconds: float) -> asyncpg.Connection:
        connection = await connect(self._url, timeout_seconds)
        self._open.add(connection)
        # A second later than the driver's limit, so that a live process meets that one.
        limit = min(round((timeout_seconds + 1) * 1000), _LONGEST_LIMIT_MS)
        try:
            await connection.execute(_LIMIT_ON_THE_SERVER, str(limit), connection.get_server_pid())
        except BaseException as error:
            connection.terminate()
            if isinstance(error, OSError | asyncpg.InterfaceError):
                raise DatabaseUnavailable(str(error) or "it did not answer") from error
            raise
        return connection

    def _replace_if_stale(self, pooled: Any, entry: ConnectionPoolEntry, _: object) -> None:
        connection = pooled.driver_connection
        if "first_used" not in entry.info:
            entry.info["first_used"] = time.monotonic()
        elif entry.info["first_used"] < self.renewed_at or connection.is_closed():
            connection.terminate()  # A graceful close would wait for the server.
            raise exc.DisconnectionError  # The pool then opens another.

    def _on_error(self, timeout_seconds: float, context: ExceptionContext) -> Exception | None:
        if isinstance(context.original_exception, OSError):
            context.is_disconnect = True
        return self.note_error(timeout_seconds, context.original_exception)

    def note_error(self, timeout_seconds: float, error: BaseException) -> Exception | None:
        """Renews the connections if the error calls for it. Returns any error to raise instead."""
        if isinstance(error, OSError):
            self.renew()
            if not isinstance(error, TimeoutError):
                return DatabaseUnavailable(str(error))
            logger.warning(
                "PostgreSQL did not answer a statement within %g s. If it is only slow, raise "
                "ORCHESTRATOR_DATABASE_TIMEOUT_SECONDS.",
                timeout_seconds,
            )
            return DatabaseUnavailable(f"it did not answer within {timeout_seconds:g} s")
        # After a failover, open connections stay with the demoted server.
        is_read_only = getattr(error, "sqlstate", None) == READ_ONLY
        if is_read_only and time.monotonic() > self.renewed_at + _SECONDS_BETWEEN_RENEWALS:
            self.renew()
        return None


class DirectPool:
    """Connections for single statements that commit by themselves.

    They hold no state between statements, so they need none of a general pool's resetting.
    """

    def __init__(self, pools: Pools, timeout_seconds: float, size: int):
        self._pools = pools
        self._timeout_seconds = timeout_seconds
        self._slots = asyncio.Semaphore(size)
        self._idle: list[tuple[asyncpg.Connection, float]] = []

    async def fetch(self, sql: str, arguments: Sequence[Any]) -> list[asyncpg.Record]:
        await self._take_slot()
        try:
            connection, opened_at = await self._take_connection()
            try:
                records: list[asyncpg.Record] = await connection.fetch(sql, *arguments)
            except BaseException as error:
                is_lost = connection.is_closed()
                if isinstance(error, asyncpg.IntegrityConstraintViolationError):
                    self._idle.append((connection, opened_at))
                else:
                    connection.terminate()  # It may be in the middle of the statement.
                if outage := self._pools.note_error(self._timeout_seconds, error):
                    raise outage from error
                if is_lost and isinstance(error, asyncpg.InterfaceError):
                    raise DatabaseUnavailable(str(error)) from error
                raise
            self._idle.append((connection, opened_at))
            return records
        finally:
            self._slots.release()

    async def _take_slot(self) -> None:
        if not self._slots.locked():
            await self._slots.acquire()
            return
        try:
            async with asyncio.timeout(_POOL_WAIT_SECONDS):
                await self._slots.acquire()
        except TimeoutError:
            raise DatabaseUnavailable("every connection is busy") from None

    async def _take_connection(self) -> tuple[asyncpg.Connection, float]:
        while self._idle:
            connection, opened_at = self._idle.pop()
            if opened_at >= self._pools.renewed_at and not connection.is_closed():
                return connection, opened_at
            connection.terminate()
        return await self._pools.connect(self._timeout_seconds), time.monotonic()
