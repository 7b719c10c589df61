"""Interrupts work that is safe to abandon when its run is cancelled."""

import asyncio
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from sqlalchemy import bindparam, select

from orchestrator.engine.runs.tables import Run
from orchestrator.infra.db.database import Database, Tx, is_outage
from orchestrator.infra.db.notifications import Notifications, Subscription
from orchestrator.infra.db.prepared import Query

T = TypeVar("T")

_RETRY_SECONDS = 1
_CANCELLED = Query(select(Run.id).where(Run.id == bindparam("id"), Run.cancelled_by.is_not(None)))


class RunCancelled(Exception):
    pass


def request(tx: Tx, run: Run, actor_id: str) -> None:
    run.cancelled_by = actor_id
    tx.notify(f"cancel:{run.id}")


class CancelWatch:
    def __init__(self, database: Database, subscription: Subscription, run_id: str):
        self._database = database
        self._subscription = subscription
        self._run_id = run_id

    async def unless_cancelled(self, work: Coroutine[Any, Any, T]) -> T:
        tasks = working, _ = asyncio.create_task(work), asyncio.create_task(self._cancelled())
        try:
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
        if working.cancelled():
            tasks[1].result()
            raise RunCancelled
        return working.result()

    async def _cancelled(self) -> None:
        retry_after = None
        while True:
            await self._subscription.wait(retry_after)
            retry_after = None
            try:
                if await self._database.fetch(_CANCELLED, id=self._run_id):
                    return
            except Exception as error:
                if not is_outage(error):
                    raise
                retry_after = _RETRY_SECONDS


@contextmanager
def watch(database: Database, notifications: Notifications, run_id: str) -> Iterator[CancelWatch]:
    """Watches for a cancellation. Enter this before reading the run, so that none is missed."""
    with notifications.subscribe(f"cancel:{run_id}") as subscription:
        yield CancelWatch(database, subscription, run_id)
