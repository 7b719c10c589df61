"""Deciding about a call. It writes nothing, so edits and explanations use it too."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from orchestrator.domain.approvals import Binding, Reason, Requirement
from orchestrator.domain.calls import CallError
from orchestrator.domain.json import JsonObject
from orchestrator.domain.screening import Hit
from orchestrator.governance.policy.cedar import Caller, Engine, Ruling
from orchestrator.governance.policy.policies import cedar_tool
from orchestrator.governance.policy.snapshot import PolicySnapshot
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
