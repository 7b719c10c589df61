"""Opens and pools PostgreSQL connections, and replaces them after an outage."""

import logging
import time
from functools import partial
from typing import Any
from weakref import WeakSet

import asyncpg
from sqlalchemy import event, exc
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.ext.asyncio import AsyncEngine, create_async_engine
from sqlalchemy.pool import ConnectionPoolEntry

from orchestrator.infra.db.errors import READ_ONLY, DatabaseUnavailable

logger = logging.getLogger(__name__)

CONNECT_SECONDS = 5
# A stalled process must not hold a session's lock for longer than it takes to replace the process.
STALLED_TRANSACTION_SECONDS = 10
# While the server is read-only every write fails, and reconnecting after each would overload it.
_SECONDS_BETWEEN_RENEWALS = 1


async def connect(url: str, timeout_seconds: float) -> asyncpg.Connection:
    """Opens a connection. asyncpg parses the URL, so `sslmode` and the like work as in psql."""
    settings = {"idle_in_transaction_session_timeout": f"{STALLED_TRANSACTION_SECONDS}s"}
    if "application_name=" not in url:
        settings["application_name"] = "agentic-orchestrator"
    # The driver enforces the timeout, since PostgreSQL's `statement_timeout` cannot reach us over a
    # dead connection. The driver also asks the server to cancel a statement that times out.
    attempt = partial(
        asyncpg.connect,
        url,
        timeout=CONNECT_SECONDS,
        command_timeout=timeout_seconds,
        server_settings=settings,
    )
    try:
        try:
            return await attempt(target_session_attrs="read-write")
        except asyncpg.TargetServerAttributeNotMatched:
            # Reads keep working during a failover.
            return await attempt(target_session_attrs="any")
    except OSError as error:
        raise DatabaseUnavailable(str(error) or "it did not answer") from error


class Pools:
    """The pooled connections of one process."""

    def __init__(self, url: str):
        self._url = url
        self._open: WeakSet[asyncpg.Connection] = WeakSet()
        self._renewed_at = 0.0

    def create_engine(self, timeout_seconds: float, **pool_options: int) -> AsyncEngine:
        engine = create_async_engine(
            "postgresql+asyncpg://",
            async_creator=partial(self._connect, timeout_seconds),
            pool_use_lifo=True,
            hide_parameters=True,
            **pool_options,
        )
        event.listen(engine.sync_engine, "checkout", self._replace_if_stale)
        event.listen(engine.sync_engine, "handle_error", partial(self._on_error, timeout_seconds))
        return engine

    def renew(self) -> None:
        """Marks every connection to be replaced before its next use."""
        self._renewed_at = time.monotonic()

    def terminate(self) -> None:
        """Drops every connection without waiting for the server. Statements under way fail."""
        for connection in list(self._open):
            connection.terminate()

    async def _connect(self, timeout_seconds: float) -> asyncpg.Connection:
        connection = await connect(self._url, timeout_seconds)
        self._open.add(connection)
        return connection

    def _replace_if_stale(self, pooled: Any, entry: ConnectionPoolEntry, _: object) -> None:
        connection = pooled.driver_connection
        if "first_used" not in entry.info:
            entry.info["first_used"] = time.monotonic()
        elif entry.info["first_used"] < self._renewed_at or connection.is_closed():
            connection.terminate()  # A graceful close would wait for the server.
            raise exc.DisconnectionError  # The pool then opens another.

    def _on_error(self, timeout_seconds: float, context: ExceptionContext) -> Exception | None:
        error = context.original_exception
        if isinstance(error, OSError):
            context.is_disconnect = True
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
        if is_read_only and time.monotonic() > self._renewed_at + _SECONDS_BETWEEN_RENEWALS:
            self.renew()
        return None
