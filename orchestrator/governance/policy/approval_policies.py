"""The resources for policies, approval policies, grants, delegates and emergency stops."""

from orchestrator.domain.approvals import ApprovalRules, Requirement
from orchestrator.domain.errors import Invalid
from orchestrator.domain.people import Role
from orchestrator.governance.policy.tables import (
    ApprovalPolicy,
    ApprovalPolicySpec,
    Policy,
    PolicySpec,
)
from orchestrator.infra.resources.change import Change
from orchestrator.infra.resources.resource import Resource


class ApprovalPolicies(Resource[ApprovalPolicySpec, ApprovalPolicy]):
    """An approval policy says who approves a call, and how many must agree."""

    name = "approvalPolicies"
    noun = "approval policy"
    spec = ApprovalPolicySpec
    table = ApprovalPolicy
    readers = (Role.DEVELOPER, Role.AUDITOR)
    fixed_fields = ("name",)

    async def resolve(self, change: Change, spec: ApprovalPolicySpec) -> ApprovalPolicySpec:
        if any(stage.after_seconds >= spec.expires_in_seconds for stage in spec.escalation):
            raise Invalid(
                "An escalation stage would come after the approval has expired. "
                "Lower its `afterSeconds`, or raise `expiresInSeconds`.",
                place=["escalation"],
            )
        named = [spec.approvers, *(stage.approvers for stage in spec.escalation)]
        users = {user for approvers in named for user in approvers.users}
        if len(users) < spec.quorum and not any(approvers.groups for approvers in named):
            raise Invalid(
                f"Nobody could ever meet {spec.name!r}: it needs {spec.quorum} and names "
                f"{len(users)}. Add users or a group, or lower `quorum`.",
                code="unmeetable_policy",
                place=["approvers"],
            )
        return spec


def requirement_of(policy: ApprovalPolicy) -> Requirement:
    rules = {field: getattr(policy.spec, field) for field in ApprovalRules.model_fields}
    return Requirement(policy=policy.key, **rules)


class Policies(Resource[PolicySpec, Policy]):
    """Administrators' Cedar policies."""

    name = "policies"
    noun = "policy"
    spec = PolicySpec
    table = Policy
    restricts = True
