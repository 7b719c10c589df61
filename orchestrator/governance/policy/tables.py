from typing import Annotated, Literal

from pydantic import Field
from sqlalchemy import ForeignKeyConstraint
from sqlalchemy.orm import Mapped, mapped_column

from orchestrator.domain.approvals import ApprovalRules
from orchestrator.domain.json import JsonObject
from orchestrator.domain.model import Model, Name, Prose
from orchestrator.domain.rate_limits import RateLimit
from orchestrator.infra.db.tables import Typed
from orchestrator.infra.resources.resource import Spec
from orchestrator.infra.resources.tables import ResourceRow, refers_to

Permission = Literal["read", "execute", "write"]


class Conditions(Model):
    require_approval: bool = Field(False, description="Every call waits for a person's approval.")
    approval_policy: Name | None = Field(
        None, description="Who approves. Naming a policy makes every call wait for approval."
    )
    rate_limit: RateLimit | None = Field(None, description="How often the agent may call the tool.")

    @property
    def asks(self) -> bool:
        return self.require_approval or self.approval_policy is not None


class GrantSpec(Spec):
    """A grant gives an agent permissions on a tool. Without one, a call is denied."""

    tool_id: Name = Field(description="The tool's id or name.")
    agent_id: Name = Field(description="The agent's id or name.")
    permissions: Annotated[list[Permission], Field(min_length=1, max_length=3)] = Field(
        description="With read the agent sees the tool, and with execute it may call it. A tool "
        "that is not read-only also needs write to run unasked."
    )
    conditions: Conditions = Field(
        Conditions(), description="Approval and a rate limit for these calls."
    )


class Grant(ResourceRow):
    __tablename__ = "grants"

    spec: Mapped[GrantSpec] = mapped_column(Typed(GrantSpec))
    tool_id: Mapped[str]
    agent_id: Mapped[str]

    @classmethod
    def constraints(cls) -> tuple[ForeignKeyConstraint, ...]:
        return refers_to("tools", "tool_id"), refers_to("agents", "agent_id")


class DelegateSpec(Spec):
    """A delegate allows one agent to invoke another."""

    caller_id: Name = Field(description="The agent that invokes.")
    agent_id: Name = Field(description="The agent that may be invoked.")


class Delegate(ResourceRow):
    __tablename__ = "delegates"

    spec: Mapped[DelegateSpec] = mapped_column(Typed(DelegateSpec))
    caller_id: Mapped[str]
    agent_id: Mapped[str]

    @classmethod
    def constraints(cls) -> tuple[ForeignKeyConstraint, ...]:
        return refers_to("agents", "caller_id"), refers_to("agents", "agent_id")


class PolicySpec(Spec):
    """A policy holds Cedar rules that deny a call, or ask for its approval."""

    name: Name = Field(
        description="A name for the policy, which the audit trail shows when it decides a call."
    )
    cedar: str = Field(description="One or more Cedar statements.")
    mode: Literal["enforce", "log"] = Field(
        "enforce",
        description="In log mode it changes nothing, and each decision's event says what it would "
        "have done.",
    )


class Policy(ResourceRow):
    __tablename__ = "policies"

    spec: Mapped[PolicySpec] = mapped_column(Typed(PolicySpec))


class PreviewSpec(Model):
    """A call of a read-only tool, whose result the policy's approvers see on the card."""

    tool: Name = Field(description="The read-only tool to call.")
    arguments_from: dict[Name, Name] = Field(
        {},
        max_length=100,
        description="For each argument, the name of the call's argument that gives its value. "
        "A dot goes into an object, as in `order.id`.",
    )
    arguments: JsonObject = Field({}, max_length=100, description="Arguments with fixed values.")


class ApprovalPolicySpec(Spec, ApprovalRules):
    """An approval policy says who approves a call, and how many must agree."""

    name: Name = Field(description="The name by which grants, policies and guardrails refer to it.")
    preview: PreviewSpec | None = Field(
        None, description="A read-only tool whose result approvers see beside the call."
    )


class ApprovalPolicy(ResourceRow):
    __tablename__ = "approval_policies"

    spec: Mapped[ApprovalPolicySpec] = mapped_column(Typed(ApprovalPolicySpec))


class StopSpec(Spec):
    """While an emergency stop exists, the calls that it covers are denied."""

    agent_id: Name | None = Field(None, description="Stops this agent's calls.")
    tool_id: Name | None = Field(None, description="Stops all calls of this tool.")
    tenant: bool = Field(
        False,
        description="Stops every call in the tenant. Give only one of agent, tool and tenant.",
    )
    reason: Prose | None = Field(None, description="Why the calls are stopped.")


class Stop(ResourceRow):
    __tablename__ = "stops"

    spec: Mapped[StopSpec] = mapped_column(Typed(StopSpec))
