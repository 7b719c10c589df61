"""Configuration rules that keep Cedar policies valid as policies, tools and agents change."""

import asyncio
from collections.abc import Iterable, Iterator, Sequence

from orchestrator.domain.errors import Invalid
from orchestrator.governance.policy import cedar
from orchestrator.governance.policy.tables import ApprovalPolicy, Grant, Policy
from orchestrator.infra.resources.change import Change
from orchestrator.infra.resources.resource import in_tenant
from orchestrator.registry.agents.tables import Agent
from orchestrator.registry.manifests import uses
from orchestrator.registry.manifests.format import nodes_in
from orchestrator.registry.manifests.tools import HandledTool, LocalTools
from orchestrator.registry.tools.tables import Tool, ToolKind


def cedar_tool(tool: Tool) -> cedar.CedarTool:
    if tool.kind is ToolKind.CLIENT:
        return cedar.client_tool(tool.key, tool.definition.input_schema)
    return cedar.CedarTool(tool.id, tool.key, tool.definition.input_schema)


def cedar_policy(policy: Policy) -> cedar.CedarPolicy:
    return cedar.CedarPolicy(policy.key, policy.spec.cedar)


def validate_new(
    policies: Sequence[cedar.CedarPolicy], tools: Iterable[Tool], agents: Sequence[Agent]
) -> list[str]:
    """Returns warnings. Raises PolicyError for the first policy that cannot be used."""
    known = {name: cedar.client_tool(name) for name in _client_tools_of(agents)}
    known |= {tool.key: cedar_tool(tool) for tool in tools}
    return cedar.validate(policies, list(known.values()), {agent.id: agent.key for agent in agents})


def _client_tools_of(agents: Iterable[Agent]) -> Iterator[str]:
    manifests = (agent.spec.manifest for agent in agents if agent.spec.manifest)
    for _, node in (each for manifest in manifests for each in nodes_in(manifest)):
        for _, entry in uses.tools_of(node):
            if isinstance(entry, LocalTools):
                yield from entry.tools
            elif isinstance(entry, HandledTool):
                yield entry.name


async def validate_policies(change: Change) -> None:
    if not (change.touched("policies", "tools") or change.deleted("agents")):
        return
    tx, tenant_id = change.tx, change.tenant_id
    listed = {outcome.id for outcome in change.outcomes if outcome.resource == "policies"}
    saved: list[cedar.CedarPolicy] = []
    stored: list[cedar.CedarPolicy] = []
    for policy in await tx.scalars(in_tenant(Policy, tenant_id)):
        (saved if policy.id in listed else stored).append(cedar_policy(policy))
    if not saved and not stored:
        return
    tools = list(await tx.scalars(in_tenant(Tool, tenant_id)))
    try:
        if saved:
            agents = list(await tx.scalars(in_tenant(Agent, tenant_id)))
            warnings = await asyncio.to_thread(validate_new, saved, tools, agents)
            change.warnings.extend(warnings if change.touched("policies") else ())
        if removed := _removed_entities(change):
            await asyncio.to_thread(_require_unreferenced, stored, removed)
        if change.touched("tools"):
            await asyncio.to_thread(cedar.validate_types, stored, list(map(cedar_tool, tools)))
    except cedar.PolicyError as error:
        cause = "" if change.touched("policies") else "That would break a policy. "
        raise Invalid(f"{cause}{error}", code="invalid_policy") from None


def _removed_entities(change: Change) -> set[tuple[str, str]]:
    return {
        *(("Agent", agent.id) for agent in change.removed["agents"]),
        *(("Tool", tool.id) for tool in change.removed["tools"]),
        *(("Action", tool.key) for tool in change.removed["tools"]),
    }


def _require_unreferenced(
    policies: Sequence[cedar.CedarPolicy], removed: set[tuple[str, str]]
) -> None:
    for policy in policies:
        if named := cedar.entities_named(policy) & removed:
            kind, id = min(named)
            raise cedar.PolicyError(
                f'Policy "{policy.name}" names {kind}::"{id}". Change or delete the policy first.'
            )


async def warn_of_missing_approval_policies(change: Change) -> None:
    """Warns about approval policies that are named but do not exist.

    It is only a warning, so that resources can be created in any order. Calls that need a missing
    policy are denied.
    """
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
