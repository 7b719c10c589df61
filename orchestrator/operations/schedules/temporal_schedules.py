"""Keeps a Temporal Schedule for each schedule that has a next time. It holds only ids and times."""

import asyncio
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import islice

from temporalio import client as temporal
from temporalio.service import RPCError, RPCStatusCode

from orchestrator.domain import temporal as names
from orchestrator.domain.clock import now
from orchestrator.domain.json import digest
from orchestrator.infra.db.database import Database
from orchestrator.operations.schedules import times
from orchestrator.operations.schedules.tables import Schedule, ScheduleSpec

_RPC_TIMEOUT = timedelta(seconds=15)
_SYNCS_AT_ONCE = 3
"""Hundreds at once, after a long `apply` or on the hour, would all time out together."""
_TIMES_AHEAD = 30
"""How many times of a cron expression Temporal is given. They are renewed as they run out."""
_RENEW_BELOW = 5
_LAST_YEAR = 2100
"""Temporal refuses later ones."""


def temporal_id(tenant_id: str, schedule_id: str) -> str:
    """A digest, because the two ids together can be longer than Temporal allows."""
    return f"schedule-{digest([tenant_id, schedule_id])[:32]}"


class TemporalSchedules:
    def __init__(self, database: Database, client: temporal.Client):
        self._database = database
        self._client = client
        self._turns = asyncio.Semaphore(_SYNCS_AT_ONCE)

    async def sync(self, tenant_id: str, schedule_id: str) -> None:
        """Makes Temporal agree with PostgreSQL. It is safe to repeat."""
        async with self._turns:
            await self._sync(tenant_id, schedule_id)

    async def _sync(self, tenant_id: str, schedule_id: str) -> None:
        async with self._database.reading() as tx:
            row = await tx.get(Schedule, (tenant_id, schedule_id))
        handle = self._client.get_schedule_handle(temporal_id(tenant_id, schedule_id))
        wanted = _definition(row) if row and row.next_at else None

        def update(found: temporal.ScheduleUpdateInput) -> temporal.ScheduleUpdate | None:
            assert wanted
            state, ahead = (
                found.description.schedule.state,
                found.description.info.next_action_times,
            )
            if state.note == wanted.state.note and not state.paused and len(ahead) >= _RENEW_BELOW:
                return None
            return temporal.ScheduleUpdate(wanted)

        try:
            if wanted:
                await handle.update(update, rpc_timeout=_RPC_TIMEOUT)
            else:
                await handle.delete(rpc_timeout=_RPC_TIMEOUT)
        except RPCError as error:
            if error.status != RPCStatusCode.NOT_FOUND:
                raise
            if wanted:
                await self._create(handle.id, wanted)

    async def _create(self, id: str, wanted: temporal.Schedule) -> None:
        with suppress(temporal.ScheduleAlreadyRunningError):
            await self._client.create_schedule(id, wanted, rpc_timeout=_RPC_TIMEOUT)


def _definition(row: Schedule) -> temporal.Schedule:
    spec = row.spec
    timing = f"{spec.cron} in {spec.timezone}" if spec.cron else f"every {spec.every_seconds} s"
    return temporal.Schedule(
        action=temporal.ScheduleActionStartWorkflow(
            names.SCHEDULE_WORKFLOW,
            names.ScheduleKey(row.tenant_id, row.id),
            id=temporal_id(row.tenant_id, row.id),
            task_queue=names.TASK_QUEUE,
            task_timeout=names.WORKFLOW_TASK_TIMEOUT,
            execution_timeout=timedelta(minutes=10),
        ),
        spec=_times_of(spec),
        # This is about the short workflows that fire. Whether runs overlap is decided in them.
        policy=temporal.SchedulePolicy(
            overlap=temporal.ScheduleOverlapPolicy.BUFFER_ONE, catchup_window=timedelta(seconds=10)
        ),
        state=temporal.ScheduleState(note=timing),
    )


def _times_of(spec: ScheduleSpec) -> temporal.ScheduleSpec:
    if spec.every_seconds:
        interval = temporal.ScheduleIntervalSpec(timedelta(seconds=spec.every_seconds))
        return temporal.ScheduleSpec(intervals=[interval])
    ahead = islice(times.cron_times(spec.cron or "", spec.timezone, now()), _TIMES_AHEAD)
    return temporal.ScheduleSpec(calendars=[_once(at) for at in ahead if at.year <= _LAST_YEAR])


def _once(at: datetime) -> temporal.ScheduleCalendarSpec:
    return temporal.ScheduleCalendarSpec(
        year=[temporal.ScheduleRange(at.year)],
        month=[temporal.ScheduleRange(at.month)],
        day_of_month=[temporal.ScheduleRange(at.day)],
        hour=[temporal.ScheduleRange(at.hour)],
        minute=[temporal.ScheduleRange(at.minute)],
    )
