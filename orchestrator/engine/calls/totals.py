"""Keeps the totals in step with the ledger. The caller holds the run's lock."""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

from orchestrator.domain.calls import CallStatus
from orchestrator.engine.calls.tables import Call
from orchestrator.engine.runs.tables import Run
from orchestrator.governance.policy.snapshot import PolicyCache, PolicySnapshot
from orchestrator.governance.totals import entries
from orchestrator.governance.totals.shares import Subject
from orchestrator.governance.totals.tables import Total
from orchestrator.infra.db.database import Tx

# A step's statement sees the version as it was when the statement began, which is before it takes
# the lock. A total saved in between would miss the call. This function reads it under the lock.
_STILL_CURRENT = "holds_config_version($1, $2, $3)"


def subject_of(run: Run, call: Call) -> Subject:
    return Subject(
        call.tool_name,
        call.arguments,
        run.owner_id,
        run.user_id,
        run.chain,
        run.conversation,
        is_dry_run=run.rehearsal is not None,
        call_id=call.id,
    )


class CallTotals:
    def __init__(self, policy_cache: PolicyCache):
        self._policy_cache = policy_cache
        self._held: WeakKeyDictionary[Tx, PolicySnapshot] = WeakKeyDictionary()

    async def lock_limits(self, tx: Tx, run: Run, call: Call) -> Sequence[Total]:
        """Comes before the decision, so that calls side by side cannot each fit under a limit."""
        return await self._lock(tx, run, call, limits=True)

    async def snapshot(self, tx: Tx, run: Run) -> PolicySnapshot:
        """The totals then stay as they are until the transaction ends.

        A tenant with no totals takes the lock too, or its first total would miss this call.
        """
        if tx not in self._held:
            key = entries.tenant_lock(run.tenant_id)
            await tx.share(key)
            held = self._held[tx] = await self._policy_cache.current(tx, run.tenant_id)
            tx.require_at_commit(_STILL_CURRENT, key, run.tenant_id, held.version)
        return self._held[tx]

    async def reserve(self, tx: Tx, run: Run, call: Call, locked: Sequence[Total]) -> None:
        for total in locked:
            await entries.add(tx, total, subject_of(run, call))

    async def after_attempt(self, tx: Tx, run: Run, call: Call) -> None:
        """Removes a call from the totals if it never reached its tool."""
        if not call.may_have_run:
            for total in await self.lock_limits(tx, run, call):
                await entries.remove(tx, total, subject_of(run, call))
        else:
            await self.snapshot(tx, run)  # A total that is being saved must see how the call ends.

    async def count_in_all_limits(self, tx: Tx, run: Run, call: Call) -> None:
        await self.reserve(tx, run, call, await self.lock_limits(tx, run, call))

    async def count_if_succeeded(self, tx: Tx, run: Run, call: Call) -> None:
        # A preview is not the agent's own work, so it must not meet a precondition for it.
        if call.status is CallStatus.SETTLED and call.error is None and not run.is_preview:
            await self.reserve(tx, run, call, await self._lock(tx, run, call, limits=False))

    async def _lock(self, tx: Tx, run: Run, call: Call, *, limits: bool) -> Sequence[Total]:
        covering = (await self.snapshot(tx, run)).totals_by_tool.get(call.tool_name, ())
        if totals := [total for total in covering if total.spec.is_limit == limits]:
            await entries.lock(tx, totals, subject_of(run, call))
        return totals
