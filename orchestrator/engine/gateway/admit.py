"""Admits a declared call: decides it, asks for approvals, applies limits, and marks it executing.

All of this happens in one transaction, which holds the run's lock.
"""

import time
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from orchestrator.domain.calls import CallError, NotSent
from orchestrator.domain.clock import now, seconds_until
from orchestrator.domain.facts import NO_FACTS
from orchestrator.domain.guardrails import Stage
from orchestrator.domain.json import Json, JsonObject
from orchestrator.domain.principals import agent_actor
from orchestrator.domain.runs import Protocol
from orchestrator.domain.temporal import Wait
from orchestrator.engine.calls import ledger, transitions
from orchestrator.engine.calls.tables import Call
from orchestrator.engine.calls.totals import CallTotals
from orchestrator.engine.gateway import dry_run, service_requests, throttle, tool_changes
from orchestrator.engine.gateway.approvals import Approvals
from orchestrator.engine.gateway.checks.account import check_accounts
from orchestrator.engine.gateway.decide import decide
from orchestrator.engine.gateway.decision import Cleared, Deny, Proposal, TreeSize
from orchestrator.engine.gateway.elicitations import call_digest
from orchestrator.engine.gateway.explain import explanation_of
from orchestrator.engine.gateway.facts import history
from orchestrator.engine.gateway.facts.gather import with_facts
from orchestrator.engine.gateway.screening import Unscreened
from orchestrator.engine.gateway.service_requests import ServiceReplies, ServiceRequest
from orchestrator.engine.gateway.tool_changes import Listing, NeedsListing
from orchestrator.engine.runs import queries
from orchestrator.engine.runs.tables import Run
from orchestrator.governance.limits.circuits import CircuitBreakers
from orchestrator.governance.policy.cedar import Caller
from orchestrator.governance.policy.snapshot import PolicyCache, PolicySnapshot
from orchestrator.identity.tables import User
from orchestrator.infra.audit import trail
from orchestrator.infra.db.database import Tx
from orchestrator.registry.connections.access import ConnectionAccess
from orchestrator.registry.connections.spec import OAuthServer
from orchestrator.registry.tools.client_tools import client_tool
from orchestrator.registry.tools.tables import (
    APPROVE_RELEASE,
    APPROVE_STEP,
    INVOKE_AGENT,
    Definition,
    Tool,
    ToolKind,
)

# This is shorter than the heartbeat timeout, so an attempt that is presumed dead cannot send.
SEND_WITHIN_SECONDS = 5


@dataclass(frozen=True)
class Admitted:
    """Permission to send the call once, before `send_by` on the monotonic clock."""

    run: Run
    call: Call
    tool: Tool
    snapshot: PolicySnapshot
    send_by: float
    account_created_at: datetime | None
    """Distinguishes the run's account from a deleted account that had the same id."""


@dataclass(frozen=True)
class Decided:
    """A decision about a stored call, with the context that its audit event needs."""

    run: Run
    call: Call
    snapshot: PolicySnapshot
    proposal: Proposal
    decision: Deny | Cleared
    account_created_at: datetime | None

    def audit(self, tx: Tx, **more: Json) -> None:
        call, caller, arguments = self.call, self.proposal.caller, self.call.salted_arguments
        about: JsonObject = {
            "callId": call.id,
            "userId": caller.user_id,
            "groups": caller.groups,
            "chain": caller.chain,
            "evaluationId": self.run.evaluation_id,
        }
        if caller.account_id != caller.user_id:
            about |= {"accountId": caller.account_id, "hasNamesake": caller.has_namesake}
        about |= history.for_audit_event(self.snapshot, self.proposal)
        facts = self.proposal.facts
        explanation = explanation_of(self.snapshot, self.proposal, self.decision)
        if self.proposal.client_tool and self.snapshot.tool(call.tool_name) is None:
            more["clientTool"] = True
        trail.record(
            tx,
            self.run.scope,
            trail.EventType.TOOL_DECISION,
            agent_actor(self.run.agent_id),
            about | explanation.dump() | more,
            tool=call.tool_name,
            arguments=arguments,
            facts=None if facts is NO_FACTS else facts.dump(),
            is_first=call.decided_digest != arguments.digest and not call.unreadable,
        )
        transitions.record_decision(call, arguments.digest, explanation.verdict)

    def refuse(self, tx: Tx, denial: Deny) -> None:
        replace(self, decision=denial).audit(tx)
        message = f"{denial.message} {denial.detail}" if denial.detail else denial.message
        ledger.fail(tx, self.run, self.call, denial.code, message)


class Admission:
    def __init__(
        self,
        policy_cache: PolicyCache,
        approvals: Approvals,
        circuits: CircuitBreakers,
        connections: ConnectionAccess,
    ):
        self._connections = connections
        self._policy_cache = policy_cache
        self._approvals = approvals
        self.circuits = circuits
        self.totals = CallTotals(policy_cache)

    async def admit(
        self, tx: Tx, run: Run, call: Call, listing: Listing | None, replies: ServiceReplies | None
    ) -> Admitted | Unscreened | ServiceRequest | NeedsListing | NotSent | Wait | None:
        """Returns `Admitted` if the call may be sent now, or else what must happen first.

        None means that the call has settled. `NotSent` means that its tool could not be listed,
        or that somebody must first connect to its server.
        """
        if run.cancelled_by:
            ledger.cancel(tx, run, call)
            return None
        if run.paused:
            return Wait()
        if call.retry_at and (left := seconds_until(call.retry_at)) > 0:
            return Wait(seconds=left)
        if replies:
            transitions.record_service_answers(call, replies.answers)
        limits = await self.totals.lock_limits(tx, run, call)
        # A grant may be revoked during the wait for a key's lock, so that needs a new snapshot.
        snapshot = None if limits else await self.totals.snapshot(tx, run)
        decided = await self.decide(tx, run, call, snapshot)
        if (subject := Unscreened(run, call, decided.snapshot)).has_new_arguments:
            return subject
        decision = decided.decision
        if isinstance(decision, Deny):
            decided.refuse(tx, decision)
            return None
        if request := service_requests.open_request(
            decided.snapshot, decided.proposal, run, call, replies
        ):
            return request
        if run.rehearsal and not dry_run.runs_for_real(run.rehearsal, decision, call):
            decided.audit(tx, rehearsed=True)
            dry_run.settle(tx, run, call, run.rehearsal, decision)
            if call.error in (None, CallError.TOOL_ERROR):  # It stands for a call that ran.
                await self.totals.reserve(tx, run, call, limits)
            return None
        if call.maybe_ran and not (decision.tool.is_safe_to_repeat or call.resend_allowed):
            return await self._approvals.ask_outcome(tx, run, call, "It is no longer idempotent.")
        approval_id = None
        if decision.requirements:
            approval_id = await self._approvals.find_approval(tx, run, call, decision)
            if approval_id is None:
                return await self._ask(tx, decided, decision, listing)
        server = decided.snapshot.servers.get(decision.tool.server_name)
        if (
            isinstance(server, OAuthServer)
            and decision.tool.kind is ToolKind.MCP
            and (missing := await self._connections.missing(tx, server, run))
        ):
            return missing
        if approval_id or call.surface_id:  # The tool may have changed while people decided.
            known = await tool_changes.known_definition(tx, decision.tool, approval_id)
            listed = known and _listed_definition(decided, decision.tool, listing)
            if isinstance(listed, NeedsListing | NotSent):
                return listed
            if known and listed and listed != known:
                card = tool_changes.change_card(decision.tool, known, listed)
                return await self._approvals.ask_to_accept_tool_change(tx, run, call, card)
        if call.attempt == 0:
            held_back = await throttle.before_sending(
                tx,
                self.circuits,
                decided.snapshot,
                run,
                call,
                decision.tool,
                approved=bool(approval_id),
            )
            if isinstance(held_back, Deny):
                decided.refuse(tx, held_back)
                return None
            if held_back:
                return held_back

        if call.continuation and call.continuation.about != call_digest(call, decision.tool):
            # The answers were for a different call, so the tool must ask again.
            transitions.forget_answers(call)
        await self.totals.reserve(tx, run, call, limits)
        send_by = time.monotonic() + SEND_WITHIN_SECONDS
        transitions.begin_attempt(
            call,
            decision.tool,
            decision.requirements,
            now() + timedelta(seconds=SEND_WITHIN_SECONDS),
            screens_result=bool(subject.guardrails(Stage.RESULTS)),
        )
        decided.audit(tx, verdict="allow", attempt=call.attempt, approvalId=approval_id)
        return Admitted(
            run, call, decision.tool, decided.snapshot, send_by, decided.account_created_at
        )

    async def _ask(
        self, tx: Tx, decided: Decided, decision: Cleared, listing: Listing | None
    ) -> NeedsListing | Wait | None:
        run, call, tool = decided.run, decided.call, decision.tool
        if call.surface_id is None and (
            refusal := await throttle.before_asking(tx, decided.snapshot, run, tool)
        ):
            decided.refuse(tx, refusal)
            return None
        listed = None if tool.pinned else _listed_definition(decided, tool, listing)
        if isinstance(listed, NeedsListing):
            return listed
        decided.audit(tx)
        known = listed if isinstance(listed, Definition) else None
        return await self._approvals.ask_approval(tx, run, call, decision, known)

    async def may_continue(self, tx: Tx, run: Run, call: Call) -> bool:
        """Returns whether an executing call is still authorised, and audits a denial."""
        decided = await self.decide(tx, run, call)
        decision = decided.decision
        if isinstance(decision, Cleared):
            if not decision.requirements or await self._approvals.find_approval(
                tx, run, call, decision
            ):
                return True
            decision = Deny(CallError.DENIED, "The call's approval does not cover it any more.")
        replace(decided, decision=decision).audit(tx, answerWithheld=True)
        return False

    async def decide(
        self, tx: Tx, run: Run, call: Call, snapshot: PolicySnapshot | None = None
    ) -> Decided:
        """Runs `CHECKS` and then the account checks, against the current configuration."""
        snapshot = snapshot or await self._policy_cache.current(tx, run.tenant_id)
        owner = await tx.get(User, (run.tenant_id, run.owner_id))
        tool = snapshot.tools.get(call.tool_name)
        may_write = bool(tool and not tool.is_read_only)
        proposal = Proposal(
            tool_name=call.tool_name,
            arguments=call.arguments,
            caller=await caller_of(tx, run, owner),
            owner_id=run.owner_id,
            unreadable=call.unreadable,
            unoffered=call.unoffered or not _may_ask_for_approval(run, call.tool_name),
            repeats_unknown_write=may_write and await ledger.repeats_unknown_write(tx, call),
            step_covers_writes=may_write and await _step_covers_writes(tx, run),
            edited_under=call.edit.approval_policies if call.edit else (),
            hits=call.clearance.hits if call.clearance else (),
            service_answers=call.clearance.service_answers if call.clearance else (),
            tree=await _tree_size(tx, run) if call.tool_name == INVOKE_AGENT else TreeSize(),
            client_tool=client_tool(run.client_tools, call.tool_name),
            runs_in_caller=run.runs_in_caller,
            is_preview=run.is_preview,
        )
        proposal = await with_facts(tx, snapshot, proposal, run, call)
        decision = decide(snapshot, proposal)
        decision = await check_accounts(
            tx, snapshot, proposal, decision, run, owner, call.created_at
        )
        return Decided(run, call, snapshot, proposal, decision, owner.created_at if owner else None)


async def caller_of(tx: Tx, run: Run, owner: User | None) -> Caller:
    is_on_behalf = run.user_id != run.owner_id
    return Caller(
        run.user_id,
        owner.spec.groups if owner else [],
        run.chain,
        account_id=run.owner_id,
        has_namesake=is_on_behalf and await tx.get(User, (run.tenant_id, run.user_id)) is not None,
    )


def _listed_definition(
    decided: Decided, tool: Tool, listing: Listing | None
) -> Definition | NotSent | NeedsListing | None:
    """Returns the definition listed during this attempt, or else a request to list it."""
    request = tool_changes.listing_request(decided.snapshot, decided.run, tool)
    return listing.found if request and listing and listing.answers(request) else request


def _may_ask_for_approval(run: Run, tool_name: str) -> bool:
    """Only built-in drivers may call the approval tools. An `/mcp` call has no assignment."""
    if tool_name == APPROVE_RELEASE:
        return run.protocol is Protocol.CALL and run.assignment is not None
    return tool_name != APPROVE_STEP or run.protocol is Protocol.MANIFEST


async def _step_covers_writes(tx: Tx, run: Run) -> bool:
    root = await tx.get_one(Run, run.root_run_id)
    return root.flow is not None and root.flow.step_covers_writes


async def _tree_size(tx: Tx, run: Run) -> TreeSize:
    tree = await queries.live_tree(tx, run)
    # Siblings are matched by chain, because a remote agent delegates through a new run for each
    # call.
    siblings = [r for r in tree if r.parent_call_id and r.chain[:-1] == run.chain]
    return TreeSize(run.limits.max_delegation_depth, len(siblings), tree[0].delegations)
