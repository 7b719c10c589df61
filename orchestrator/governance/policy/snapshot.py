"""Caches the configuration that decisions depend on, until the tenant's version changes."""

import asyncio
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

from orchestrator.domain.approvals import Requirement
from orchestrator.domain.client_tools import ClientTool
from orchestrator.domain.json_schema import Schema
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
from orchestrator.infra.clients.mcp import McpServer
from orchestrator.infra.db.database import Tx
from orchestrator.infra.resources.configuration import config_version
from orchestrator.infra.resources.resource import in_tenant
from orchestrator.infra.resources.tables import ResourceRow, Status
from orchestrator.registry.agents.tables import Agent
from orchestrator.registry.memory_settings.resources import EffectiveMemorySettings
from orchestrator.registry.memory_settings.tables import MemorySetting
from orchestrator.registry.skills.resources import skills_by_agent
from orchestrator.registry.tools.built_in import BUILT_IN, invocation_of
from orchestrator.registry.tools.resources import Servers
from orchestrator.registry.tools.tables import Tool, ToolKind

R = TypeVar("R", bound=ResourceRow)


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
    _schemas: dict[tuple[str, bool], Schema] = field(default_factory=dict)

    def tool(self, name: str) -> Tool | None:
        return self.tools.get(name) or BUILT_IN.get(name)

    @cached_property
    def tools_by_server(self) -> Mapping[str, Mapping[str, Tool]]:
        """Groups the tools by server, then by the name that the server uses."""
        servers: dict[str, dict[str, Tool]] = {}
        for tool in self.tools.values():
            servers.setdefault(tool.server_name, {})[tool.remote_name] = tool
        return servers

    def grant(self, agent_id: str, tool: Tool) -> GrantSpec | None:
        return self.grants.get(agent_id, {}).get(tool.key)

    def stop_for(self, chain: Sequence[str], tool_id: str | None = None) -> StopSpec | None:
        keys = [WHOLE_TENANT, f"tool:{tool_id or ''}", *(f"agent:{agent_id}" for agent_id in chain)]
        return next((self.stops[key] for key in keys if key in self.stops), None)

    def offered_to(self, chain: Sequence[str]) -> list[OfferedTool]:
        offered = []
        for name in self.grants.get(chain[-1], {}):
            tool = self.tools[name]
            grants = [self.grant(agent_id, tool) for agent_id in chain]
            definition = tool.definition
            if definition.input_schema is not None and all(
                grant and "read" in grant.permissions for grant in grants
            ):
                about, only_reads = definition.description or "", tool.spec.category == "read-only"
                offered.append(OfferedTool(name, about, definition.input_schema, only_reads))
        if invocable := [id for id in self.delegates.get(chain[-1], ()) if id not in chain]:
            offered.append(
                invocation_of([(id, self.agents[id].spec.description) for id in invocable])
            )
        return offered

    def usable_client_tools(self, declared: Sequence[ClientTool]) -> list[OfferedTool]:
        """Returns the client's tools, except those named like a registered or built-in tool."""
        free = (tool for tool in declared if self.tool(tool.name) is None)
        return [OfferedTool(tool.name, tool.description, tool.input_schema) for tool in free]

    def schema(self, tool: Tool, *, output: bool = False) -> Schema:
        # Not cached, because another run may use the same name for a different tool.
        if tool.kind is ToolKind.CLIENT:
            return Schema(tool.spec.input_schema or {})
        if (tool.key, output) not in self._schemas:
            definition = tool.definition
            source = definition.output_schema if output else definition.input_schema
            self._schemas[tool.key, output] = Schema(source or {})
        return self._schemas[tool.key, output]


class PolicyCache:
    def __init__(self, servers: Servers):
        self._servers = servers
        self._latest: dict[str, PolicySnapshot] = {}
        self._loading: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def current(self, tx: Tx, tenant_id: str) -> PolicySnapshot:
        """Checks the version in the caller's transaction, so every worker sees a revocation."""
        while True:
            version = await config_version(tx, tenant_id)
            if (known := self._latest.get(tenant_id)) and known.version == version:
                return known
            async with self._loading[tenant_id]:
                if self._latest.get(tenant_id) is known:
                    loaded = await self._load(tx, tenant_id, version)
                    # A change that committed during the load would be only partly in the snapshot.
                    if await config_version(tx, tenant_id) == version:
                        self._latest[tenant_id] = loaded
                        return loaded

    async def _load(self, tx: Tx, tenant_id: str, version: int) -> PolicySnapshot:
        async def active(table: type[R]) -> list[R]:
            query = in_tenant(table, tenant_id).filter_by(status=Status.ACTIVE).order_by(table.seq)
            rows = list(await tx.scalars(query.execution_options(populate_existing=True)))
            for row in rows:
                tx.expunge(row)
            return rows

        tools = {tool.id: tool for tool in await active(Tool)}
        grants: defaultdict[str, dict[str, GrantSpec]] = defaultdict(dict)
        for grant in await active(Grant):
            if tool := tools.get(grant.tool_id):
                grants[grant.agent_id][tool.key] = grant.spec
        delegates: defaultdict[str, list[str]] = defaultdict(list)
        for edge in await active(Delegate):
            delegates[edge.caller_id].append(edge.agent_id)
        policies = await active(Policy)
        enforced = [cedar_policy(policy) for policy in policies if policy.spec.mode == "enforce"]
        logged = [cedar_policy(policy) for policy in policies if policy.spec.mode == "log"]
        return PolicySnapshot(
            version=version,
            agents={agent.id: agent for agent in await active(Agent)},
            tools={tool.key: tool for tool in tools.values()},
            servers=await self._servers.addresses(tx, tenant_id),
            grants=dict(grants),
            delegates=dict(delegates),
            skills=await skills_by_agent(tx, tenant_id),
            approval_policies={p.key: requirement_of(p) for p in await active(ApprovalPolicy)},
            guardrails=await active(Guardrail),
            stops={stop.key: stop.spec for stop in await active(Stop)},
            budgets=[budget.spec for budget in await active(Budget)],
            prices={price.key: price.spec for price in await active(Price)},
            memory=EffectiveMemorySettings(setting.spec for setting in await active(MemorySetting)),
            policies={policy.name: policy for policy in enforced},
            engine=await asyncio.to_thread(cedar.Engine, enforced),
            log_only=await asyncio.to_thread(cedar.Engine, logged) if logged else None,
        )
