"""Revokes an agent's right to a tool, agent or skill when its manifest stops using it."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from sqlalchemy import Text, cast, select

from orchestrator.domain.errors import Forbidden, Invalid, NotFound
from orchestrator.domain.json import JsonObject
from orchestrator.domain.model import parse_model
from orchestrator.engine.provisioning import dependencies, tool_bindings
from orchestrator.governance.policy.tables import Delegate, Grant
from orchestrator.infra.audit.tables import AuditEvent
from orchestrator.infra.audit.trail import EventType
from orchestrator.infra.resources.change import Change
from orchestrator.infra.resources.resource import in_tenant, plain_name
from orchestrator.infra.resources.store import Store
from orchestrator.infra.resources.tables import ResourceRow, Status
from orchestrator.registry.agents import versions
from orchestrator.registry.agents.tables import Agent
from orchestrator.registry.manifests import uses
from orchestrator.registry.manifests.format import Llm, Node, nodes_in
from orchestrator.registry.manifests.tools import AgentTool, LocalTools, McpTools
from orchestrator.registry.skills.tables import Skill, SkillAssignment
from orchestrator.registry.tools.resources import Servers
from orchestrator.registry.tools.tables import Tool


@dataclass
class _Used:
    """The ids of the tools, agents and skills that a manifest uses."""

    tools: set[str] = field(default_factory=set)
    agents: set[str] = field(default_factory=set)
    skills: set[str] = field(default_factory=set)


@dataclass(frozen=True)
class Revocation:
    """Runs on every configuration change, so it covers imports, patches, releases and rollbacks."""

    stores: Callable[[], Mapping[str, Store]]
    servers: Servers

    async def __call__(self, change: Change) -> None:
        replaced = await _replaced_manifests(change)
        # Read these before revoking anything, since an agent and its callers may change together.
        earlier = {a.id: await self._used(change, a.id, manifest) for a, manifest in replaced}
        suspects = {
            id: used.tools | await _granted_to(change, used.agents) for id, used in earlier.items()
        }
        for agent, _ in replaced:
            before, used = (
                earlier[agent.id],
                await self._used(change, agent.id, agent.spec.manifest),
            )
            if agent.history[-1].rollback:
                await self._restore(change, agent.id, used, before)
            edges = in_tenant(Delegate, change.tenant_id).filter_by(caller_id=agent.id)
            for edge in list(await change.tx.scalars(edges)):
                if edge.agent_id in before.agents - used.agents:
                    await self._revoke(change, "delegates", edge, agent.id)
            given = in_tenant(SkillAssignment, change.tenant_id).filter_by(agent_id=agent.id)
            for assignment in list(await change.tx.scalars(given)):
                if assignment.skill_id in before.skills - used.skills:
                    await self._revoke(change, "skillAssignments", assignment, agent.id)
        waiting = list(suspects.items())
        while waiting:
            id, tool_ids = waiting.pop()
            if revoked := await self._revoke_unused(change, id, tool_ids):
                # Callers were given these grants so that they could delegate.
                edges = in_tenant(Delegate, change.tenant_id).filter_by(agent_id=id)
                waiting += [(edge.caller_id, revoked) for edge in await change.tx.scalars(edges)]

    async def _revoke_unused(self, change: Change, agent_id: str, tool_ids: set[str]) -> set[str]:
        manifest = (await change.tx.get_one(Agent, (change.tenant_id, agent_id))).spec.manifest
        if manifest is None or not tool_ids:
            return set()
        used = await self._used(change, agent_id, manifest)
        unused = tool_ids - used.tools - await self._needed_by(change, used.agents, agent_id)
        held = in_tenant(Grant, change.tenant_id).filter_by(agent_id=agent_id)
        grants = list(await change.tx.scalars(held.where(Grant.tool_id.in_(unused))))
        for grant in grants:
            await self._revoke(change, "grants", grant, agent_id)
        return {grant.tool_id for grant in grants}

    async def _needed_by(self, change: Change, agent_ids: set[str], caller_id: str) -> set[str]:
        """Returns the tools that an agent holds for those that it invokes.

        One that can hand back to it holds copies of its grants, so only its manifest counts.
        """
        tx, tenant_id = change.tx, change.tenant_id
        needed, seen, waiting = set[str](), {caller_id}, list(agent_ids)
        while waiting:
            if (id := waiting.pop()) in seen:
                continue
            seen.add(id)
            reached = await dependencies.load_with_dependencies(tx, tenant_id, [id])
            if caller_id in reached:
                used = await self._used(change, id, reached[id].spec.manifest)
                needed |= used.tools
                waiting += used.agents
            else:
                needed |= await _granted_to(change, {id})
        return needed

    async def _revoke(self, change: Change, resource: str, row: ResourceRow, agent_id: str) -> None:
        """Deletes the row with no role check.

        Anyone who may change a manifest may narrow its rights, even rights that others granted.
        """
        await change.tx.delete(row)
        await change.tx.flush()
        self.stores()[resource].announce(change, row, "deleted")
        note = f"{resource}/{row.id} is withdrawn, because {agent_id} does not use it any more."
        change.warnings.append(note)

    async def _restore(self, change: Change, agent_id: str, used: _Used, before: _Used) -> None:
        """After a rollback, requests the version's rights again with their last conditions."""
        through_others = await _granted_to(change, used.agents - before.agents)
        wanted = {
            "grants": ("agentId", "toolId", (used.tools - before.tools) | through_others),
            "delegates": ("callerId", "agentId", used.agents - before.agents),
            "skillAssignments": ("agentId", "skillId", used.skills - before.skills),
        }
        for event in await _deletions(change, agent_id):
            if event.get("resource") not in wanted or event["status"] != Status.ACTIVE:
                continue
            store = self.stores()[event["resource"]]
            holder, target, ids = wanted[event["resource"]]
            if event["spec"][holder] == agent_id and event["spec"][target] in ids:
                spec = parse_model(store.resource.spec, event["spec"] | {"id": None})
                if await store.with_key(change, store.resource.key(spec)) is None:
                    # Skip a target that was deleted since, or that the caller may not grant.
                    with suppress(Invalid, NotFound, Forbidden):
                        await store.create(change, spec)

    async def _used(self, change: Change, agent_id: str, manifest: Node | None) -> _Used:
        tx, tenant_id = change.tx, change.tenant_id
        servers = await self.servers.addresses(tx, tenant_id)
        used, names, skills = _Used(), set[str](), set[str]()
        tool_ids = select(Tool.id).filter_by(tenant_id=tenant_id)
        for _, node in nodes_in(manifest) if manifest else ():
            used.agents |= {id for _, id in uses.agents_of(node, agent_id)}
            skills.update(node.skills if isinstance(node, Llm) else ())
            for _, entry in uses.tools_of(node):
                if isinstance(entry, McpTools):
                    query = tool_ids.filter_by(
                        server_name=tool_bindings.server_name(entry, servers)
                    )
                    if entry.tools is not None:
                        query = query.where(Tool.remote_name.in_(t.tool for t in entry.tools))
                    used.tools.update(await tx.scalars(query))
                elif not isinstance(entry, AgentTool):
                    names.update(entry.tools if isinstance(entry, LocalTools) else [entry.name])
        used.tools.update(await tx.scalars(tool_ids.where(Tool.key.in_(map(plain_name, names)))))
        skill_ids = select(Skill.id).filter_by(tenant_id=tenant_id).where(Skill.key.in_(skills))
        used.skills.update(await tx.scalars(skill_ids))
        return used


async def _replaced_manifests(change: Change) -> list[tuple[Agent, Node | None]]:
    """Returns the agents whose manifest this change replaced, each with its previous manifest."""
    written = (o for o in change.outcomes if o.action in ("updated", "approved"))
    replaced = []
    for id in sorted({outcome.id for outcome in written if outcome.resource == "agents"}):
        agent = await change.tx.get(Agent, (change.tenant_id, id))
        if not (agent and agent.spec.manifest and len(agent.history) > 1):
            continue
        # This change did not make a new version live.
        if agent.history[-1].timestamp < agent.updated_at:
            continue
        earlier = (await versions.get(change.tx, agent, agent.history[-2].version)).spec.manifest
        if earlier != agent.spec.manifest:
            replaced.append((agent, earlier))
    return replaced


async def _granted_to(change: Change, agent_ids: set[str]) -> set[str]:
    held = select(Grant.tool_id).filter_by(tenant_id=change.tenant_id)
    return set(await change.tx.scalars(held.where(Grant.agent_id.in_(agent_ids))))


async def _deletions(change: Change, agent_id: str) -> list[JsonObject]:
    """Returns the audit data of the deletions that mention the agent, newest first.

    The data is matched as text, because PostgreSQL cannot query JSON that contains a NUL.
    """
    text = cast(AuditEvent.data, Text)
    query = (
        select(AuditEvent.data)
        .filter_by(tenant_id=change.tenant_id, type=EventType.CONFIG_CHANGE)
        .where(text.contains('"deleted"'), text.contains(f'"{agent_id}"', autoescape=True))
        .order_by(AuditEvent.seq.desc())
    )
    return [data for data in await change.tx.scalars(query) if data.get("action") == "deleted"]
