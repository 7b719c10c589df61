"""The workflow of a run: get a segment from the agent, run its tool calls, and repeat."""

import asyncio

from temporalio import workflow
from temporalio.exceptions import ActivityError

with workflow.unsafe.imports_passed_through():
    from orchestrator.domain import temporal as names
    from orchestrator.domain.temporal import ActivityResult, CallKey, SegmentKey

from workflows.activity_loop import ActivityLoop, execute


@workflow.defn(name=names.RUN_WORKFLOW)
class RunWorkflow:
    def __init__(self) -> None:
        self._loop = ActivityLoop()

    @workflow.run
    async def run(self, key: SegmentKey) -> None:
        try:
            await self._take_turn(key)
        except ActivityError:
            await execute(names.ABANDON_RUN, key)
            raise

    async def _take_turn(self, key: SegmentKey) -> None:
        while True:
            segment = ActivityResult(calls=key.calls)
            if not key.calls:
                segment = await self._loop.until_done(names.NEXT_SEGMENT, key)
            if segment.run_ended or any(c.run_ended for c in await self._run_calls(key, segment)):
                return
            key = SegmentKey(key.run_id, key.segment + 1)
            if workflow.info().is_continue_as_new_suggested():
                workflow.continue_as_new(key)

    async def _run_calls(self, key: SegmentKey, segment: ActivityResult) -> list[ActivityResult]:
        """Runs the segment's calls concurrently. Each may wait for an approval or a child run."""
        calls = [
            CallKey(key.run_id, key.segment, position, is_alone=segment.calls == 1)
            for position in range(segment.calls)
        ]
        return await asyncio.gather(
            *(self._loop.until_done(names.ATTEMPT_CALL, call) for call in calls)
        )

    @workflow.signal(name=names.SURFACE_RESOLVE)
    def surface_resolve(self, surface_id: str) -> None:
        self._loop.settled_surfaces.add(surface_id)

    @workflow.signal(name=names.RUN_CONTROL)
    def run_control(self) -> None:
        self._loop.control_signals += 1
