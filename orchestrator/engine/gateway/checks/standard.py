"""Checks of a call's grants, arguments, policies and risk."""

from orchestrator.domain.approvals import Reason
from orchestrator.domain.calls import CallError
from orchestrator.domain.guardrails import approval_reasons, first_blocking
from orchestrator.engine.gateway.decision import Ask, Deny, Proposal
from orchestrator.governance.policy.resources import missing_permissions
from orchestrator.governance.policy.snapshot import PolicySnapshot
from orchestrator.infra.clients.mcp import Feature
from orchestrator.registry.tools import readers
from orchestrator.registry.tools.http import rendering
from orchestrator.registry.tools.memory_tools import is_memory
from orchestrator.registry.tools.tables import Tool


def granted(snapshot: PolicySnapshot, tool: Tool, proposal: Proposal) -> Deny | None:
    """Runs early, so that an agent learns nothing about a tool that it may not call."""
    for agent_id in proposal.caller.chain:
        grant = snapshot.grant(agent_id, tool)
        if missing := missing_permissions(tool, grant.permissions if grant else ()):
            return Deny(
                CallError.DENIED,
                f"The agent {agent_id!r} has no grant to {' and '.join(missing)} {tool.key!r}. "
                "An administrator can give one.",
            )
    return None


def offered(snapshot: PolicySnapshot, tool: Tool, proposal: Proposal) -> Deny | None:
    if proposal.unoffered:
        return Deny(CallError.DENIED, f"{tool.key!r} was not offered here. Call a tool that was.")
    return None


def not_stopped(snapshot: PolicySnapshot, tool: Tool, proposal: Proposal) -> Deny | None:
    if stop := snapshot.stop_for(proposal.caller.chain, tool.id):
        message = f"The emergency stop {stop.id!r} is in force. {stop.reason or ''}"
        return Deny(CallError.DENIED, message.strip())
    return None


def guardrails(snapshot: PolicySnapshot, tool: Tool, proposal: Proposal) -> Deny | Ask:
    if hit := first_blocking(proposal.hits):
        return Deny(CallError.BLOCKED, hit.message)
    return Ask(approval_reasons(proposal.hits))


def available(snapshot: PolicySnapshot, tool: Tool, proposal: Proposal) -> Deny | None:
    if is_memory(tool.spec):
        return None  # A memory tool needs no server.
    if tool.spec.mcp_endpoint and tool.server_name not in snapshot.servers:
        message = f"The MCP server {tool.server_name!r} of {tool.key!r} is not registered."
        return Deny(CallError.TOOL_UNAVAILABLE, message)
    if tool.definition.input_schema is None:
        message = f"{tool.key!r} has no schema yet, because its server has not listed it."
        return Deny(CallError.TOOL_UNAVAILABLE, message)
    return None


def valid_arguments(snapshot: PolicySnapshot, tool: Tool, proposal: Proposal) -> Deny | None:
    if proposal.unreadable:
        return Deny(CallError.INVALID_ARGUMENTS, proposal.unreadable)
    if complaint := snapshot.schema(tool).complaint_about(proposal.arguments):
        message = f"The arguments do not fit the schema of {tool.key!r}. {complaint}"
        return Deny(CallError.INVALID_ARGUMENTS, message)
    if tool.spec.http and (unfit := rendering.complaint_about(tool.spec.http, proposal.arguments)):
        return Deny(CallError.INVALID_ARGUMENTS, unfit)
    if readers.feature_of(tool) is Feature.RESOURCES and (
        unfit := readers.complaint_about_uri(str(proposal.arguments.get("uri")))
    ):
        return Deny(CallError.INVALID_ARGUMENTS, unfit)
    return None


def cedar_policies(snapshot: PolicySnapshot, tool: Tool, proposal: Proposal) -> Deny | Ask:
    ruling = proposal.evaluate_cedar(snapshot.engine, tool)
    if not ruling.allowed:
        return Deny(CallError.DENIED, ruling.reason or "A policy forbids it.", ruling.policies)
    return Ask(
        [
            Reason(
                rule="policy",
                message=f"The policy {asked.policy} asks for approval"
                + (f": {asked.reason}" if asked.reason else "."),
                policy=asked.policy,
                cedar=asked.text,
                approval_policy=asked.approval_policy,
            )
            for asked in ruling.approvals
        ]
    )


def grant_conditions(snapshot: PolicySnapshot, tool: Tool, proposal: Proposal) -> Ask:
    grants = (snapshot.grant(agent_id, tool) for agent_id in proposal.caller.chain)
    return Ask(
        [
            Reason(
                rule="grant",
                message=f"The grant of {tool.key} to {grant.agent_id} requires approval.",
                approval_policy=grant.conditions.approval_policy,
                source=grant.agent_id,
            )
            for grant in grants
            if grant and grant.conditions.asks
        ]
    )


def write_permission(snapshot: PolicySnapshot, tool: Tool, proposal: Proposal) -> Ask:
    """Asks for approval if the tool is not marked read-only and a grant lacks `write`."""
    grants = (snapshot.grant(agent_id, tool) for agent_id in proposal.caller.chain)
    return Ask(
        [
            Reason(
                rule="grant",
                message=f"{tool.key} is not marked read-only, and its grant to {grant.agent_id} "
                "lacks the permission `write`.",
                source=grant.agent_id,
            )
            for grant in grants
            if grant
            and not tool.is_read_only
            and "write" not in grant.permissions
            and not (grant.conditions.asks or proposal.step_covers_writes)
        ]
    )


def risk_class(snapshot: PolicySnapshot, tool: Tool, proposal: Proposal) -> Ask:
    risk = tool.spec.risk_level
    needs_approval = {
        "autonomous": risk == "critical",
        "semi-autonomous": risk in ("high", "critical"),
        # A stricter class never needs fewer approvals, even for a read-only tool.
        "supervised": risk in ("high", "critical") or not tool.is_read_only,
    }
    return Ask(
        [
            Reason(
                rule="risk_class",
                message=f"{agent_id} is {its_class}, and the risk of {tool.key} is {risk}.",
                source=agent_id,
            )
            for agent_id in proposal.caller.chain
            if needs_approval[its_class := snapshot.agents[agent_id].spec.risk_classification]
        ]
    )


def approval_step(snapshot: PolicySnapshot, tool: Tool, proposal: Proposal) -> Ask:
    policy = proposal.arguments.get("approvalPolicy")
    agent_id = proposal.caller.chain[-1]
    message = f"{agent_id} waits for approval at this step."
    return Ask([Reason(rule="step", message=message, approval_policy=policy, source=agent_id)])


def earlier_unknown_outcome(snapshot: PolicySnapshot, tool: Tool, proposal: Proposal) -> Ask | None:
    if not proposal.repeats_unknown_write:
        return None
    message = "The same call was sent earlier in this session, and may already have taken effect."
    return Ask([Reason(rule="unknown_outcome", message=message)])


def not_edited(snapshot: PolicySnapshot, tool: Tool, proposal: Proposal) -> Deny | None:
    """Denies edits, because a client may read the original arguments from the stream."""
    if proposal.edited_under:
        message = f"{tool.key!r} runs in the caller's client. Approve or reject the call as it is."
        return Deny(CallError.DENIED, message)
    return None


def edited(snapshot: PolicySnapshot, tool: Tool, proposal: Proposal) -> Ask:
    """Keeps the approval policies that applied before an edit.

    Otherwise one approver could edit the call so that no rule matches, and run it alone.
    """
    return Ask(
        [
            Reason(
                rule="edit",
                message=f"An approver changed the arguments, which {name} must agree to.",
                approval_policy=name,
            )
            for name in proposal.edited_under
        ]
    )
