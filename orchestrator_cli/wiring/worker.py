"""Builds the Temporal worker."""

from datetime import timedelta

from temporalio.client import Client
from temporalio.worker import Worker
from temporalio.worker.workflow_sandbox import SandboxedWorkflowRunner, SandboxRestrictions
from temporalio.workflow import NondeterminismError

from activities.interceptor import GRACEFUL_SHUTDOWN_TIMEOUT, HEARTBEAT_SECONDS, ActivityInterceptor
from activities.releases import ReleaseActivities
from activities.runs import RunActivities
from activities.webhooks import WebhookActivities
from orchestrator.domain import temporal as names
from workflows.release import EvaluationWorkflow, ReleaseWorkflow
from workflows.run import RunWorkflow
from workflows.webhook_delivery import DeliveryWorkflow

# The workflow modules have no state of their own, and importing them for each run took 5 ms.
_SANDBOX = SandboxedWorkflowRunner(
    restrictions=SandboxRestrictions.default.with_passthrough_modules("workflows", "orchestrator")
)


def worker(
    temporal: Client, runs: RunActivities, webhooks: WebhookActivities, releases: ReleaseActivities
) -> Worker:
    return Worker(
        temporal,
        task_queue=names.TASK_QUEUE,
        workflows=[RunWorkflow, DeliveryWorkflow, EvaluationWorkflow, ReleaseWorkflow],
        activities=[
            runs.next_segment,
            runs.attempt_call,
            runs.abandon_run,
            runs.replace_child,
            webhooks.attempt_delivery,
            releases.advance_evaluation,
            releases.advance_release,
        ],
        workflow_runner=_SANDBOX,
        # A history that today's code cannot replay fails its workflow, which is then replaced.
        workflow_failure_exception_types=[NondeterminismError],
        interceptors=[ActivityInterceptor()],
        # Activities mostly wait for agents and tools. One tenant's full capacity takes half.
        max_concurrent_activities=2000,
        max_cached_workflows=200,
        sticky_queue_schedule_to_start_timeout=timedelta(seconds=2),
        max_heartbeat_throttle_interval=timedelta(seconds=HEARTBEAT_SECONDS),
        graceful_shutdown_timeout=GRACEFUL_SHUTDOWN_TIMEOUT,
    )
