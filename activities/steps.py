"""Decides how long a local activity waits for its step before an ordinary activity takes over."""

import time

from temporalio import activity

from orchestrator.domain.temporal import ActivityResult
from orchestrator.infra.workflows.leases import Leases, Step

# A local activity holds back its workflow's signals and timers, so it waits only briefly for a
# step that has others beside it. A step that is alone learns of a cancellation from PostgreSQL.
_SHORT_WAIT_SECONDS = 0.5
_LONG_WAIT_SECONDS = 60
_OVERLOAD_SECONDS = 30
MAX_LONG_WAITS = 200
"""Each holds one of the worker's workflow task slots, and hanging agents must not take them all."""


class Steps:
    def __init__(self, leases: Leases):
        self._leases = leases
        self._long_waits = 0
        self._overloaded_until = 0.0

    async def run(self, lease: str, step: Step, *, is_alone: bool) -> ActivityResult:
        if not activity.info().is_local:
            return await self._leases.run(lease, step)
        if self._leases.has_attempt(lease):
            # The workflow task that began it has timed out, and redoing such tasks adds to the
            # load. An ordinary activity's heartbeat may be much later than a task's.
            self._overloaded_until = time.monotonic() + _OVERLOAD_SECONDS
        is_busy = self._long_waits >= MAX_LONG_WAITS or time.monotonic() < self._overloaded_until
        if is_busy or not is_alone:
            return await self._leases.run(lease, step, _SHORT_WAIT_SECONDS)
        self._long_waits += 1
        try:
            return await self._leases.run(lease, step, _LONG_WAIT_SECONDS)
        finally:
            self._long_waits -= 1
