"""Configuration rules that keep Cedar policies valid as policies, tools and agents change."""

import asyncio
from collections.abc import Iterable, Iterator, Sequence

from sqlalchemy import Text, bindparam, cast, select, type_coerce

from orchestrator.domain.errors import Invalid
from orchestrator.domain.memo import once_per_object
from orchestrator.governance.policy import cedar
from orchestrator.governance.policy.tables import ApprovalPolicy, Grant, Policy
from orchestrator.governance.totals.tables import Total, TotalSpec
from orchestrator.infra.db.tables import JsonText
from orchestrator.infra.resources.change import Change
from orchestrator.infra.resources.row_cache import RowCache, Rows
from orchestrator.registry.agents.tables import Agent
from orchestrator.registry.manifests import uses
from orchestrator.registry.manifests.format import nodes_in
from orchestrator.registry.manifests.tools import HandledTool, LocalTools
from orchestrator.registry.tools.readers import feature_of
from orchestrator.registry.tools.tables import Tool, ToolKind

_APPROVAL_POLICIES_OF_GRANTS = (
    select(type_coerce(Grant.spec, JsonText)["conditions"]["approvalPolicy"].as_string())
    .where(Grant.tenant_id == bindparam("tenant"))
    .where(cast(Grant.spec, Text).contains('"approvalPolicy"'))  # spares parsing the others
    .distinct()
)


@once_per_object
def cedar_tool(tool: Tool) -> cedar.CedarTool:
    if tool.kind is ToolKind.CLIENT:
        return cedar.client_tool(tool.key, tool.definition.input_schema)
    kinds = frozenset(tool.spec.argument_kinds.values())
    return cedar.CedarTool(tool.id, tool.key, tool.definition.input_schema, kinds)


@once_per_object
def cedar_policy(policy: Policy) -> cedar.CedarPolicy:
    return cedar.CedarPolicy(policy.key, policy.spec.cedar)


def _cedar_totals(totals: Iterable[TotalSpec]) -> dict[str, cedar.CedarTotal]:
    return {t.name: cedar.CedarTotal(t.sum is not None, t.key_arguments) for t in totals}


def validate_new(
    policies: Sequence[cedar.CedarPolicy],
    tools: Iterable[Tool],
    agents: Sequence[Agent],
    totals: Iterable[TotalSpec],
) -> list[str]:
    """Returns warnings. Raises PolicyError for the first policy that cannot be used."""
    known = [*map(cedar.client_tool, _client_tools_of(agents)), *_checked(tools, policies)]
    names = {agent.id: agent.key for agent in agents}
    return cedar.validate(policies, known, names, _cedar_totals(totals))


def _checked(tools: Iterable[Tool], policies: Sequence[cedar.CedarPolicy]) -> list[cedar.CedarTool]:
    """Leaves out the readers that no policy names.

    An import adds them unasked, so they must not invalidate a policy over all tools. A read
    that such a policy cannot judge is denied.
    """
    tools = list(tools)
    has_readers = any(map(feature_of, tools))
    named = {each for policy in policies if has_readers for each in cedar.entities_named(policy)}
    return [
        cedar_tool(tool)
        for tool in tools
        if not feature_of(tool) or {("Action", tool.key), ("Tool", tool.id)} & named
    ]


def _client_tools_of(agents: Iterable[Agent]) -> Iterator[str]:
    manifests = (agent.spec.manifest for agent in agents if agent.spec.manifest)
    for _, node in (each for manifest in manifests for each in nodes_in(manifest)):
        for _, entry in uses.tools_of(node):
            if isinstance(entry, LocalTools):
                yield from entry.tools
            elif isinstance(entry, HandledTool):
                yield entry.name


async def validate_policies(cache: RowCache, change: Change) -> None:
    if not (change.touched("policies", "tools", "totals") or change.deleted("agents")):
        return
    tx, tenant_id = change.tx, change.tenant_id
    listed = {outcome.id for outcome in change.outcomes if outcome.resource == "policies"}
    saved: list[cedar.CedarPolicy] = []
    stored: list[cedar.CedarPolicy] = []
    (policies,) = await cache.read(tx, tenant_id, Policy)
    for policy in policies:
        (saved if policy.id in listed else stored).append(cedar_policy(policy))
    if not saved and not stored:
        return
    tools, agents, total_rows = await cache.read(tx, tenant_id, Tool, Agent, Total)
    totals = [total.spec for total in total_rows]
    try:
        if saved:
            warnings = await asyncio.to_thread(validate_new, saved, tools, list(agents), totals)
            change.warnings.extend(warnings if change.touched("policies") else ())
        if removed := _removed_entities(change):
            await asyncio.to_thread(_require_unreferenced, stored, removed)
        if change.touched("tools", "totals"):
            known = await asyncio.to_thread(_checked, tools, stored)
            await asyncio.to_thread(cedar.validate_types, stored, known, _cedar_totals(totals))
    except cedar.PolicyError as error:
        cause = "" if change.touched("policies") else "That would break a policy. "
        unknown = [tool.key for tool in tools if change.is_offline and not tool.has_schema]
        remedy = f" This dry run asks no server: give {', '.join(unknown[:5])} an `inputSchema`."
        raise Invalid(f"{cause}{error}{remedy if unknown else ''}", code="invalid_policy") from None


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


@once_per_object
def _approval_policies_named(policies: Rows[Policy]) -> set[str]:
    asking = (policy for policy in map(cedar_policy, policies) if "approval" in policy.text)
    return {name for policy in asking for name in cedar.approval_policies_named(policy)}


async def warn_of_missing_approval_policies(cache: RowCache, change: Change) -> None:
    """Warns about approval policies that are named but do not exist.

    It is only a warning, so that resources can be created in any order. Calls that need a missing
    policy are denied.
    """
    if not (change.touched("policies", "grants") or change.deleted("approvalPolicies")):
        return
    tx, tenant_id = change.tx, change.tenant_id
    policies, approval_policies = await cache.read(tx, tenant_id, Policy, ApprovalPolicy)
    named = set(await tx.scalars(_APPROVAL_POLICIES_OF_GRANTS, {"tenant": tenant_id})) - {None}
    named |= _approval_policies_named(policies)
    existing = {row.key for row in approval_policies}
    for name in sorted(named - existing):
        change.warnings.append(
            f"There is no approval policy {name!r}. Calls that need it are denied until there is."
        )
