"""From a declared call to an executing one, in the transaction that holds the run's lock."""

import time
from dataclasses import dataclass
from datetime import timedelta

from orchestrator.access.tables import User
from orchestrator.audit import trail
from orchestrator.calls import ledger
from orchestrator.calls.tables import Call
from orchestrator.db.database import Tx
from orchestrator.domain.calls import CallError, CallStatus
from orchestrator.domain.clock import now
from orchestrator.domain.json import JsonObject
from orchestrator.domain.people import agent_actor
from orchestrator.domain.temporal import Wait
from orchestrator.gateway.decide import Cleared, Decider, Deny, Proposal
from orchestrator.gateway.people import People
from orchestrator.policy.cedar import Caller
from orchestrator.policy.rulebook import Rulebook, Rulebooks
from orchestrator.runs.tables import Run
from orchestrator.tools.tables import Tool

# Shorter than the heartbeat timeout: an attempt that is taken for dead can no longer send.
SEND_WITHIN_SECONDS = 5


@dataclass(frozen=True)
class Admitted:
    """Leave to send this call once, before `send_by` on the monotonic clock."""

    run: Run
    call: Call
    tool: Tool
    rulebook: Rulebook
    send_by: float


class Admission:
    def __init__(self, rulebooks: Rulebooks, decider: Decider, people: People):
        self._rulebooks = rulebooks
        self._decider = decider
        self._people = people

    async def admit(self, tx: Tx, run: Run, call: Call) -> Admitted | Wait | None:
        """None means that the call has settled."""
        if run.cancelled_by:
            ledger.fail(tx, run, call, CallError.CANCELLED, "The run was cancelled.")
            return None
        if run.paused:
            return Wait()
        rulebook, decision = await self.decide(tx, run, call)
        if isinstance(decision, Deny):
            audit_decision(tx, run, call, decision, "deny")
            ledger.fail(tx, run, call, decision.code, decision.message)
            return None
        if call.maybe_ran and not decision.tool.is_safe_to_repeat:
            return await self._people.ask_outcome(tx, run, call, "It is no longer idempotent.")
        if decision.requirements and not await self._people.have_approved(tx, call, decision):
            audit_decision(tx, run, call, decision, "ask")
            return await self._people.ask_approval(tx, run, call, decision)

        send_by = time.monotonic() + SEND_WITHIN_SECONDS
        ledger.move(call, CallStatus.EXECUTING)
        call.attempt += 1
        call.send_by = now() + timedelta(seconds=SEND_WITHIN_SECONDS)
        call.requirements = decision.requirements
        call.read_only = decision.tool.is_read_only
        call.safe_to_repeat = decision.tool.is_safe_to_repeat
        audit_decision(tx, run, call, decision, "allow")
        return Admitted(run, call, decision.tool, rulebook, send_by)

    async def decide(self, tx: Tx, run: Run, call: Call) -> tuple[Rulebook, Deny | Cleared]:
        """As things stand at this moment."""
        rulebook = await self._rulebooks.current(tx, run.tenant_id)
        owner = await tx.get(User, (run.tenant_id, run.owner_id))
        if owner is None:
            return rulebook, Deny(CallError.DENIED, f"The user {run.owner_id!r} was deleted.")
        tool = rulebook.tools.get(call.tool_name)
        proposal = Proposal(
            tool_name=call.tool_name,
            arguments=call.arguments,
            edited_under=call.edited_under,
            caller=Caller(run.user_id, owner.spec.groups, run.chain),
            owner_id=run.owner_id,
            unreadable=call.unreadable,
            repeats_unknown_write=bool(tool and not tool.is_read_only)
            and await ledger.repeats_unknown_write(tx, call),
        )
        decision = self._decider.decide(rulebook, proposal)
        if isinstance(decision, Cleared) and decision.requirements:
            return rulebook, await self._people.obstacle(tx, run, decision) or decision
        return rulebook, decision


def audit_decision(tx: Tx, run: Run, call: Call, decision: Deny | Cleared, verdict: str) -> None:
    data: JsonObject = {
        "callId": call.id,
        "verdict": verdict,
        "policies": list(decision.policies),
        "userId": run.user_id,
        "chain": run.chain,
    }
    if isinstance(decision, Deny):
        data |= {"error": decision.code, "reason": decision.message}
    elif decision.reasons:
        data["reason"] = " ".join(reason.message for reason in decision.reasons)
        data["approvalPolicies"] = [r.policy for r in decision.requirements if r.policy]
    if verdict == "allow":
        data |= {"attempt": call.attempt, "approvalId": call.approval_id}
    trail.record(
        tx,
        run.scope,
        trail.EventType.TOOL_DECISION,
        agent_actor(run.agent_id),
        data,
        tool=call.tool_name,
        arguments=call.salted_arguments,
    )
