"""The activities of the run workflow."""

from functools import partial

from temporalio import activity

from orchestrator.domain import temporal as names
from orchestrator.domain.temporal import ActivityResult, CallKey, ChildKey, SegmentKey
from orchestrator.engine.commands.recovery import RunRecovery
from orchestrator.engine.gateway.gateway import Gateway
from orchestrator.engine.turns.runner import TurnRunner
from orchestrator.infra.workflows.leases import Leases, Step

# A local activity holds back its workflow's signals and timers, so it waits only briefly for a
# step that has others beside it. A step that is alone learns of a cancellation from PostgreSQL.
_SHORT_WAIT_SECONDS = 0.5
_LONG_WAIT_SECONDS = 60
MAX_LONG_WAITS = 300
"""Each holds one of the worker's workflow task slots, and hanging agents must not take them all."""


class RunActivities:
    def __init__(self, turns: TurnRunner, gateway: Gateway, recovery: RunRecovery, leases: Leases):
        self._leases = leases
        self._long_waits = 0
        self._recovery = recovery
        self._turns = turns
        self._gateway = gateway

    @activity.defn(name=names.NEXT_SEGMENT)
    async def next_segment(self, key: SegmentKey) -> ActivityResult:
        return await self._run(key.lease, partial(self._turns.next_segment, key), is_alone=True)

    @activity.defn(name=names.ATTEMPT_CALL)
    async def attempt_call(self, key: CallKey) -> ActivityResult:
        step = partial(self._gateway.attempt, key)
        return await self._run(key.lease, step, is_alone=key.is_alone)

    @activity.defn(name=names.ABANDON_RUN)
    async def abandon_run(self, key: SegmentKey) -> ActivityResult:
        message = "The orchestrator could not go on with this run. The worker's log has the cause."
        await self._turns.abandon(key.run_id, "internal_error", message)
        return ActivityResult(run_ended=True)

    @activity.defn(name=names.REPLACE_CHILD)
    async def replace_child(self, child: ChildKey) -> ActivityResult:
        await self._recovery.replace_child(child.run_id, child.generation)
        return ActivityResult()

    async def _run(self, lease: str, step: Step, *, is_alone: bool) -> ActivityResult:
        if not activity.info().is_local:
            return await self._leases.run(lease, step)
        if not is_alone or self._long_waits >= MAX_LONG_WAITS:
            return await self._leases.run(lease, step, _SHORT_WAIT_SECONDS)
        self._long_waits += 1
        try:
            return await self._leases.run(lease, step, _LONG_WAIT_SECONDS)
        finally:
            self._long_waits -= 1
