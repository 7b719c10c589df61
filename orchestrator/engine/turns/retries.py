"""Decides whether and when to retry an agent after a fault."""

from datetime import timedelta

from orchestrator.domain import clock
from orchestrator.domain.clock import now, seconds_until
from orchestrator.domain.runs import AgentOutage
from orchestrator.domain.segments import AgentFault
from orchestrator.engine.runs import events, stream, transitions
from orchestrator.engine.runs.tables import Run
from orchestrator.infra.db.database import Tx

# An agent that breaks its protocol is unlikely to recover, so it gets only two retries.
_PROTOCOL_ERROR_DELAYS = (0.25, 0.5)
_OUTAGE_DELAYS = (0.5, 1, 2, 4, 5)
LONGEST_RETRY_AFTER_SECONDS = 600


class GiveUp(Exception):
    """The fault will not be retried, and the run fails with this message."""


async def schedule(tx: Tx, run: Run, fault: AgentFault) -> float:
    """Records the fault, and returns the seconds until the next attempt. Raises GiveUp."""
    if fault.code == "agent_unreachable":
        delay = await _schedule_after_outage(tx, run, fault)
    else:
        earlier = run.turn.faults - (run.turn.outage.attempts if run.turn.outage else 0)
        may_pass = fault.code == "agent_protocol_error" and not fault.is_final
        if not may_pass or earlier >= len(_PROTOCOL_ERROR_DELAYS):
            raise GiveUp(fault.message)
        delay = clock.delay(_PROTOCOL_ERROR_DELAYS[earlier])
    transitions.count_fault(run)
    return delay


def seconds_until_due(run: Run) -> float:
    """Returns the rest of the retry delay, since a signal can wake the workflow early."""
    return max(0, seconds_until(run.turn.outage.retry_at)) if run.turn.outage else 0


async def _schedule_after_outage(tx: Tx, run: Run, fault: AgentFault) -> float:
    earlier, moment = run.turn.outage, now()
    since, attempts = (earlier.since, earlier.attempts) if earlier else (moment, 0)
    until = since + timedelta(seconds=run.limits.retry_seconds)
    left = (until - moment).total_seconds()
    if left <= 0:
        waited = f" The run waited {(moment - since).total_seconds():,.0f} s for it."
        raise GiveUp(fault.message + (waited if earlier else ""))
    if fault.retry_after > max(left, LONGEST_RETRY_AFTER_SECONDS):
        raise GiveUp(f"{fault.message} It asks to wait {fault.retry_after:,.0f} s.")
    backoff = _OUTAGE_DELAYS[min(attempts, len(_OUTAGE_DELAYS) - 1)]
    delay = max(min(backoff, left), fault.retry_after)
    retry_at = moment + timedelta(seconds=delay)
    outage = AgentOutage(
        cause=fault.message,
        since=since,
        until=max(until, retry_at),
        retry_at=retry_at,
        attempts=attempts + 1,
    )
    transitions.set_outage(run, outage)
    if not earlier:
        # People follow the root run, so a sub-agent's outage is shown there too.
        for shown in {run, await tx.get_one(Run, run.root_run_id)}:
            stream.append(tx, shown, events.waiting_for_agent(run.agent_id, outage))
    return delay
