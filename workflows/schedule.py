"""The workflow that a Temporal Schedule starts at each of its times."""

from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy

with workflow.unsafe.imports_passed_through():
    from orchestrator.domain import temporal as names
    from orchestrator.domain.temporal import ScheduleKey


@workflow.defn(name=names.SCHEDULE_WORKFLOW)
class ScheduleWorkflow:
    @workflow.run
    async def run(self, key: ScheduleKey) -> None:
        await workflow.execute_activity(
            names.FIRE_SCHEDULE,
            key,
            start_to_close_timeout=timedelta(minutes=2),
            heartbeat_timeout=names.HEARTBEAT_TIMEOUT,
            retry_policy=RetryPolicy(maximum_interval=timedelta(seconds=30)),
        )
