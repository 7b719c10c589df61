"""Runs the Temporal worker."""

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import timedelta

from temporalio.client import Client
from temporalio.worker import UnsandboxedWorkflowRunner, Worker
from temporalio.workflow import NondeterminismError

from activities.interceptor import GRACEFUL_SHUTDOWN_TIMEOUT, HEARTBEAT_SECONDS, ActivityInterceptor
from activities.releases import ReleaseActivities
from activities.runs import RunActivities
from activities.schedules import ScheduleActivities
from activities.steps import MAX_LONG_WAITS
from activities.webhooks import WebhookActivities
from orchestrator.domain import temporal as names
from orchestrator.infra.workflows.leases import Leases
from workflows.release import EvaluationWorkflow, ReleaseWorkflow
from workflows.run import RunWorkflow
from workflows.schedule import ScheduleWorkflow
from workflows.webhook_delivery import DeliveryWorkflow

WORKFLOW_TASK_SLOTS = MAX_LONG_WAITS + 100


@asynccontextmanager
async def worker(
    temporal: Client,
    leases: Leases,
    runs: RunActivities,
    webhooks: WebhookActivities,
    releases: ReleaseActivities,
    schedules: ScheduleActivities,
) -> AsyncIterator[None]:
    running = Worker(
        temporal,
        task_queue=names.TASK_QUEUE,
        workflows=[
            RunWorkflow,
            DeliveryWorkflow,
            EvaluationWorkflow,
            ReleaseWorkflow,
            ScheduleWorkflow,
        ],
        activities=[
            runs.next_segment,
            runs.attempt_call,
            runs.abandon_run,
            runs.replace_child,
            webhooks.attempt_delivery,
            releases.advance_evaluation,
            releases.advance_release,
            schedules.fire_schedule,
        ],
        # The workflows have no state of their own and never block. The tests replay them in the
        # sandbox. Debug mode runs them on the event loop, which saves two thread switches a step,
        # and drops the deadlock timer, which a busy machine sets off.
        workflow_runner=UnsandboxedWorkflowRunner(),
        debug_mode=True,
        # A history that today's code cannot replay fails its workflow, which is then replaced.
        workflow_failure_exception_types=[NondeterminismError],
        interceptors=[ActivityInterceptor()],
        # Activities mostly wait for agents and tools. One tenant's full capacity takes half.
        max_concurrent_activities=2000,
        max_concurrent_local_activities=2000,
        max_concurrent_workflow_tasks=WORKFLOW_TASK_SLOTS,
        # A full cache evicts a workflow even in the middle of its task, which then times out and
        # is done again. So the cache must be much larger than the number of tasks.
        max_cached_workflows=2 * WORKFLOW_TASK_SLOTS,
        sticky_queue_schedule_to_start_timeout=timedelta(seconds=2),
        max_heartbeat_throttle_interval=timedelta(seconds=HEARTBEAT_SECONDS),
        graceful_shutdown_timeout=GRACEFUL_SHUTDOWN_TIMEOUT,
    )
    stopping = time.monotonic()
    try:
        async with running:
            try:
                yield
            finally:
                stopping = time.monotonic()
                leases.stop()
    finally:
        # Steps whose activity is on another worker get what is left of the same time.
        await leases.close(GRACEFUL_SHUTDOWN_TIMEOUT.total_seconds() - time.monotonic() + stopping)
