"""Serialises a tenant's configuration changes across processes, with advisory locks."""

import asyncio
import hashlib
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from weakref import WeakValueDictionary

from sqlalchemy import text

from orchestrator.infra.db.database import Database, Tx
from orchestrator.infra.resources.change import Preempted

_RETRY_LOCK_SECONDS = 0.02
_CHECK_EVERY_SECONDS = 0.1
_TRY_LOCK = text("select pg_try_advisory_xact_lock(:key)")
_IS_LOCKED = text(
    "select case when pg_try_advisory_lock_shared(:key) "
    "then not pg_advisory_unlock_shared(:key) else true end"
)


class Queues:
    """Ordinary and preempting changes share a lock. Urgent changes have a separate one."""

    def __init__(self) -> None:
        self._local: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()

    @asynccontextmanager
    async def urgent(self, database: Database, tenant_id: str) -> AsyncIterator[Tx]:
        async with self._turn(database, _key("urgent", tenant_id)) as tx:
            yield tx

    @asynccontextmanager
    async def ordinary(self, database: Database, tenant_id: str) -> AsyncIterator[Tx]:
        async with self._turn(database, _key("ordinary", tenant_id)) as tx:
            yield tx

    @asynccontextmanager
    async def preempting(self, database: Database, tenant_id: str) -> AsyncIterator[Tx]:
        """Takes two locks. Holding the first tells a running dry run to release the second."""
        first, second = _key("overtaking", tenant_id), _key("ordinary", tenant_id)
        async with self._local.setdefault(first, asyncio.Lock()), database.transaction() as tx:
            await _poll_for_lock(tx, first)
            await _poll_for_lock(tx, second)
            yield tx

    async def wait_for_preempting(self, database: Database, tenant_id: str) -> None:
        async with self._turn(database, _key("overtaking", tenant_id)):
            pass

    @asynccontextmanager
    async def _turn(self, database: Database, key: int) -> AsyncIterator[Tx]:
        # Queueing within the process first keeps waiters from using up the pool's connections.
        async with self._local.setdefault(key, asyncio.Lock()), database.transaction() as tx:
            await tx.lock(key)
            yield tx


def preemption_check(tx: Tx, tenant_id: str) -> Callable[[], Awaitable[None]]:
    """Returns a cheap check that raises Preempted if a preempting change is waiting."""
    checked_at = time.monotonic()

    async def check() -> None:
        nonlocal checked_at
        if time.monotonic() - checked_at >= _CHECK_EVERY_SECONDS:
            if await tx.scalar(_IS_LOCKED, {"key": _key("overtaking", tenant_id)}):
                raise Preempted
            checked_at = time.monotonic()

    return check


async def _poll_for_lock(tx: Tx, key: int) -> None:
    """Polls, because a change that cannot be preempted may outlast a statement's timeout."""
    while True:
        if await tx.scalar(_TRY_LOCK, {"key": key}):
            return
        await asyncio.sleep(_RETRY_LOCK_SECONDS)


def _key(queue: str, tenant_id: str) -> int:
    name = f"{queue} changes of {tenant_id}"
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:8], signed=True)
