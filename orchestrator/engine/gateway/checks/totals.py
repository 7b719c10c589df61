"""Denies a call that a total covers and cannot count, since it would slip past the limit."""

from orchestrator.domain.calls import CallError
from orchestrator.engine.gateway.decision import Deny, Proposal
from orchestrator.governance.policy.snapshot import PolicySnapshot
from orchestrator.governance.totals import shares
from orchestrator.registry.tools.tables import Tool


def countable(snapshot: PolicySnapshot, tool: Tool, proposal: Proposal) -> Deny | None:
    for total in snapshot.totals_by_tool.get(tool.key, ()):
        try:
            shares.amount_of(total.spec, proposal.arguments)
            for name in total.spec.key_arguments:
                shares.key_value(total.spec, name, proposal.arguments)
        except shares.Uncountable as cause:
            message = f"The total {total.key!r} cannot count this call: {cause}. Correct it."
            return Deny(CallError.DENIED, message)
    return None
