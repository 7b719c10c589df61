"""Checks of calls to tools that run in the caller."""

import shlex

from orchestrator.domain.calls import CallError
from orchestrator.engine.gateway.decision import Deny, Proposal
from orchestrator.governance.policy.snapshot import PolicySnapshot
from orchestrator.registry.tools.tables import Tool, ToolKind


def runs_where_expected(snapshot: PolicySnapshot, tool: Tool, proposal: Proposal) -> Deny | None:
    if proposal.runs_in_caller in (None, tool.kind is ToolKind.CALLER):
        return None
    if proposal.runs_in_caller:
        message = (
            f"The name {tool.key!r} belongs to a tool that the orchestrator runs, not to your "
            "function. Give the function another name, and register it."
        )
    else:
        message = (
            f"{tool.key!r} runs in its caller's own program, so it can only be called through "
            "`POST /api/calls`. Call a tool that is offered here."
        )
    return Deny(CallError.TOOL_UNAVAILABLE, message)


def unknown_function(snapshot: PolicySnapshot, proposal: Proposal) -> Deny:
    agent = shlex.quote(snapshot.agents[proposal.caller.chain[-1]].spec.name)
    return Deny(
        CallError.UNKNOWN_TOOL,
        f"There is no tool named {proposal.tool_name!r}. Register it with "
        f"`agentic register FILE --agent {agent}`, or in TypeScript with `registerFunctions`. "
        "If a developer has done that, an administrator must approve it.",
    )
