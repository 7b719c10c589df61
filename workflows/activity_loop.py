"""Repeats an activity until its work is done, and waits for signals and timers in between."""

import asyncio
from contextlib import suppress
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy, WorkflowIDReusePolicy
from temporalio.exceptions import (
    ChildWorkflowError,
    FailureError,
    WorkflowAlreadyStartedError,
)

with workflow.unsafe.imports_passed_through():
    from orchestrator.domain.temporal import (
        HEARTBEAT_TIMEOUT,
        REPLACE_CHILD,
        RUN_WORKFLOW,
        WORKFLOW_TASK_TIMEOUT,
        ActivityResult,
        CallKey,
        ChildKey,
        SegmentKey,
        StageKey,
        Wait,
        workflow_id,
    )

# Activities enforce their own timeouts, so this only has to exceed the longest of them.
_LONGEST_ACTIVITY = timedelta(hours=25)
# The server ends a workflow task after 30 minutes. A step's local activity returns long before.
_LONGEST_LOCAL_ACTIVITY = timedelta(minutes=25)
# An outage is waited out however long it lasts. Other errors become final in the interceptor.
_RETRIES = RetryPolicy(
    initial_interval=timedelta(seconds=0.25), maximum_interval=timedelta(seconds=5)
)
_ONCE = RetryPolicy(maximum_attempts=1)


async def execute(
    activity: str, key: SegmentKey | CallKey | ChildKey | StageKey | str
) -> ActivityResult:
    step: ActivityResult = await workflow.execute_activity(
        activity,
        key,
        result_type=ActivityResult,
        start_to_close_timeout=_LONGEST_ACTIVITY,
        heartbeat_timeout=HEARTBEAT_TIMEOUT,
        retry_policy=_RETRIES,
    )
    return step


async def _execute_step(activity: str, key: SegmentKey | CallKey) -> ActivityResult:
    """Begins with a local activity. An ordinary one retries it, or waits for a slow step."""
    try:
        step: ActivityResult = await workflow.execute_local_activity(
            activity,
            key,
            result_type=ActivityResult,
            start_to_close_timeout=_LONGEST_LOCAL_ACTIVITY,
            retry_policy=_ONCE,
        )
    except FailureError:
        return await execute(activity, key)
    return await execute(activity, key) if step.still_running else step


async def _run_child(child: ChildKey) -> None:
    try:
        await workflow.execute_child_workflow(
            RUN_WORKFLOW,
            SegmentKey(child.run_id),
            id=workflow_id(child.run_id, child.generation),
            id_reuse_policy=WorkflowIDReusePolicy.REJECT_DUPLICATE,
            task_timeout=WORKFLOW_TASK_TIMEOUT,
        )
    except (ChildWorkflowError, WorkflowAlreadyStartedError):
        await execute(REPLACE_CHILD, child)


class ActivityLoop:
    """Signals only wake the workflow. Answers are in PostgreSQL, so repeats are harmless."""

    def __init__(self) -> None:
        self.settled_surfaces: set[str] = set()
        self.control_signals = 0

    async def until_done(self, activity: str, key: SegmentKey | CallKey) -> ActivityResult:
        while True:
            control_signals = self.control_signals
            if (step := await _execute_step(activity, key)).wait is None:
                return step
            if step.wait.child_run_id:
                await _run_child(ChildKey(step.wait.child_run_id, step.wait.child_generation))
            else:
                await self._wait(step.wait, control_signals)

    async def until_done_or_continue_as_new(
        self, activity: str, key: StageKey | str, argument: str
    ) -> ActivityResult:
        """Like `until_done`, but continues as new with `argument` when the history gets long."""
        while True:
            control_signals = self.control_signals
            if (step := await execute(activity, key)).wait is None:
                return step
            await self._wait(step.wait, control_signals)
            if workflow.info().is_continue_as_new_suggested():
                workflow.continue_as_new(argument)

    async def _wait(self, wait: Wait, control_signals: int) -> None:
        if wait.seconds == 0:
            return
        with suppress(asyncio.TimeoutError):
            await workflow.wait_condition(
                lambda: (
                    wait.surface_id in self.settled_surfaces
                    or self.control_signals > control_signals
                ),
                timeout=wait.seconds,
            )
        self.settled_surfaces.discard(wait.surface_id or "")
