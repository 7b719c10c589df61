"""Queues messages in a transaction, and delivers them after it commits."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping
from datetime import timedelta
from enum import StrEnum

from sqlalchemy import ARRAY, Text, all_, any_, bindparam, delete, select, update

from orchestrator.domain.clock import now
from orchestrator.infra.db.database import Database, Tx
from orchestrator.infra.db.prepared import Query
from orchestrator.infra.db.tables import new_id
from orchestrator.infra.outbox.tables import OutboxRow

logger = logging.getLogger(__name__)

_LEASE = timedelta(seconds=2)
_BATCH = 100
_DELIVERED = bindparam("delivered", type_=ARRAY(Text))
_DUE = (
    select(OutboxRow.id)
    .where(OutboxRow.due_at <= bindparam("now"), OutboxRow.id != all_(_DELIVERED))
    .order_by(OutboxRow.due_at)
    .limit(_BATCH)
    .with_for_update(skip_locked=True)
)
_SWEEP = Query(
    update(OutboxRow)
    .add_cte(delete(OutboxRow).where(OutboxRow.id == any_(_DELIVERED)).cte())
    .where(OutboxRow.id.in_(_DUE))
    .values(due_at=bindparam("until"))
    .returning(OutboxRow.id, OutboxRow.topic, OutboxRow.ids)
)


class Topic(StrEnum):
    START_RUN = "start_run"
    SURFACE_SETTLED = "surface_settled"
    RUN_STEERED = "run_steered"
    START_DELIVERY = "start_delivery"
    START_EVALUATION = "start_evaluation"
    START_RELEASE = "start_release"
    CANCEL_REMOTE_TASK = "cancel_remote_task"
    SYNC_SCHEDULE = "sync_schedule"


class Outbox:
    """Delivers at least once, so every handler must be safe to repeat."""

    def __init__(
        self, database: Database, handlers: Mapping[Topic, Callable[..., Awaitable[None]]]
    ):
        self._database = database
        self._handlers = handlers
        self._underway: dict[str, asyncio.Task[None]] = {}
        self._delivered: list[str] = []

    def send(self, tx: Tx, topic: Topic, *ids: str) -> None:
        row = OutboxRow(id=new_id(), topic=topic, ids=list(ids), due_at=now() + _LEASE)
        tx.add(row)
        tx.after_commit.append(lambda: self._begin_delivery(row))

    def send_later(self, tx: Tx, topic: Topic, subject_id: str, *ids: str) -> None:
        """Leaves the delivery to a sweep in a few seconds. A subject may have one such message."""
        tx.add(OutboxRow(id=subject_id, topic=topic, ids=[subject_id, *ids], due_at=now() + _LEASE))

    def withdraw(self, tx: Tx, subject_id: str) -> None:
        """Spares the delivery of a message from `send_later`, unless a sweep gets to it first."""
        tx.after_commit.append(lambda: self._delivered.append(subject_id))

    async def sweep(self) -> None:
        """Deletes delivered rows, and retries those that a crash or an outage left behind."""
        delivered, self._delivered = self._delivered, []
        due = await self._database.fetch(
            _SWEEP, delivered=delivered, now=now(), until=now() + _LEASE
        )
        for id, topic, ids in due:
            self._begin_delivery(OutboxRow(id=id, topic=topic, ids=ids))

    async def close(self) -> None:
        """Cancels deliveries in progress. Their rows stay in the table for a later sweep."""
        for task in self._underway.values():
            task.cancel()
        await asyncio.gather(*self._underway.values(), return_exceptions=True)

    def _begin_delivery(self, row: OutboxRow) -> None:
        if row.id not in self._underway:
            self._underway[row.id] = asyncio.create_task(self._deliver(row))

    async def _deliver(self, row: OutboxRow) -> None:
        try:
            await self._handlers[Topic(row.topic)](*row.ids)
            self._delivered.append(row.id)
        except Exception as error:
            logger.warning("Could not deliver %s %s yet: %s", row.topic, row.ids, error)
        finally:
            del self._underway[row.id]
