"""Decides whether a call is allowed, denied or needs approval, by running `CHECKS` in order.

Deciding is pure, so edits, explanations and policy replays use it too. To add a check, write a
`Check` function in `checks/` and add it to `CHECKS`.

The checks in `checks/account.py` need rows from the database. `Admission.decide` runs them after
this list.
"""

from collections.abc import Iterable, Sequence
from itertools import takewhile

from orchestrator.domain.approvals import Binding, Reason, Requirement, default_requirement
from orchestrator.domain.calls import CallError
from orchestrator.domain.input_limits import MAX_FIELDS
from orchestrator.domain.json import Json, digest
from orchestrator.engine.gateway.checks import (
    caller,
    delegation,
    handoffs,
    previews,
    services,
    standard,
    totals,
)
from orchestrator.engine.gateway.decision import Ask, Check, Cleared, Deny, Proposal
from orchestrator.governance.policy.snapshot import PolicySnapshot
from orchestrator.infra.clients.mcp import HttpServer
from orchestrator.registry.tools.readers import is_completion
from orchestrator.registry.tools.tables import Tool, ToolKind

ALL = set(ToolKind)
REGISTERED = {ToolKind.MCP, ToolKind.HTTP, ToolKind.CALLER}  # Memory tools have the kind MCP.
CLIENT, AGENT, APPROVAL = {ToolKind.CLIENT}, {ToolKind.AGENT}, {ToolKind.APPROVAL}

# Each check, with the kinds of tool that it applies to. The first denial wins.
CHECKS: list[tuple[Check, set[ToolKind]]] = [
    (standard.offered, ALL),
    (previews.only_reads, ALL),
    (standard.guardrails, ALL),
    (standard.granted, REGISTERED),
    (caller.runs_where_expected, ALL),
    (delegation.chain_still_allowed, ALL - APPROVAL),
    (standard.not_stopped, ALL),
    (standard.available, REGISTERED),
    (standard.valid_arguments, ALL),
    (totals.countable, REGISTERED | AGENT),
    (standard.not_edited, CLIENT),
    (delegation.may_invoke, AGENT),
    (delegation.within_limits, AGENT),
    (handoffs.can_take_over, AGENT),
    (standard.cedar_policies, ALL - APPROVAL),
    (standard.grant_conditions, REGISTERED),
    (standard.write_permission, REGISTERED),
    (standard.risk_class, REGISTERED | CLIENT),
    (standard.earlier_unknown_outcome, REGISTERED),
    (standard.approval_step, APPROVAL),
    (standard.edited, ALL - CLIENT),
    (services.service_verdicts, ALL - APPROVAL),
]


def tool_of(snapshot: PolicySnapshot, proposal: Proposal) -> Tool | None:
    return snapshot.tool(proposal.tool_name) or proposal.client_tool


def reaches_policies(snapshot: PolicySnapshot, proposal: Proposal) -> Tool | None:
    """Returns the tool, unless a check before Cedar's denies the call. That needs no facts."""
    earlier = takewhile(lambda entry: entry[0] is not standard.cedar_policies, CHECKS)
    checked = _run_checks(snapshot, proposal, earlier)
    return None if isinstance(checked, Deny) else checked.tool


def decide(snapshot: PolicySnapshot, proposal: Proposal) -> Deny | Cleared:
    checked = _run_checks(snapshot, proposal, CHECKS)
    if isinstance(checked, Deny) or not checked.reasons:
        return checked
    tool, reasons = checked.tool, checked.reasons
    if is_completion(tool, proposal.arguments):  # Each keystroke would open a card.
        return Deny(CallError.DENIED, "There are no suggestions where a read needs approval.")
    if proposal.is_preview:
        return Deny(CallError.DENIED, f"A preview cannot wait for approval. {reasons[0].message}")
    requirements = _requirements(snapshot, tool, proposal, reasons)
    if isinstance(requirements, Deny):
        return requirements
    binding = _binding(snapshot, tool, proposal, requirements)
    enforced = proposal.facts_read(snapshot.engine, tool)
    notes = [note for note in proposal.facts.notes if note.fact in enforced]
    notes += services.notes(snapshot, proposal)
    return Cleared(tool, reasons, requirements, binding, notes)


def _run_checks(
    snapshot: PolicySnapshot, proposal: Proposal, checks: Iterable[tuple[Check, set[ToolKind]]]
) -> Deny | Cleared:
    tool = tool_of(snapshot, proposal)
    if tool is None and proposal.runs_in_caller:
        return caller.unknown_function(snapshot, proposal)
    if tool is None:
        message = f"There is no tool named {proposal.tool_name!r}. Call one that is offered."
        return Deny(CallError.UNKNOWN_TOOL, message)
    if len(proposal.arguments) > MAX_FIELDS:
        message = f"A call may have {MAX_FIELDS:,} arguments. Send fewer."
        return Deny(CallError.INVALID_ARGUMENTS, message)
    reasons: list[Reason] = []
    for check, kinds in checks:
        if tool.kind not in kinds:
            continue
        match check(snapshot, tool, proposal):
            case Deny() as denial:
                return denial
            case Ask(reasons=more):
                reasons.extend(more)
    return Cleared(tool, reasons)


def _requirements(
    snapshot: PolicySnapshot, tool: Tool, proposal: Proposal, reasons: Sequence[Reason]
) -> Deny | list[Requirement]:
    names = sorted({reason.approval_policy for reason in reasons if reason.approval_policy})
    for name in names:
        if name not in snapshot.approval_policies:
            return Deny(
                CallError.DENIED,
                f"The call needs the approval policy {name!r}, which does not exist. "
                "An administrator must create it.",
                [r.policy for r in reasons if r.policy and r.approval_policy == name],
            )
    default = default_requirement(None if tool.spec.risk_level == "critical" else proposal.owner_id)
    return [snapshot.approval_policies[name] for name in names] or [default]


def _binding(
    snapshot: PolicySnapshot, tool: Tool, proposal: Proposal, requirements: Sequence[Requirement]
) -> Binding:
    address = []
    if server := snapshot.servers.get(tool.server_name):
        address = [server.url] if isinstance(server, HttpServer) else [server.command, *server.args]
    if tool.spec.http:
        address = [digest(tool.spec.http.dump())]
    if tool.spec.runs_in:
        address = [tool.spec.runs_in]
    terms: list[Json] = [
        tool.id,
        tool.remote_name,
        address,
        proposal.caller.chain,
        # What approvers are shown of the conversation is no term of their approval.
        [{k: v for k, v in r.dump().items() if k != "hideConversation"} for r in requirements],
    ]
    if tool.defined_at:
        terms.append(tool.defined_at.timestamp())
    return Binding(terms=digest(terms), arguments=digest(proposal.arguments))
