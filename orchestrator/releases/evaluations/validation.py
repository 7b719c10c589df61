"""Rejects a dataset that an agent could pass without being tested."""

from collections.abc import Collection, Iterator, Sequence

from orchestrator.domain.errors import Invalid
from orchestrator.domain.json import as_text
from orchestrator.engine.provisioning import dependencies
from orchestrator.infra.db.database import Tx
from orchestrator.infra.resources.resource import in_tenant, plain_name
from orchestrator.registry.agents.tables import AgentSpec
from orchestrator.registry.manifests import uses
from orchestrator.registry.manifests.format import nodes_in
from orchestrator.registry.manifests.tools import HandledTool, LocalTools
from orchestrator.registry.tools.built_in import BUILT_IN
from orchestrator.registry.tools.tables import Tool
from orchestrator.releases.evaluations.cases import Case
from orchestrator.releases.evaluations.scorers import expectations_of
from orchestrator.releases.evaluations.tables import Terms


async def require_meaningful(
    tx: Tx, tenant_id: str, agent: AgentSpec, terms: Terms, cases: Sequence[Case]
) -> None:
    if unchecked := next((case for case in cases if not has_checks(case, terms)), None):
        raise Invalid(
            f"The case {unchecked.id!r} checks nothing, so any reply would pass. Give it a check "
            "such as `expected`, `contains` or `toolsCalled`, or give the dataset an `expect`.",
            code="invalid_dataset",
        )
    known, is_complete = await known_tools(tx, tenant_id, agent, terms)
    for case in cases if is_complete else ():
        if fault := unknown_tool(case, terms, known):
            raise Invalid(fault, code="unknown_reference")


def has_checks(case: Case, terms: Terms) -> bool:
    wanted = expectations_of(case, terms)
    texts = list(wanted.contains or ())
    if case.expected is not None:
        if terms.match != "contains":
            return True
        texts.append(as_text(case.expected))
    others = (wanted.pattern, wanted.tools_called, wanted.tools_not_called, wanted.judge)
    bounds = (wanted.output_schema, wanted.max_cost_usd, wanted.max_seconds)
    return any(map(str.strip, texts)) or any(others) or any(each is not None for each in bounds)


async def known_tools(
    tx: Tx, tenant_id: str, agent: AgentSpec, terms: Terms
) -> tuple[set[str], bool]:
    """Returns the tool names, and whether the set is complete.

    It may not be, because a manifest can register more tools on its first run.
    """
    names = {*BUILT_IN, *(tool.name for tool in terms.client_tools)}
    names.update(await tx.scalars(in_tenant(Tool, tenant_id).with_only_columns(Tool.key)))
    id = agent.id or ""
    nodes = nodes_in(agent.manifest) if agent.manifest else ()
    invoked = [other for _, node in nodes for _, other in uses.agents_of(node, id)]
    reached = (await dependencies.load_with_dependencies(tx, tenant_id, [id, *invoked])).values()
    for spec in (agent, *(each.spec for each in reached)):
        names.update(_local_tools(spec))
    return set(map(plain_name, names)), not any(each.awaited for each in reached)


def unknown_tool(case: Case, terms: Terms, known: Collection[str]) -> str | None:
    wanted = expectations_of(case, terms)
    for key, names in (
        ("toolsCalled", wanted.tools_called),
        ("toolsNotCalled", wanted.tools_not_called),
        ("toolResults", terms.tool_results | case.tool_results),
    ):
        for name in names or ():
            if plain_name(name) not in known:
                return (
                    f"`{key}` of the case {case.id!r} names {name[:128]!r}, and there is no such "
                    "tool. Correct the name, or register the tool."
                )
    return None


def _local_tools(agent: AgentSpec) -> Iterator[str]:
    for _, node in nodes_in(agent.manifest) if agent.manifest else ():
        for _, entry in uses.tools_of(node):
            if isinstance(entry, LocalTools):
                yield from entry.tools
            elif isinstance(entry, HandledTool):
                yield entry.name
