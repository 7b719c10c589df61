"""The activity of the workflow that fires a schedule."""

from temporalio import activity

from orchestrator.domain import temporal as names
from orchestrator.domain.temporal import ScheduleKey
from orchestrator.operations.schedules.firing import Firing


class ScheduleActivities:
    def __init__(self, firing: Firing):
        self._firing = firing

    @activity.defn(name=names.FIRE_SCHEDULE)
    async def fire_schedule(self, key: ScheduleKey) -> None:
        await self._firing.fire(key.tenant_id, key.schedule_id, activity.info().scheduled_time)
