"""Executes `invoke_agent`: starts a child run, and settles the call when that run ends."""

from orchestrator.domain.calls import CallError, ToolResult
from orchestrator.domain.handoffs import HANDOFF
from orchestrator.domain.principals import agent_actor
from orchestrator.domain.runs import Protocol, RunStatus
from orchestrator.domain.temporal import Wait
from orchestrator.engine.calls import ledger, sent_calls, transitions
from orchestrator.engine.calls.tables import Call
from orchestrator.engine.gateway.admit import Admitted
from orchestrator.engine.runs import retrying
from orchestrator.engine.runs.lifecycle import Lifecycle
from orchestrator.engine.runs.tables import Run
from orchestrator.infra.audit import trail
from orchestrator.infra.audit.trail import EventType
from orchestrator.infra.db.database import Tx
from orchestrator.infra.keyring import Keyring
from orchestrator.infra.workflows import generations
from orchestrator.registry.agents import credential_checks, versions
from orchestrator.registry.agents.tables import Agent, AgentVersion


class Delegations:
    def __init__(self, lifecycle: Lifecycle, keyring: Keyring):
        self._keyring = keyring
        self._lifecycle = lifecycle

    async def begin(self, tx: Tx, admitted: Admitted) -> Wait | None:
        """Starts the child run in the admitting transaction, so that it is recorded first."""
        run, call = admitted.run, admitted.call
        live = admitted.snapshot.agents[call.arguments["agentId"]]
        agent = await _requested_version(tx, run, live, call, self._keyring)
        if agent is None:
            message = "The agent has no such version, or has moved since. Name its latest."
            ledger.fail(tx, run, call, CallError.TOOL_UNAVAILABLE, message)
            return None
        failed = None
        if run.retried and run.assignment and run.assignment.hands_over:
            failed = await sent_calls.last_delegated(tx, run.retried)
        if failed and (change := await retrying.incompatible_change(tx, failed, agent.spec)):
            ledger.fail(tx, run, call, CallError.TOOL_UNAVAILABLE, change)
            return None
        child = await self._lifecycle.delegate(
            tx,
            run,
            agent,
            call.arguments["message"],
            call.arguments.get("state", {}),
            (call.id, call.declared_id),
            failed,
            is_handoff=run.protocol is Protocol.MANIFEST and bool(call.arguments.get(HANDOFF)),
        )
        transitions.delegate(call, child.id)
        _audit(tx, run, child, EventType.DELEGATION_START)
        return Wait(child_run_id=child.id)

    async def collect(self, tx: Tx, run: Run, call: Call) -> Wait | None:
        child = await tx.get_one(Run, call.child_run_id)
        if not child.finished_at:
            generation = await generations.current(tx, child.id)
            return Wait(child_run_id=child.id, child_generation=generation)
        _audit(tx, run, child, EventType.DELEGATION_FINISH)
        ledger.add_work(run, call, child.turn.worked_seconds)
        if child.status is RunStatus.COMPLETED and child.takeover:
            # Its messages are in the transcript already, and every message stands there once.
            ledger.succeed(tx, run, call, ToolResult(structured={"runId": child.id}))
            return None
        if child.status is RunStatus.COMPLETED:
            await tx.refresh(child, ["output"])
            reply = [{"type": "text", "text": child.output}]
            about = {"runId": child.id, "state": child.turn.state}
            ledger.succeed(tx, run, call, ToolResult(content=reply, structured=about))
            return None
        code, cause = CallError.CANCELLED, "The run was cancelled."
        if error := child.error:
            incomplete = error.code == CallError.DELEGATION_INCOMPLETE
            code = CallError.DELEGATION_INCOMPLETE if incomplete else CallError.DELEGATION_FAILED
            cause = f"The agent {child.agent_id!r} failed with {error.code}: {error.message}"
        calls = await sent_calls.describe_calls(tx, child)
        what_ran = f"These calls were sent: {calls}." if calls else "No tool ran."
        ledger.fail(tx, run, call, code, f"{cause} {what_ran}")
        return None


async def _requested_version(
    tx: Tx, run: Run, agent: Agent, call: Call, keyring: Keyring
) -> Agent | AgentVersion | None:
    """Returns the agent, or the version of it that a manifest names.

    Grants were given for the agent's current address, so a version at another address is refused.
    """
    number = call.arguments.get("version")
    if run.protocol is not Protocol.MANIFEST or not isinstance(number, int):
        return agent
    asked = await versions.find(tx, agent, number)
    if asked is None or credential_checks.uses_withdrawn_credential(asked, agent, keyring):
        return None
    return (
        asked
        if versions.was_live(agent, number) and asked.spec.has_same_addresses(agent.spec)
        else None
    )


def _audit(tx: Tx, run: Run, child: Run, type: EventType) -> None:
    data = {
        "callId": child.parent_call_id,
        "childRunId": child.id,
        "agentId": child.agent_id,
        "chain": child.chain,
        "protocol": child.protocol,
        "status": child.status if child.finished_at else None,
        **({HANDOFF: True} if child.takeover else {}),
    }
    trail.record(tx, run.scope, type, agent_actor(run.agent_id), data)
