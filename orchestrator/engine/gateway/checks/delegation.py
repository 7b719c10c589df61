"""Checks of `invoke_agent`, and of every call that a sub-agent makes."""

from itertools import pairwise

from orchestrator.domain.calls import CallError
from orchestrator.domain.segments import PAUSE_PREFIX
from orchestrator.engine.gateway.decision import Deny, Proposal
from orchestrator.governance.policy.snapshot import PolicySnapshot
from orchestrator.registry.tools.tables import Tool

MAX_CONCURRENT_DELEGATIONS = 32
MAX_DELEGATIONS_PER_TREE = 500


def chain_still_allowed(snapshot: PolicySnapshot, tool: Tool, proposal: Proposal) -> Deny | None:
    for caller, callee in pairwise(proposal.caller.chain):
        if callee not in snapshot.delegates.get(caller, ()):
            return Deny(CallError.DENIED, f"The agent {caller!r} may no longer invoke {callee!r}.")
    return None


def may_invoke(snapshot: PolicySnapshot, tool: Tool, proposal: Proposal) -> Deny | None:
    """An unknown agent is denied like any non-delegate, so callers cannot probe for agents."""
    chain, target = proposal.caller.chain, proposal.arguments["agentId"]
    if target not in snapshot.delegates.get(chain[-1], ()):
        message = f"That is not among the agents that {chain[-1]!r} may invoke."
        return Deny(CallError.DENIED, f"{message} An administrator can add it as a delegate.")
    if target in chain:
        return Deny(CallError.DENIED, f"That would be a cycle: {' → '.join([*chain, target])}.")
    if any(key.startswith(PAUSE_PREFIX) for key in proposal.arguments.get("state", {})):
        message = f"Keys of `state` that begin with `{PAUSE_PREFIX}` are for people's answers."
        return Deny(CallError.INVALID_ARGUMENTS, f"{message} Leave them out.")
    if stop := snapshot.stop_for([target]):
        return Deny(CallError.DENIED, f"The emergency stop {stop.id!r} is in force.")
    if not snapshot.agents[target].spec.protocols:
        return Deny(CallError.TOOL_UNAVAILABLE, f"The agent {target!r} has no address yet.")
    return None


def within_limits(snapshot: PolicySnapshot, tool: Tool, proposal: Proposal) -> Deny | None:
    tree = proposal.tree
    if tree.depth_left < 1:
        return Deny(CallError.DENIED, "The chain has reached its `maxDelegationDepth`.")
    if tree.live_delegations >= MAX_CONCURRENT_DELEGATIONS:
        return Deny(
            CallError.DENIED, f"An agent may have {MAX_CONCURRENT_DELEGATIONS} delegations at once."
        )
    if tree.delegations >= MAX_DELEGATIONS_PER_TREE:
        return Deny(
            CallError.DENIED, f"One request may lead to {MAX_DELEGATIONS_PER_TREE} delegations."
        )
    return None
