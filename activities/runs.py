from temporalio import activity

from orchestrator.domain import temporal as names
from orchestrator.domain.temporal import CallKey, SegmentKey, Step
from orchestrator.gateway.gateway import Gateway
from orchestrator.turns.turns import Turns


class RunActivities:
    def __init__(self, turns: Turns, gateway: Gateway):
        self._turns = turns
        self._gateway = gateway

    @activity.defn(name=names.NEXT_SEGMENT)
    async def next_segment(self, key: SegmentKey) -> Step:
        return await self._turns.next_segment(key)

    @activity.defn(name=names.ATTEMPT_CALL)
    async def attempt_call(self, key: CallKey) -> Step:
        return await self._gateway.attempt(key)

    @activity.defn(name=names.ABANDON_RUN)
    async def abandon_run(self, key: SegmentKey) -> Step:
        message = "The orchestrator could not go on with this run. The worker's log has the cause."
        await self._turns.abandon(key.run_id, "internal_error", message)
        return Step(run_ended=True)
