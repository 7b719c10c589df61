"""Starts a schedule's run when its time has come.

The transaction that stores the run also moves the schedule on to its next time. So one time
starts at most one run, however often and from wherever this is called.
"""

import logging
from datetime import datetime, timedelta
from functools import partial
from uuid import uuid4

from sqlalchemy import ColumnElement, func, or_, select

from orchestrator.domain.clock import delay, now
from orchestrator.domain.errors import Conflict, Problem, TooMany, Unreachable
from orchestrator.domain.principals import Principal
from orchestrator.engine.commands.start import RunRequest, RunStarter, ScheduledStart
from orchestrator.engine.runs.tables import Run
from orchestrator.infra.db.database import Database, Tx, is_outage
from orchestrator.infra.outbox.outbox import Outbox, Topic
from orchestrator.operations.retention.tables import LAST_RESTORE
from orchestrator.operations.schedules import access
from orchestrator.operations.schedules.tables import Schedule, Skip

logger = logging.getLogger(__name__)

MAX_OVERLAPPING_RUNS = 100
OVERDUE_SECONDS = 10


class _Superseded(Exception):
    """The schedule has changed since it was read, or another firing has handled this time."""


class Firing:
    def __init__(self, database: Database, starter: RunStarter, outbox: Outbox):
        self._database = database
        self._starter = starter
        self._outbox = outbox

    async def fire(self, tenant_id: str, schedule_id: str, at: datetime) -> None:
        """`at` is the time by Temporal's clock, which may be ahead of ours."""
        at = max(at, now())
        async with self._database.reading() as tx:
            schedule = await tx.get(Schedule, (tenant_id, schedule_id))
        if schedule is None or schedule.next_at is None:
            async with self._database.transaction() as tx:  # Temporal holds something outdated.
                self._outbox.send(tx, Topic.SYNC_SCHEDULE, tenant_id, schedule_id)
        elif schedule.next_at <= at:
            try:
                await self._start_or_skip(schedule, at)
            except (_Superseded, TooMany, Unreachable):
                return  # If it is still due, `fire_overdue` comes back to it.

    async def fire_overdue(self) -> None:
        """Fires what Temporal has not, and has Temporal's schedule rebuilt if it was lost."""
        overdue = Schedule.next_at < _overdue_before()
        query = select(Schedule.tenant_id, Schedule.id).where(overdue).order_by(Schedule.next_at)
        async with self._database.reading() as tx:
            found = (await tx.execute(query)).all()
        for tenant_id, schedule_id in found:
            try:
                await self.fire(tenant_id, schedule_id, now())
            except Exception as error:  # One schedule must not hold up the others.
                if is_outage(error):
                    raise
                logger.exception("The schedule %s failed, and will be tried again", schedule_id)

    async def _start_or_skip(self, schedule: Schedule, at: datetime) -> None:
        run_id, spec = uuid4(), schedule.spec
        request = RunRequest(id=run_id, agent_id=schedule.agent_id, input=spec.dump()["input"])
        try:
            async with self._database.reading() as tx:
                user = await _require_startable(tx, schedule)
            claim = partial(self._claim, schedule, user, str(run_id), at)
            await self._starter.start(user, request, scheduled=ScheduledStart(schedule.id, claim))
        except (TooMany, Unreachable) as refusal:
            async with self._database.transaction() as tx:
                row = await _lock(tx, schedule)
                _note_skip(row, refusal, " It is tried again until it starts.")
            raise
        except Problem as refusal:
            async with self._database.transaction() as tx:
                row = await _lock(tx, schedule)
                _note_skip(row, refusal)
                row.stopped_because = await access.why_stopped(tx, row)
                self._advance(tx, row, at)

    async def _claim(
        self, schedule: Schedule, user: Principal, run_id: str, at: datetime, tx: Tx
    ) -> None:
        row = await _lock(tx, schedule)
        if await _require_startable(tx, row) != user:
            raise _Superseded
        if row.last_skip and row.last_skip.at == row.next_at:
            row.last_skip = None
        row.last_run_id, row.last_run_at, row.stopped_because = run_id, now(), None
        self._advance(tx, row, at)

    def _advance(self, tx: Tx, row: Schedule, at: datetime) -> None:
        """Goes to the first time after `at`, so all the times of an outage make one run."""
        was_overdue = row.next_at and row.next_at < _overdue_before()
        row.handled_at = max(at, row.handled_at or at)
        is_over = row.stopped_because == access.USER_DELETED
        row.next_at = None if is_over else row.spec.next_time(row.handled_at)
        # Temporal has only the next few times of a cron expression.
        if row.spec.cron or was_overdue or is_over:
            self._outbox.send(tx, Topic.SYNC_SCHEDULE, row.tenant_id, row.id)


def _overdue_before() -> datetime:
    return now() - timedelta(seconds=delay(OVERDUE_SECONDS))


async def _lock(tx: Tx, seen: Schedule) -> Schedule:
    same = select(Schedule).filter_by(
        tenant_id=seen.tenant_id, id=seen.id, updated_at=seen.updated_at, next_at=seen.next_at
    )
    row = await tx.scalar(same.with_for_update())
    if row is None:
        raise _Superseded
    return row


def _note_skip(row: Schedule, refusal: Problem, addition: str = "") -> None:
    row.last_skip = Skip(at=row.next_at, code=refusal.code, message=refusal.detail + addition)


async def _require_startable(tx: Tx, schedule: Schedule) -> Principal:
    assert schedule.next_at
    user = await access.runner_of(tx, schedule)
    # An edit at the moment of a firing may have worked out the same time again.
    if schedule.handled_at and schedule.next_at <= schedule.handled_at:
        raise Conflict("This time had been handled already.", code="already_handled")
    if await tx.scalar(select(schedule.next_at < LAST_RESTORE)):
        raise Conflict(
            "The database was restored from a backup, and this time may have had its run since.",
            code="restored",
        )
    await _require_no_overlap(tx, schedule)
    return user


async def require_room_for_retry(tx: Tx, failed: Run) -> None:
    """A retry is one of the schedule's runs. The lock keeps a firing from starting beside it."""
    if failed.schedule_id is None:
        return
    schedule = await tx.get(Schedule, (failed.tenant_id, failed.schedule_id), with_for_update=True)
    if schedule and (
        failed.owner_id == schedule.owner_id or failed.created_at >= schedule.created_at
    ):
        try:  # A repeated request finds its own retry in the session.
            await _require_no_overlap(tx, schedule, Run.session_id != failed.session_id)
        except Conflict as overlap:
            raise Conflict(
                "The run cannot be retried yet, because of its schedule's `overlap`. "
                f"{overlap.detail} Retry once there is room.",
                code=overlap.code,
            ) from None


async def _require_no_overlap(tx: Tx, schedule: Schedule, *among: ColumnElement[bool]) -> None:
    """Reads the runs' rows, which stay live through an approval and through a new workflow."""
    live = select(func.count(), func.min(Run.id)).where(
        Run.tenant_id == schedule.tenant_id,
        Run.schedule_id == schedule.id,
        Run.finished_at.is_(None),
        # Someone else's deleted schedule may have had this id.
        or_(Run.owner_id == schedule.owner_id, Run.created_at >= schedule.created_at),
        *among,
    )
    count, run_id = (await tx.execute(live)).one()
    if count and schedule.spec.overlap == "skip":
        raise Conflict(f"The run {run_id} had not ended.", code="overlap")
    if count >= MAX_OVERLAPPING_RUNS:
        raise Conflict(f"{count} of its runs had not ended, which is the limit.", code="overlap")
