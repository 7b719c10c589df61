"""The check that a preview changes nothing."""

from orchestrator.domain.calls import CallError
from orchestrator.engine.gateway.decision import Deny, Proposal
from orchestrator.governance.policy.previews import can_preview
from orchestrator.governance.policy.snapshot import PolicySnapshot
from orchestrator.registry.tools.tables import Tool


def only_reads(snapshot: PolicySnapshot, tool: Tool, proposal: Proposal) -> Deny | None:
    """The tool's category may have changed since the approval policy was saved."""
    if proposal.is_preview and not can_preview(tool):
        message = f"A preview needs a read-only MCP or HTTP tool, and {tool.key!r} is not one."
        return Deny(CallError.DENIED, message)
    return None
