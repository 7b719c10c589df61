"""Caches the configuration that decisions depend on, until the tenant's version changes."""

import asyncio
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from orchestrator.domain.approvals import Requirement
from orchestrator.domain.client_tools import ClientTool
from orchestrator.domain.json_schema import Schema
from orchestrator.domain.memo import once_per_object
from orchestrator.domain.segments import AgentSkill, OfferedTool
from orchestrator.governance.budgets.tables import Budget, BudgetSpec, Price, PriceSpec
from orchestrator.governance.guardrails.tables import Guardrail
from orchestrator.governance.policy import cedar
from orchestrator.governance.policy.resources import WHOLE_TENANT, requirement_of
from orchestrator.governance.policy.tables import (
    ApprovalPolicy,
    Delegate,
    Grant,
    GrantSpec,
    Policy,
    Stop,
    StopSpec,
)
from orchestrator.governance.policy.validation import cedar_policy
from orchestrator.governance.totals.tables import Total, TotalSpec
from orchestrator.infra.clients.mcp import McpServer
from orchestrator.infra.db.database import Tx
from orchestrator.infra.resources.configuration import config_version
from orchestrator.infra.resources.row_cache import RowCache, Rows
from orchestrator.registry.agents.tables import Agent
from orchestrator.registry.memory_settings.resources import EffectiveMemorySettings
from orchestrator.registry.memory_settings.tables import MemorySetting
from orchestrator.registry.skills.resources import skills_by_agent
from orchestrator.registry.tools.built_in import BUILT_IN, invocation_of
from orchestrator.registry.tools.readers import feature_of
from orchestrator.registry.tools.resources import Servers
from orchestrator.registry.tools.tables import Tool, ToolKind

TABLES = (
    *(Tool, Grant, Delegate, Policy, Agent, ApprovalPolicy),
    *(Guardrail, Stop, Budget, Price, MemorySetting, Total),
)


@dataclass(frozen=True)
class PolicySnapshot:
    version: int
    agents: Mapping[str, Agent]
    tools: Mapping[str, Tool]
    """Keyed by the name that agents call."""
    servers: Mapping[str, McpServer]
    grants: Mapping[str, Mapping[str, GrantSpec]]
    """Keyed by agent id, then by tool name."""
    delegates: Mapping[str, Sequence[str]]
    """Maps each agent to the agents that it may invoke."""
    skills: Mapping[str, Sequence[AgentSkill]]
    """Keyed by agent id."""
    approval_policies: Mapping[str, Requirement]
    guardrails: Sequence[Guardrail]
    stops: Mapping[str, StopSpec]
    budgets: Sequence[BudgetSpec]
    prices: Mapping[str, PriceSpec]
    memory: EffectiveMemorySettings
    policies: Mapping[str, cedar.CedarPolicy]
    """The enforced policies, without those in log mode."""
    engine: cedar.Engine
    log_only: cedar.Engine | None
    total_rows: Mapping[str, Total] = field(default_factory=dict)
    """Keyed by name."""
    _offers: dict[tuple[str, ...], list[OfferedTool]] = field(default_factory=dict)
    _readers: dict[tuple[str, ...], list[Tool]] = field(default_factory=dict)

    def tool(self, name: str) -> Tool | None:
        return self.tools.get(name) or BUILT_IN.get(name)

    @cached_property
    def tools_by_server(self) -> Mapping[str, Mapping[str, Tool]]:
        """Groups the tools by server, then by the name that the server uses."""
        servers: dict[str, dict[str, Tool]] = {}
        for tool in self.tools.values():
            servers.setdefault(tool.server_name, {})[tool.remote_name] = tool
        return servers

    @cached_property
    def totals(self) -> Mapping[str, TotalSpec]:
        return {name: total.spec for name, total in self.total_rows.items()}

    @cached_property
    def totals_by_tool(self) -> Mapping[str, Sequence[Total]]:
        """The totals that count each tool's calls."""
        covering: dict[str, list[Total]] = {}
        for total in self.total_rows.values():
            for name in total.spec.tools:
                covering.setdefault(name, []).append(total)
        return covering

    def grant(self, agent_id: str, tool: Tool) -> GrantSpec | None:
        return self.grants.get(agent_id, {}).get(tool.key)

    def stop_for(self, chain: Sequence[str], tool_id: str | None = None) -> StopSpec | None:
        keys = [WHOLE_TENANT, f"tool:{tool_id or ''}", *(f"agent:{agent_id}" for agent_id in chain)]
        return next((self.stops[key] for key in keys if key in self.stops), None)

    def offered_to(self, chain: Sequence[str]) -> list[OfferedTool]:
        if (key := tuple(chain)) not in self._offers:
            self._offers[key] = self._offer(chain)
        return list(self._offers[key])

    def _offer(self, chain: Sequence[str]) -> list[OfferedTool]:
        offered = []
        for name in self.grants.get(chain[-1], {}):
            tool = self.tools[name]
            if (offer := _as_offered(tool)) and self._is_shown(tool, chain):
                offered.append(offer)
        if invocable := [id for id in self.delegates.get(chain[-1], ()) if id not in chain]:
            offered.append(
                invocation_of([(id, self.agents[id].spec.description) for id in invocable])
            )
        return offered

    def readers_of(self, chain: Sequence[str]) -> Sequence[Tool]:
        """Returns the tools through which the whole chain sees servers' resources and prompts."""
        if (key := tuple(chain)) not in self._readers:
            held = (self.tools[name] for name in self.grants.get(chain[-1], {}))
            self._readers[key] = [t for t in held if feature_of(t) and self._is_shown(t, chain)]
        return self._readers[key]

    def _is_shown(self, tool: Tool, chain: Sequence[str]) -> bool:
        grants = (self.grant(agent_id, tool) for agent_id in chain)
        return all(grant and "read" in grant.permissions for grant in grants)

    def usable_client_tools(self, declared: Sequence[ClientTool]) -> list[OfferedTool]:
        """Returns the client's tools, except those named like a registered or built-in tool."""
        free = (tool for tool in declared if self.tool(tool.name) is None)
        return [OfferedTool(tool.name, tool.description, tool.input_schema) for tool in free]

    def schema(self, tool: Tool, *, output: bool = False) -> Schema:
        if tool.kind is ToolKind.CLIENT:
            return Schema(tool.spec.input_schema or {})
        return _output_schema(tool) if output else _input_schema(tool)


@once_per_object
def _input_schema(tool: Tool) -> Schema:
    return Schema(tool.definition.input_schema or {})


@once_per_object
def _output_schema(tool: Tool) -> Schema:
    return Schema(tool.definition.output_schema or {})


@once_per_object
def _as_offered(tool: Tool) -> OfferedTool | None:
    definition = tool.definition
    if definition.input_schema is None or tool.kind is ToolKind.CALLER or feature_of(tool):
        return None
    about = definition.description or ""
    return OfferedTool(
        tool.key, about, definition.input_schema, tool.is_read_only, definition.output_schema
    )


@once_per_object
def _by_name(tools: Rows[Tool]) -> dict[str, Tool]:
    return {tool.key: tool for tool in tools.active()}


@once_per_object
def _names_by_id(tools: Rows[Tool]) -> dict[str, str]:
    return {tool.id: name for name, tool in _by_name(tools).items()}


@once_per_object
def _specs_of(grants: Rows[Grant]) -> list[tuple[str, str, GrantSpec]]:
    return [(grant.agent_id, grant.tool_id, grant.spec) for grant in grants.active()]


@once_per_object
def _engines(
    policies: Rows[Policy],
) -> tuple[dict[str, cedar.CedarPolicy], cedar.Engine, cedar.Engine | None]:
    """Returns the enforced policies, their engine, and an engine for those in log mode."""
    active = policies.active()
    enforced = [cedar_policy(policy) for policy in active if policy.spec.mode == "enforce"]
    logged = [cedar_policy(policy) for policy in active if policy.spec.mode == "log"]
    by_name = {policy.name: policy for policy in enforced}
    return by_name, cedar.Engine(enforced), cedar.Engine(logged) if logged else None


class PolicyCache:
    def __init__(self, servers: Servers):
        self._servers = servers
        self.rows = RowCache()
        self._latest: dict[str, PolicySnapshot] = {}
        self._loading: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    def known(self, tenant_id: str, version: int) -> PolicySnapshot | None:
        """For a caller that has just read the version itself."""
        latest = self._latest.get(tenant_id)
        return latest if latest and latest.version == version else None

    async def current(self, tx: Tx, tenant_id: str) -> PolicySnapshot:
        """Checks the version in the caller's transaction, so every worker sees a revocation."""
        while True:
            version = await config_version(tx, tenant_id)
            if known := self.known(tenant_id, version):
                return known
            stale = self._latest.get(tenant_id)
            async with self._loading[tenant_id]:
                if self._latest.get(tenant_id) is stale:
                    loaded = await self._load(tx, tenant_id, version)
                    # A change that committed during the load would be only partly in the snapshot.
                    if await config_version(tx, tenant_id) == version:
                        self._latest[tenant_id] = loaded
                        return loaded

    async def _load(self, tx: Tx, tenant_id: str, version: int) -> PolicySnapshot:
        rows = await self.rows.read(tx, tenant_id, *TABLES)
        servers = await self._servers.addresses(tx, tenant_id)
        return await snapshot_of(version, rows, servers, await skills_by_agent(tx, tenant_id))


async def snapshot_of(
    version: int,
    rows: Sequence[Rows[Any]],
    servers: Mapping[str, McpServer],
    skills: Mapping[str, Sequence[AgentSkill]],
) -> PolicySnapshot:
    """`rows` has one item for each of `TABLES`."""
    tools, granted, edges, policies, agents, approval_policies, *others = rows
    guardrails, stops, budgets, prices, memory, totals = others
    names = _names_by_id(tools)
    grants: defaultdict[str, dict[str, GrantSpec]] = defaultdict(dict)
    for agent_id, tool_id, spec in _specs_of(granted):
        if tool_id in names:
            grants[agent_id][names[tool_id]] = spec
    delegates: defaultdict[str, list[str]] = defaultdict(list)
    for edge in edges.active():
        delegates[edge.caller_id].append(edge.agent_id)
    enforced, engine, log_only = await asyncio.to_thread(_engines, policies)
    return PolicySnapshot(
        version=version,
        agents={agent.id: agent for agent in agents.active()},
        tools=_by_name(tools),
        servers=servers,
        grants=dict(grants),
        delegates=dict(delegates),
        skills=skills,
        approval_policies={p.key: requirement_of(p) for p in approval_policies.active()},
        guardrails=guardrails.active(),
        stops={stop.key: stop.spec for stop in stops.active()},
        budgets=[budget.spec for budget in budgets.active()],
        prices={price.key: price.spec for price in prices.active()},
        memory=EffectiveMemorySettings(setting.spec for setting in memory.active()),
        policies=enforced,
        engine=engine,
        log_only=log_only,
        total_rows={total.key: total for total in totals.active()},
    )
