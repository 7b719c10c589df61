"""Whether the account behind a call may use every agent that takes part in it."""

from orchestrator.domain.calls import CallError
from orchestrator.engine.gateway.decide import Cleared, Deny, Proposal
from orchestrator.governance.policy.snapshot import PolicySnapshot
from orchestrator.identity.tables import User
from orchestrator.identity.tokens import principal_of
from orchestrator.registry.agents import allowed_users
from orchestrator.registry.tools.tables import APPROVE_RELEASE, INVOKE_AGENT


def for_account(
    decision: Deny | Cleared, snapshot: PolicySnapshot, proposal: Proposal, account: User
) -> Deny | Cleared:
    """It comes after the other checks, which refuse an agent that is no delegate unnamed."""
    if isinstance(decision, Deny) or proposal.tool_name == APPROVE_RELEASE:
        return decision
    ids = list(proposal.caller.chain)
    if proposal.tool_name == INVOKE_AGENT:
        ids.append(proposal.arguments["agentId"])
    agents = (snapshot.agents[id] for id in ids if id in snapshot.agents)
    refusal = allowed_users.refusal(principal_of(account), agents)
    return Deny(CallError.DENIED, refusal) if refusal else decision
