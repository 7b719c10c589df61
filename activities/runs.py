"""The activities of the run workflow."""

from functools import partial

from temporalio import activity

from activities.steps import Steps
from orchestrator.domain import temporal as names
from orchestrator.domain.temporal import ActivityResult, CallKey, ChildKey, SegmentKey
from orchestrator.engine.commands.recovery import RunRecovery
from orchestrator.engine.gateway.gateway import Gateway
from orchestrator.engine.turns.runner import TurnRunner


class RunActivities:
    def __init__(self, turns: TurnRunner, gateway: Gateway, recovery: RunRecovery, steps: Steps):
        self._steps = steps
        self._recovery = recovery
        self._turns = turns
        self._gateway = gateway

    @activity.defn(name=names.NEXT_SEGMENT)
    async def next_segment(self, key: SegmentKey) -> ActivityResult:
        step = partial(self._turns.next_segment, key)
        return await self._steps.run(key.lease, step, is_alone=True)

    @activity.defn(name=names.ATTEMPT_CALL)
    async def attempt_call(self, key: CallKey) -> ActivityResult:
        step = partial(self._gateway.attempt, key)
        return await self._steps.run(key.lease, step, is_alone=key.is_alone)

    @activity.defn(name=names.ABANDON_RUN)
    async def abandon_run(self, key: SegmentKey) -> ActivityResult:
        message = "The orchestrator could not go on with this run. The worker's log has the cause."
        await self._turns.abandon(key.run_id, "internal_error", message)
        return ActivityResult(run_ended=True)

    @activity.defn(name=names.REPLACE_CHILD)
    async def replace_child(self, child: ChildKey) -> ActivityResult:
        await self._recovery.replace_child(child.run_id, child.generation)
        return ActivityResult()
