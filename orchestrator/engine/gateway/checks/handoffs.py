"""What a handoff needs beyond the checks of any delegation."""

from orchestrator.domain.calls import CallError
from orchestrator.domain.handoffs import HANDOFF
from orchestrator.engine.gateway.decision import Deny, Proposal
from orchestrator.governance.policy.snapshot import PolicySnapshot
from orchestrator.registry.manifests.format import Llm
from orchestrator.registry.tools.tables import Tool


def can_take_over(snapshot: PolicySnapshot, tool: Tool, proposal: Proposal) -> Deny | None:
    if not proposal.arguments.get(HANDOFF):
        return None
    target, caller = proposal.arguments["agentId"], snapshot.agents.get(proposal.caller.chain[-1])
    if not (caller and caller.spec.manifest):
        return Deny(CallError.INVALID_ARGUMENTS, "Only an `llm` agent can hand off. Leave it out.")
    if proposal.edited_under:
        return Deny(CallError.DENIED, "A handoff cannot be edited. Approve or reject it.")
    spec = snapshot.agents[target].spec
    if not isinstance(spec.manifest, Llm):
        return Deny(CallError.DENIED, f"Only an `llm` agent can take over, and {target!r} is none.")
    if spec.retention not in (None, caller.spec.retention):
        # What it says stays in the caller's session, for as long as the caller's policy says.
        message = f"{target!r} has another `retention` than {caller.id!r}. Give both the same."
        return Deny(CallError.DENIED, message)
    return None
