"""The checks that the gateway makes of each kind of call, in order. The first denial wins."""

from orchestrator.engine.gateway import checks, delegation_checks, memory_executor
from orchestrator.engine.gateway.decide import Check
from orchestrator.registry.tools.tables import ToolKind

CHECKS: dict[ToolKind, list[Check]] = {
    ToolKind.MCP: [
        checks.offered,
        checks.guardrails,
        checks.granted,
        delegation_checks.chain_still_stands,
        checks.not_stopped,
        memory_executor.available,
        checks.valid_arguments,
        checks.cedar_policies,
        checks.grant_conditions,
        checks.write_permission,
        checks.risk_class,
        checks.earlier_unknown_outcome,
        checks.edited,
    ],
    ToolKind.CLIENT: [
        checks.offered,
        checks.guardrails,
        delegation_checks.chain_still_stands,
        checks.not_stopped,
        checks.valid_arguments,
        checks.not_edited,
        checks.cedar_policies,
        checks.risk_class,
    ],
    ToolKind.AGENT: [
        checks.offered,
        checks.guardrails,
        delegation_checks.chain_still_stands,
        checks.not_stopped,
        checks.valid_arguments,
        delegation_checks.may_invoke,
        delegation_checks.within_limits,
        checks.cedar_policies,
        checks.edited,
    ],
    ToolKind.APPROVAL: [
        checks.offered,
        checks.guardrails,
        checks.not_stopped,
        checks.valid_arguments,
        checks.approval_step,
        checks.edited,
    ],
}
CHECKS[ToolKind.HTTP] = CHECKS[ToolKind.MCP]
