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
    require_approval: bool = False
    approval_policy: Name | None = None
    """Naming an approval policy implies `require_approval`."""
    rate_limit: RateLimit | None = None

    @property
    def asks(self) -> bool:
        return self.require_approval or self.approval_policy is not None


class GrantSpec(Spec):
    tool_id: Name
    agent_id: Name
    permissions: Annotated[list[Permission], Field(min_length=1, max_length=3)]
    conditions: Conditions = Conditions()


class Grant(ResourceRow):
    __tablename__ = "grants"

    spec: Mapped[GrantSpec] = mapped_column(Typed(GrantSpec))
    tool_id: Mapped[str]
    agent_id: Mapped[str]

    @classmethod
    def constraints(cls) -> tuple[ForeignKeyConstraint, ...]:
        return refers_to("tools", "tool_id"), refers_to("agents", "agent_id")


class DelegateSpec(Spec):
    caller_id: Name
    agent_id: Name


class Delegate(ResourceRow):
    __tablename__ = "delegates"

    spec: Mapped[DelegateSpec] = mapped_column(Typed(DelegateSpec))
    caller_id: Mapped[str]
    agent_id: Mapped[str]

    @classmethod
    def constraints(cls) -> tuple[ForeignKeyConstraint, ...]:
        return refers_to("agents", "caller_id"), refers_to("agents", "agent_id")


class PolicySpec(Spec):
    name: Name
    cedar: str
    mode: Literal["enforce", "log"] = "enforce"
    """With `log` it changes nothing, and each decision's event says what it would have done."""


class Policy(ResourceRow):
    __tablename__ = "policies"

    spec: Mapped[PolicySpec] = mapped_column(Typed(PolicySpec))


class PreviewSpec(Model):
    """A call of a read-only tool, whose result the policy's approvers see on the card."""

    tool: Name
    arguments_from: dict[Name, Name] = Field(
        {},
        max_length=100,
        description="For each argument, the name of the call's argument that gives its value. "
        "A dot goes into an object, as in `order.id`.",
    )
    arguments: JsonObject = Field({}, max_length=100, description="Arguments with fixed values.")


class ApprovalPolicySpec(Spec, ApprovalRules):
    name: Name
    preview: PreviewSpec | None = None


class ApprovalPolicy(ResourceRow):
    __tablename__ = "approval_policies"

    spec: Mapped[ApprovalPolicySpec] = mapped_column(Typed(ApprovalPolicySpec))


class StopSpec(Spec):
    agent_id: Name | None = None
    tool_id: Name | None = None
    tenant: bool = False
    reason: Prose | None = None


class Stop(ResourceRow):
    __tablename__ = "stops"

    spec: Mapped[StopSpec] = mapped_column(Typed(StopSpec))
