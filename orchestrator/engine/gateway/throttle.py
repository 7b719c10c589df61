"""Applies circuit breakers and rate limits to an authorised call."""

from sqlalchemy import select

from orchestrator.domain.calls import CallError, CallStatus
from orchestrator.domain.rate_limits import RateLimit
from orchestrator.domain.temporal import Wait
from orchestrator.engine.calls import ledger, open_calls
from orchestrator.engine.calls.tables import Call
from orchestrator.engine.gateway.decision import Deny
from orchestrator.engine.runs.tables import Run, Turn
from orchestrator.governance.limits import rates
from orchestrator.governance.limits.circuits import OPENS_AFTER_CALLS, TRIAL_EVERY, CircuitBreakers
from orchestrator.governance.policy.snapshot import PolicySnapshot
from orchestrator.infra.db.database import Tx
from orchestrator.infra.outbox.outbox import Outbox, Topic
from orchestrator.infra.resources.change import Change
from orchestrator.registry.tools.tables import Tool


async def before_asking(tx: Tx, snapshot: PolicySnapshot, run: Run, tool: Tool) -> Deny | None:
    """Denies a call whose rate limit is used up, before anyone is asked. Charges nothing."""
    if await open_calls.has_too_many_waiting(tx, run):
        return Deny(
            CallError.RATE_LIMITED,
            f"{open_calls.MAX_WAITING:,} of your calls wait for people, and this one would too. "
            "Try again when some have been answered, or cancel their runs.",
        )
    limits = _limits(snapshot, run, tool)
    exceeded = await rates.check(tx, limits)
    return _rate_limited(limits, exceeded) if exceeded else None


async def before_sending(
    tx: Tx,
    circuits: CircuitBreakers,
    snapshot: PolicySnapshot,
    run: Run,
    call: Call,
    tool: Tool,
    *,
    approved: bool,
) -> Deny | Wait | None:
    """Runs before a call's first attempt. Returns None once the rate limits are charged."""
    # An approved call skips the circuit breaker, so that a guess does not waste the approval.
    if not approved and not await circuits.allows_call(tx, tool):
        return Deny(
            CallError.TOOL_UNAVAILABLE,
            f"The last {OPENS_AFTER_CALLS} calls to this tool's server failed, so this one was "
            f"not sent. Try again in {TRIAL_EVERY.seconds} s.",
        )
    limits = _limits(snapshot, run, tool)
    if (exceeded := await rates.charge(tx, limits)) is None:
        return None
    if call.approval_id:  # People approved this call, so it waits instead of failing.
        cause = f"the rate limit on the grant of {exceeded.meter[-1]!r} is used up"
        return ledger.delay(tx, run, call, exceeded.seconds, cause)
    return _rate_limited(limits, exceeded)


async def wake_delayed_calls(outbox: Outbox, change: Change) -> None:
    """Wakes rate-limited calls, so that a raised limit or a revoked grant applies at once."""
    if not change.touched("grants", "stops"):
        return
    delayed = (
        select(Call.run_id)
        .filter_by(status=CallStatus.DECLARED, attempt=0, faults=0)
        .join(Run, Run.id == Call.run_id)
        .join(Turn, (Turn.run_id == Call.run_id) & (Turn.segment == Call.segment))
        .where(Run.tenant_id == change.tenant_id, Run.finished_at.is_(None))
        .where(Call.approval_id.is_not(None))
    )
    for run_id in set(await change.tx.scalars(delayed)):
        outbox.send(change.tx, Topic.RUN_STEERED, run_id)


def _limits(snapshot: PolicySnapshot, run: Run, tool: Tool) -> dict[rates.Meter, RateLimit]:
    return {
        ("grant", run.tenant_id, tool.id, agent_id): grant.conditions.rate_limit
        for agent_id in run.chain
        if (grant := snapshot.grant(agent_id, tool)) and grant.conditions.rate_limit
    }


def _rate_limited(limits: dict[rates.Meter, RateLimit], exceeded: rates.Exceeded) -> Deny:
    limit = limits[exceeded.meter]
    return Deny(
        CallError.RATE_LIMITED,
        f"The grant of {exceeded.meter[-1]!r} allows {limit.calls} calls of this tool in "
        f"{limit.per_seconds:.10g} s. Try again in {exceeded.retry_after} s.",
    )
