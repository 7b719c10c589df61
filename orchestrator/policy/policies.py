"""Administrators' Cedar policies, which always validate against the tools' schemas."""

import asyncio

from orchestrator.domain.errors import Invalid
from orchestrator.policy import cedar
from orchestrator.policy.tables import ApprovalPolicy, Grant, Policy, PolicySpec
from orchestrator.resources.change import Change
from orchestrator.resources.resource import Resource, in_tenant
from orchestrator.tools.tables import Tool


class Policies(Resource[PolicySpec, Policy]):
    name = "policies"
    noun = "policy"
    spec = PolicySpec
    table = Policy


def cedar_tool(tool: Tool) -> cedar.CedarTool:
    return cedar.CedarTool(tool.id, tool.key, tool.definition.input_schema)


def cedar_policy(policy: Policy) -> cedar.CedarPolicy:
    return cedar.CedarPolicy(policy.key, policy.spec.cedar)


async def policies_must_validate(change: Change) -> None:
    if not change.touched("policies", "tools"):
        return
    policies = list(await change.tx.scalars(in_tenant(Policy, change.tenant_id)))
    if not change.touched("tools"):
        saved = {outcome.id for outcome in change.outcomes if outcome.resource == "policies"}
        policies = [policy for policy in policies if policy.id in saved]
    if not policies:
        return
    tools = [cedar_tool(t) for t in await change.tx.scalars(in_tenant(Tool, change.tenant_id))]
    try:
        warnings = await asyncio.to_thread(cedar.validate, list(map(cedar_policy, policies)), tools)
    except cedar.PolicyError as error:
        cause = "" if change.touched("policies") else "That would break a policy. "
        raise Invalid(f"{cause}{error}", code="invalid_policy") from None
    if change.touched("policies"):
        change.warnings.extend(warnings)


async def warn_of_missing_approvers(change: Change) -> None:
    """Only a warning, so that they can be made in any order. Until then such calls are denied."""
    if not (change.touched("policies", "grants") or change.deleted("approvalPolicies")):
        return
    tx, tenant_id = change.tx, change.tenant_id
    named: set[str] = set()
    for policy in await tx.scalars(in_tenant(Policy, tenant_id)):
        if "approval" in policy.spec.cedar:
            named |= cedar.approval_policies_named(policy.spec.cedar)
    for grant in await tx.scalars(in_tenant(Grant, tenant_id)):
        named |= set(filter(None, [grant.spec.conditions.approval_policy]))
    existing = {row.key for row in await tx.scalars(in_tenant(ApprovalPolicy, tenant_id))}
    for name in sorted(named - existing):
        change.warnings.append(
            f"There is no approval policy {name!r}. Calls that need it are denied until there is."
        )
