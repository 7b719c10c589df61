"""The input and the results of the gateway's checks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from orchestrator.domain.approvals import Binding, Reason, Requirement
from orchestrator.domain.calls import CallError
from orchestrator.domain.facts import NO_FACTS, Facts, Note
from orchestrator.domain.guardrails import Hit, ServiceAnswer
from orchestrator.domain.json import JsonObject
from orchestrator.governance.policy.cedar import Caller, Engine, Ruling
from orchestrator.governance.policy.snapshot import PolicySnapshot
from orchestrator.governance.policy.validation import cedar_tool
from orchestrator.infra.clients.mcp import Feature
from orchestrator.registry.tools.readers import feature_of, plain_uri
from orchestrator.registry.tools.tables import Tool, ToolKind


@dataclass(frozen=True)
class TreeSize:
    """The delegation counts that limit `invoke_agent`."""

    depth_left: int = 1
    live_delegations: int = 0
    delegations: int = 0


@dataclass(frozen=True)
class Proposal:
    """A proposed call, with everything that the checks need to know about it."""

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
    """The guardrail hits in the arguments."""
    service_answers: Sequence[ServiceAnswer] = ()
    client_tool: Tool | None = None
    """The tool that the run's client offers under this name, if any."""
    runs_in_caller: bool | None = None
    """Whether the caller offers to run it. An explanation or a replay does not say."""
    is_preview: bool = False
    facts: Facts = NO_FACTS

    def facts_read(self, engine: Engine, tool: Tool) -> set[str]:
        if not engine.reads_facts or tool.kind is ToolKind.APPROVAL:
            return set()
        called = None if tool.kind is ToolKind.AGENT else cedar_tool(tool)
        return engine.facts_read(called, self.caller)

    def evaluate_cedar(self, engine: Engine, tool: Tool) -> Ruling:
        """Evaluates Cedar. Requires that the call has passed the check of every agent's grant."""
        if tool.kind is ToolKind.AGENT:
            return engine.evaluate_delegation(
                self.arguments["agentId"], self.caller, self.caller.chain, self.facts
            )
        ruling = self._evaluate_call(engine, tool, self.arguments)
        uri = self.arguments.get("uri") if feature_of(tool) is Feature.RESOURCES else None
        if not (ruling.allowed and isinstance(uri, str)):
            return ruling
        # Which spelling the server goes by is unknown, so each must pass.
        spellings = [(uri, True)]
        if (plain := plain_uri(uri)) != uri:
            spellings += [(plain, False), (plain, True)]
        for spelling, ignore_case in spellings:
            arguments = self.arguments | {"uri": spelling}
            other = self._evaluate_call(engine, tool, arguments, ignore_case)
            if not other.allowed:
                reason = other.reason or "A policy forbids it."
                form = "another letter case" if ignore_case else "its decoded form"
                return replace(other, reason=f"{reason} That is for the URI in {form}.")
            more = [asked for asked in other.approvals if asked not in ruling.approvals]
            policies = [*dict.fromkeys([*ruling.policies, *other.policies])]
            ruling = replace(ruling, policies=policies, approvals=[*ruling.approvals, *more])
        return ruling

    def _evaluate_call(
        self, engine: Engine, tool: Tool, arguments: JsonObject, ignore_uri_case: bool = False
    ) -> Ruling:
        caller, called = self.caller, cedar_tool(tool)
        return engine.evaluate_call(
            called, arguments, caller, caller.chain, self.facts, ignore_uri_case=ignore_uri_case
        )


@dataclass(frozen=True)
class Deny:
    """A denial. Its message reaches the agent and the audit trail, so it must quote no argument."""

    code: CallError
    message: str
    policies: Sequence[str] = ()
    detail: str | None = None
    """More for the agent alone, which may quote arguments."""


@dataclass(frozen=True)
class Ask:
    """The call needs approval for these reasons. With no reasons, the check allows the call."""

    reasons: Sequence[Reason]


Check = Callable[[PolicySnapshot, Tool, Proposal], Deny | Ask | None]
"""A check returns None to allow the call."""


@dataclass(frozen=True)
class Cleared:
    """No check denied the call. It may run once its approval requirements, if any, are met."""

    tool: Tool
    reasons: list[Reason] = field(default_factory=list)
    requirements: list[Requirement] = field(default_factory=list)
    binding: Binding | None = None
    notes: list[Note] = field(default_factory=list)
    """The facts that enforced policies read, in words for the approver."""

    @property
    def policies(self) -> list[str]:
        return sorted({reason.policy for reason in self.reasons if reason.policy})
