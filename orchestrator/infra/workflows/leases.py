"""Lets a step outlive the local activity that began it, and keeps two attempts at it apart.

Every step begins as a local activity, which saves Temporal's round trips. If that activity returns
first, the step goes on in this process, and an ordinary activity waits for it. Temporal may also
run a local activity again while the first is alive. An attempt therefore holds a lease, and a
second attempt waits until that lease has ended.
"""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from sqlalchemy import ARRAY, Text, delete, func, literal, select
from sqlalchemy.dialects.postgresql import insert

from orchestrator.domain.clock import now, seconds_until
from orchestrator.domain.temporal import HEARTBEAT_TIMEOUT, ActivityResult, Wait
from orchestrator.infra.db.database import Database, Tx, is_outage
from orchestrator.infra.db.notifications import Notifications
from orchestrator.infra.workflows.tables import Lease

logger = logging.getLogger(__name__)

RENEWAL_SECONDS = 2
# How long a finished step's result waits for the ordinary activity to collect it.
_KEEP_RESULT_SECONDS = 10
_RELEASE_SECONDS = 2
_STILL_RUNNING = ActivityResult(still_running=True)

Step = Callable[[], Awaitable[ActivityResult]]


class LeaseHeld(Exception):
    def __init__(self, seconds: float):
        self.seconds = seconds


async def require_ended(tx: Tx, key: str, began_at: datetime) -> None:
    """Raises LeaseHeld if the attempt that began then may still be alive.

    A lease starts with its attempt and gets a row only when it is renewed, so a quick step
    writes nothing for it.
    """
    renewed_at = await tx.scalar(select(Lease.renewed_at).filter_by(key=key))
    if (left := seconds_until(max(began_at, renewed_at or began_at) + HEARTBEAT_TIMEOUT)) > 0:
        raise LeaseHeld(left)


@dataclass
class _Attempt:
    task: asyncio.Task[ActivityResult] = field(init=False)
    began: float = 0
    is_working: bool = False
    """False while it only waits for another process's lease."""
    waiters: int = 0


class Leases:
    def __init__(self, database: Database, notifications: Notifications):
        self._database = database
        self._notifications = notifications
        self._attempts: dict[str, _Attempt] = {}
        self._stopping: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    async def run(self, key: str, step: Step, seconds: float | None = None) -> ActivityResult:
        """Runs the step, or joins the attempt at it that this process already has.

        With `seconds`, it returns `still_running` after that long, or when the worker stops.
        """
        while True:
            is_own = key not in self._attempts
            attempt = self._start(key, step) if is_own else self._attempts[key]
            attempt.waiters += 1
            try:
                # Unlike awaiting the task, this leaves it running if the activity is cancelled.
                ends: list[asyncio.Future[Any]] = (
                    [attempt.task] if seconds is None else [attempt.task, self._stopping]
                )
                await asyncio.wait(ends, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
            finally:
                attempt.waiters -= 1
            if not attempt.task.done():
                return _STILL_RUNNING
            if self._attempts.get(key) is attempt:
                del self._attempts[key]
            result = attempt.task.result()
            if is_own or not _may_be_stale(result.wait):
                return result

    def has_attempt(self, key: str) -> bool:
        return key in self._attempts

    async def renew(self) -> None:
        """Renews the leases of all slow steps in one statement."""
        slow = time.monotonic() - RENEWAL_SECONDS / 2
        keys = sorted(k for k, it in self._attempts.items() if it.is_working and it.began < slow)
        if not keys:
            return
        rows = select(func.unnest(literal(keys, ARRAY(Text))), literal(now()))
        renewal = insert(Lease).from_select(["key", "renewed_at"], rows)
        async with self._database.transaction() as tx:
            await tx.execute(
                renewal.on_conflict_do_update(
                    index_elements=["key"], set_={"renewed_at": renewal.excluded.renewed_at}
                )
            )

    async def prune(self) -> None:
        ended = select(Lease.key).where(Lease.renewed_at < now() - HEARTBEAT_TIMEOUT)
        async with self._database.transaction() as tx:
            unlocked = ended.with_for_update(skip_locked=True)
            await tx.execute(delete(Lease).where(Lease.key.in_(unlocked)))

    def stop(self) -> None:
        """Ends the waits of local activities, since Temporal's shutdown would wait for them."""
        self._stopping.set_result(None)

    async def close(self, seconds: float) -> None:
        """Gives the steps at work that long to finish. Another worker takes over the rest."""
        working = [it.task for it in self._attempts.values() if it.is_working]
        if working and seconds > 0:
            await asyncio.wait(working, timeout=seconds)
        unfinished = [key for key, it in self._attempts.items() if it.is_working]
        tasks = [it.task for it in self._attempts.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        if unfinished:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._release(unfinished), _RELEASE_SECONDS)

    def _start(self, key: str, step: Step) -> _Attempt:
        attempt = self._attempts[key] = _Attempt()
        attempt.task = asyncio.create_task(self._work(key, step, attempt))
        attempt.task.add_done_callback(lambda _: self._keep_result(key, attempt))
        return attempt

    async def _work(self, key: str, step: Step, attempt: _Attempt) -> ActivityResult:
        with self._notifications.subscribe(_topic(key)) as ended:
            while True:
                attempt.began, attempt.is_working = time.monotonic(), True
                try:
                    result = await step()
                    break
                except LeaseHeld as held:
                    seconds = held.seconds
                finally:
                    attempt.is_working = False
                await ended.wait(seconds)
        if not attempt.waiters:
            await self._release([key])
        return result

    async def _release(self, keys: list[str]) -> None:
        """Wakes the activities that wait for these steps, which may be on other workers."""
        try:
            async with self._database.transaction() as tx:
                await tx.execute(delete(Lease).where(Lease.key.in_(keys)))
                for key in keys:
                    tx.notify(_topic(key))
        except Exception as error:
            if not is_outage(error):  # otherwise they wait until the leases end
                raise

    def _keep_result(self, key: str, attempt: _Attempt) -> None:
        def forget() -> None:
            if self._attempts.get(key) is attempt:
                del self._attempts[key]
                error = None if attempt.task.cancelled() else attempt.task.exception()
                if error and not is_outage(error):
                    logger.error("The step %s failed", key, exc_info=error)

        if not attempt.waiters:
            asyncio.get_running_loop().call_later(_KEEP_RESULT_SECONDS, forget)


def _may_be_stale(wait: Wait | None) -> bool:
    """An earlier attempt may wait for a signal that has come since. Only a timer stays true."""
    return wait is not None and wait != Wait(seconds=wait.seconds or 0)


def _topic(key: str) -> str:
    return f"lease:{key}"
