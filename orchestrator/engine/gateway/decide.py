"""Deciding about a call. It writes nothing, so edits and explanations use it too."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from orchestrator.domain.approvals import Binding, Reason, Requirement, by_default
from orchestrator.domain.calls import CallError
from orchestrator.domain.input_limits import MAX_FIELDS
from orchestrator.domain.json import Json, JsonObject, digest
from orchestrator.domain.screening import Hit
from orchestrator.governance.policy.cedar import Caller, Engine, Ruling
from orchestrator.governance.policy.policies import cedar_tool
from orchestrator.governance.policy.snapshot import PolicySnapshot
from orchestrator.infra.clients.mcp import HttpServer
from orchestrator.registry.tools.tables import Tool, ToolKind


@dataclass(frozen=True)
class TreeSize:
    depth_left: int = 1
    live_delegations: int = 0
    delegations: int = 0


@dataclass(frozen=True)
class Proposal:
    tool_name: str
    arguments: JsonObject
    caller: Caller
    owner_id: str
    unreadable: str | None = None
    unoffered: bool = False
    repeats_unknown_write: bool = False
    step_covers_writes: bool = False
    edited_under: Sequence[str] = ()
    tree: TreeSize = TreeSize()
    hits: Sequence[Hit] = ()
    """What guardrails found in the arguments."""
    client_tool: Tool | None = None
    """What the run's client offers under that name."""

    def ruling_of(self, engine: Engine, tool: Tool) -> Ruling:
        """For a call that has passed the check of its grants, so every agent holds one."""
        if tool.kind is ToolKind.AGENT:
            return engine.rule_on_delegation(
                self.arguments["agentId"], self.caller, self.caller.chain
            )
        return engine.rule_on_call(cedar_tool(tool), self.arguments, self.caller, self.caller.chain)


@dataclass(frozen=True)
class Deny:
    """Its message goes to the agent and into the audit trail, so it quotes no argument."""

    code: CallError
    message: str
    policies: Sequence[str] = ()


@dataclass(frozen=True)
class Ask:
    reasons: Sequence[Reason]


Check = Callable[[PolicySnapshot, Tool, Proposal], Deny | Ask | None]
"""None allows."""


@dataclass(frozen=True)
class Cleared:
    """Nothing forbids the call. It may run once its requirements, if it has any, are met."""

    tool: Tool
    reasons: list[Reason] = field(default_factory=list)
    requirements: list[Requirement] = field(default_factory=list)
    binding: Binding | None = None

    @property
    def policies(self) -> list[str]:
        return sorted({reason.policy for reason in self.reasons if reason.policy})


class Decider:
    def __init__(self, checks: Mapping[ToolKind, Sequence[Check]]):
        self._checks = checks

    def decide(self, snapshot: PolicySnapshot, proposal: Proposal) -> Deny | Cleared:
        tool = snapshot.tool(proposal.tool_name) or proposal.client_tool
        if tool is None:
            message = f"There is no tool named {proposal.tool_name!r}. Call one that is offered."
            return Deny(CallError.UNKNOWN_TOOL, message)
        if len(proposal.arguments) > MAX_FIELDS:
            message = f"A call may have {MAX_FIELDS:,} arguments. Send fewer."
            return Deny(CallError.INVALID_ARGUMENTS, message)
        reasons: list[Reason] = []
        for check in self._checks[tool.kind]:
            match check(snapshot, tool, proposal):
                case Deny() as denial:
                    return denial
                case Ask(reasons=more):
                    reasons.extend(more)
        if not reasons:
            return Cleared(tool)
        requirements = _requirements(snapshot, tool, proposal, reasons)
        if isinstance(requirements, Deny):
            return requirements
        return Cleared(
            tool, reasons, requirements, _binding(snapshot, tool, proposal, requirements)
        )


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
    default = by_default(None if tool.spec.risk_level == "critical" else proposal.owner_id)
    return [snapshot.approval_policies[name] for name in names] or [default]


def _binding(
    snapshot: PolicySnapshot, tool: Tool, proposal: Proposal, requirements: Sequence[Requirement]
) -> Binding:
    address = []
    if server := snapshot.servers.get(tool.server_name):
        address = [server.url] if isinstance(server, HttpServer) else [server.command, *server.args]
    if tool.spec.http:
        address = [digest(tool.spec.http.dump())]
    terms: list[Json] = [
        tool.id,
        tool.remote_name,
        address,
        proposal.caller.chain,
        [r.dump() for r in requirements],
    ]
    if tool.defined_at:
        terms.append(tool.defined_at.timestamp())
    return Binding(terms=digest(terms), arguments=digest(proposal.arguments))
