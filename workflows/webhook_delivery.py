"""The workflow that delivers one notification to a webhook, with retries."""

from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy

with workflow.unsafe.imports_passed_through():
    from orchestrator.domain import temporal as names
    from orchestrator.domain.temporal import ActivityResult


@workflow.defn(name=names.DELIVERY_WORKFLOW)
class DeliveryWorkflow:
    @workflow.run
    async def run(self, delivery_id: str) -> None:
        while True:
            # If the receiver fails, the activity returns a wait. Temporal retries only our own
            # outages.
            result: ActivityResult = await workflow.execute_activity(
                names.ATTEMPT_DELIVERY,
                delivery_id,
                result_type=ActivityResult,
                start_to_close_timeout=timedelta(minutes=2),
                heartbeat_timeout=names.HEARTBEAT_TIMEOUT,
                retry_policy=RetryPolicy(maximum_interval=timedelta(seconds=30)),
            )
            if result.wait is None:
                return
            if result.wait.seconds:
                await workflow.sleep(result.wait.seconds)
            if workflow.info().is_continue_as_new_suggested():
                workflow.continue_as_new(delivery_id)
