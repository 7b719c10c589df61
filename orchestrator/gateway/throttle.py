"""What may still refuse a call that is authorised and approved: a dead server, or a rate limit."""

from orchestrator.db.database import Tx
from orchestrator.domain.calls import CallError
from orchestrator.domain.rates import RateLimit
from orchestrator.gateway.decide import Deny
from orchestrator.policy.limits import rates
from orchestrator.policy.limits.circuits import OPENS_AFTER_CALLS, TRIAL_EVERY, Circuits
from orchestrator.policy.rulebook import Rulebook
from orchestrator.runs.tables import Run
from orchestrator.tools.tables import Tool


async def refusal(
    tx: Tx, circuits: Circuits, rulebook: Rulebook, run: Run, tool: Tool, *, approved: bool
) -> Deny | None:
    """For a call's first attempt. None means that its grants have been charged."""
    # People's approval is not thrown away on a guess about the server.
    if not approved and not await circuits.lets_through(tx, tool):
        return Deny(
            CallError.TOOL_UNAVAILABLE,
            f"The last {OPENS_AFTER_CALLS} calls to this tool's server failed, so this one was "
            f"not sent. Try again in {TRIAL_EVERY.seconds} s.",
        )
    limits: dict[rates.Meter, RateLimit] = {
        ("grant", run.tenant_id, tool.id, agent_id): grant.conditions.rate_limit
        for agent_id in run.chain
        if (grant := rulebook.grant(agent_id, tool)) and grant.conditions.rate_limit
    }
    if exceeded := await rates.charge(tx, limits):
        limit = limits[exceeded.meter]
        return Deny(
            CallError.RATE_LIMITED,
            f"The grant of {exceeded.meter[-1]!r} allows {limit.calls} calls of this tool in "
            f"{limit.per_seconds:.10g} s. Try again in {exceeded.retry_after} s.",
        )
    return None
