"""Creates the tools, grants, delegates and skill assignments that a manifest needs.

If a developer imports the manifest, the requests wait for an administrator's approval.
"""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager

from orchestrator.domain.errors import Conflict, Problem
from orchestrator.domain.json import Place
from orchestrator.domain.model import parse_model
from orchestrator.engine.provisioning import (
    dependencies,
    tool_bindings,
    tool_definitions,
    tool_risk,
)
from orchestrator.engine.provisioning.server_tools import plan_tools
from orchestrator.governance.policy.resources import may_write, permissions_to_call
from orchestrator.governance.policy.tables import DelegateSpec, Grant, GrantSpec
from orchestrator.identity.tables import User
from orchestrator.identity.tokens import principal_of
from orchestrator.infra.clients.mcp import HttpServer, McpServer
from orchestrator.infra.resources.change import Change
from orchestrator.infra.resources.configuration import Configuration
from orchestrator.infra.resources.resource import Spec, find, in_tenant, plain_name
from orchestrator.infra.resources.tables import Status
from orchestrator.registry.agents.tables import Agent, PendingAccess
from orchestrator.registry.manifests import uses
from orchestrator.registry.manifests.format import Llm, Node, nodes_in
from orchestrator.registry.manifests.tools import (
    CallbackTool,
    HandledTool,
    HttpTool,
    LocalTools,
    McpTools,
    ToolEntry,
)
from orchestrator.registry.skills.resources import readable_by
from orchestrator.registry.skills.tables import Skill, SkillAssignmentSpec
from orchestrator.registry.tools.catalogue import Catalogue
from orchestrator.registry.tools.definitions import assess
from orchestrator.registry.tools.memory_tools import MEMORY_SERVER
from orchestrator.registry.tools.readers import feature_of
from orchestrator.registry.tools.resources import Servers
from orchestrator.registry.tools.tables import Server, ServerSpec, Tool, ToolSpec


class Provisioner:
    """Provisions one agent within one configuration change. Existing grants are left unchanged."""

    def __init__(
        self,
        configuration: Configuration,
        catalogue: Catalogue,
        servers: Servers,
        change: Change,
        agent: Agent,
    ):
        self._stores, self._catalogue, self._servers = configuration.stores, catalogue, servers
        self._change, self._agent = change, agent
        self._awaited: list[str] = []
        self._tool_ids: set[str] = set()
        self.warnings: list[tuple[Place, str]] = []
        self.only_adds = False
        """Set for a version that is not live yet, which must not change what the live one uses."""
        self.earlier: Node | None = None
        """The manifest that this one replaces."""

    async def provision(self, only: Collection[str] | None = None) -> None:
        """Provisions everything that the manifest uses.

        `only` restricts this to what an earlier import could not get, so no revocation is undone.
        """
        if only is not None and self._agent.awaited:
            self._tool_ids = set(self._agent.awaited.tool_ids)
        manifest = self._agent.spec.manifest
        nodes = list(nodes_in(manifest)) if manifest else []
        for place, node in nodes:
            for within, entry in uses.tools_of(node):
                is_whole_server = isinstance(entry, McpTools) and entry.tools is None
                if only is None or (is_whole_server and _want_of(entry) in only):
                    with _error_location(*place, *within):
                        await self._provision_tools(node, entry, (*place, *within))
            for name in node.skills if isinstance(node, Llm) else ():
                if only is None or f"skill:{name}" in only:
                    await self._assign_skill(name, (*place, "skills"), is_late=only is not None)
        for place, node in nodes:
            for within, id in uses.agents_of(node, self._agent.id):
                with _error_location(*place, *within):
                    if only is None or f"agent:{id}" in only:
                        await self._add_delegate(id, (*place, *within), is_late=only is not None)
                    elif f"grants:{id}" in only:
                        await self._copy_grants(id, within)
        wants = sorted(set(self._awaited))
        awaited = PendingAccess(
            by=self._change.actor.id, wants=wants, tool_ids=sorted(self._tool_ids)
        )
        self._agent.awaited = awaited if wants else None

    async def _provision_tools(self, node: Node, entry: ToolEntry, place: Place) -> None:
        match entry:
            case McpTools():
                await self._provision_mcp_tools(entry, place)
            case HttpTool() | CallbackTool():
                spec = tool_definitions.spec_of(entry, node)
                defined = await self._save_http_tool(spec, has_own_schema=bool(entry.input_schema))
                await self._apply_ratings(defined, entry, spec)
                await self._grant(defined)
            case LocalTools() | HandledTool():
                for name in entry.tools if isinstance(entry, LocalTools) else [entry.name]:
                    if tool := await self._find_tool(key=plain_name(name)):
                        await self._grant(tool)
                        self.warnings.append((place, f"The registered tool {name!r} is used."))

    async def _provision_mcp_tools(self, entry: McpTools, place: Place) -> None:
        change = self._change
        servers = await self._servers.addresses(change.tx, change.tenant_id)
        server = tool_bindings.server_name(entry, servers)
        is_there = server in servers or server == MEMORY_SERVER
        if entry.url and change.actor.is_admin and server == tool_bindings.name_for_url(entry.url):
            await self._register_server(
                ServerSpec(name=server, url=entry.url, headers=entry.headers)
            )
        elif not is_there:
            warning = f"An administrator has yet to register the MCP server {server!r}."
            self.warnings.append((place, warning))
        elif entry.headers and not _sends_headers(servers.get(server), entry.headers):
            raise Conflict(
                f"`headers` would not be sent: the MCP server {server!r} is registered with "
                "others. Remove them here, or have an administrator set them on the server.",
                code="already_exists",
            )

        names = [each.tool for each in entry.tools or ()]
        listed = {}
        if entry.tools is None and change.contacts_servers:
            listing = await self._catalogue.offered_by(change, server)
            self.warnings.extend((place, warning) for warning in listing.warnings)
            if listing.cut_short:
                self._awaited.append(_want_of(entry))
            listed = {tool.name: tool for tool in listing}
            names = list(listed)
        elif entry.tools is None:
            self._awaited.append(_want_of(entry))
            known = in_tenant(Tool, change.tenant_id).filter_by(server_name=server)
            names = [
                tool.remote_name for tool in await change.tx.scalars(known) if not feature_of(tool)
            ]
            warning = "With no `tools`, all that the server offers at the first run is asked for."
            self.warnings.append((place, warning))
        plan = await plan_tools(change, servers, server, names, supersedes_requests=False)
        for name, planned in plan.items():
            if planned.notice:
                self.warnings.append((place, planned.notice))
            if planned.refusal:
                continue
            # Granting it would make each run list the server again, in search of a usable schema.
            if name in listed and not planned.registered and (why := assess(listed[name]).problem):
                self.warnings.append((place, f"The tool {name!r} is left out, because {why}."))
                continue
            tool = await planned.register(self._stores["tools"], change)
            writes = may_write(tool, listed[name]) if name in listed else not tool.is_read_only
            is_named = entry.tools is not None or name in self._named_on(server, servers)
            await self._grant(tool, require_approval=writes and not is_named)

    def _named_on(self, server: str, servers: Mapping[str, McpServer]) -> set[str]:
        """Returns the server's tools that the manifest lists by name."""
        assert self._agent.spec.manifest
        return {
            each.tool
            for _, node in nodes_in(self._agent.spec.manifest)
            for _, entry in uses.tools_of(node)
            if isinstance(entry, McpTools) and tool_bindings.server_name(entry, servers) == server
            for each in entry.tools or ()
        }

    async def _register_server(self, spec: ServerSpec) -> None:
        store, change = self._stores["mcpServers"], self._change
        if (row := await find(change.tx, Server, change.tenant_id, spec.name)) is None:
            await store.create(change, spec)
        elif spec.headers and not self.only_adds:
            await store.patch(change, row.id, {"headers": spec.headers})

    async def _save_http_tool(self, spec: ToolSpec, *, has_own_schema: bool) -> Tool:
        """Creates or updates an HTTP tool. A tool that other agents rely on is never rewritten."""
        store, change = self._stores["tools"], self._change
        if (tool := await self._find_tool(key=plain_name(spec.name))) is None:
            created: Tool = await store.create(change, spec)
            return created
        request = {"http", "description", "input_schema"}
        if spec.model_dump(include=request) == tool.spec.model_dump(include=request):
            return tool
        is_shared = await self._is_shared(tool, spec)
        has_other_schema = has_own_schema and spec.input_schema != tool.spec.input_schema
        if is_shared and spec.http == tool.spec.http and not has_other_schema:
            return tool
        if is_shared or tool.spec.http is None:
            raise Conflict(
                f"The tool {spec.name!r} already stands for another request. Choose another "
                "name, or change that tool through the API.",
                code="already_exists",
            )
        # A changed request may not be safe to repeat, so only the stricter ratings carry over.
        kept: dict[str, object] = {
            "risk_level": max(spec.risk_level, tool.spec.risk_level, key=tool_risk.RISKS.index)
        }
        if tool.spec.category == "write":
            kept["category"] = "write"
        # A manifest cannot set what policy reads, so it must not remove it either.
        kept |= {f: getattr(tool.spec, f) for f in ("tags", "argument_kinds", "base_directory")}
        if spec.http == tool.spec.http:
            kept["trusted_result"] = tool.spec.trusted_result
        elif tool.spec.trusted_result:
            change.warnings.append(
                f"The tool {tool.key!r} loses its `trustedResult` with its new request. "
                "An administrator can set it again."
            )
        await store.replace(change, tool, spec.model_copy(update=kept))
        return tool

    async def _is_shared(self, tool: Tool, spec: ToolSpec) -> bool:
        """Whether changing the tool would affect the live version or another agent unexpectedly."""
        change = self._change
        holders = in_tenant(Grant, change.tenant_id).filter_by(tool_id=tool.id)
        others = in_tenant(Agent, change.tenant_id).where(
            Agent.id.in_(holders.with_only_columns(Grant.agent_id)), Agent.id != self._agent.id
        )
        return self.only_adds or any(
            tool_definitions.expects_other_definition(agent.spec, spec)
            for agent in await change.tx.scalars(others)
        )

    async def _apply_ratings(
        self, tool: Tool, entry: HttpTool | CallbackTool, spec: ToolSpec
    ) -> None:
        """Applies the manifest's risk, category and the like to the tool, or raises Conflict."""
        actor = self._change.actor
        earlier = tool_definitions.entries_named(entry.name, self.earlier)
        stricter = tool_risk.stricter_fields(entry, tool.spec, earlier)
        others = tool_risk.other_changes(entry, tool.spec, earlier)
        if not (changed := stricter | others):
            return
        is_own_request = tool.status == Status.REQUESTED and tool.owner_id == actor.id
        if self.only_adds or not (actor.is_admin or is_own_request):
            refused = list(changed)
        elif others and await self._is_shared(tool, spec):
            refused = list(others)
        else:
            refused = [key for key in others if tool_risk.cannot_be_relaxed(key, tool.spec)]
        if refused:
            raise Conflict(tool_risk.conflict_message(tool.key, refused[0]), code="already_exists")
        await self._stores["tools"].patch(self._change, tool.id, changed)

    async def _grant(self, tool: Tool, *, require_approval: bool = False) -> None:
        if tool.status == Status.REQUESTED and self._change.actor.is_admin:
            warning = f"A developer has requested the tool {tool.key!r}. Approve it, or delete it."
            self.warnings.append(((), warning))
        permissions = ["read", *permissions_to_call(tool)]
        spec = {"toolId": tool.id, "agentId": self._agent.id, "permissions": permissions}
        conditions = {"conditions": {"requireApproval": require_approval}}
        await self._grant_once(parse_model(GrantSpec, spec | conditions))

    async def _assign_skill(self, name: str, place: Place, *, is_late: bool) -> None:
        change = self._change
        skill = await find(change.tx, Skill, change.tenant_id, name, readable_by(change.actor))
        if skill and skill.key == name and not (is_late and await self._is_unvetted(skill)):
            spec = SkillAssignmentSpec(agent_id=self._agent.id, skill_id=skill.id)
            await self._create_if_missing("skillAssignments", spec)
        else:
            self._awaited.append(f"skill:{name}")
            self.warnings.append((place, f"There is no skill {name!r} yet."))

    async def _add_delegate(self, id: str, place: Place, *, is_late: bool) -> None:
        invoked = await self._change.tx.get(Agent, (self._change.tenant_id, id))
        if invoked is None or (is_late and await self._is_unvetted(invoked)):
            self._awaited.append(f"agent:{id}")
            self.warnings.append((place, f"There is no agent with the id {id!r} yet."))
            return
        await self._create_if_missing(
            "delegates", DelegateSpec(caller_id=self._agent.id, agent_id=id)
        )
        await self._copy_grants(id, place)

    async def _is_unvetted(self, row: Agent | Skill) -> bool:
        """Whether an administrator's import would pick up an agent or skill that a developer owns.

        Any developer could claim a name that did not exist when the administrator imported.
        """
        change = self._change
        if not change.actor.is_admin or row.owner_id == change.actor.id:
            return False
        owner = await change.tx.get(User, (change.tenant_id, row.owner_id))
        return not (owner and principal_of(owner).is_admin)

    async def _copy_grants(self, id: str, place: Place) -> None:
        """Copies an invoked agent's grants to the caller, since delegation only narrows rights."""
        change = self._change
        invoked = await change.tx.get(Agent, (change.tenant_id, id))
        holders, is_incomplete = [id], bool(invoked and invoked.awaited)
        if uses.is_handoff(place):
            reached = await dependencies.load_with_dependencies(change.tx, change.tenant_id, [id])
            # In a cycle, each agent would wait for the next one's copies for ever.
            if reached.pop(self._agent.id, None):
                wants = (want for a in reached.values() if a.awaited for want in a.awaited.wants)
                holders = list(reached)
                is_incomplete = any(not want.startswith("grants:") for want in wants)
        if is_incomplete:
            self._awaited.append(f"grants:{id}")
        held = in_tenant(Grant, change.tenant_id).where(Grant.agent_id.in_(holders))
        for grant in list(await change.tx.scalars(held.order_by(Grant.seq))):
            if grant.status == Status.ACTIVE or grant.owner_id == change.actor.id:
                mine = grant.spec.model_copy(update={"id": None, "agent_id": self._agent.id})
                await self._grant_once(mine)

    async def _grant_once(self, grant: GrantSpec) -> None:
        if grant.tool_id not in self._tool_ids:
            self._tool_ids.add(grant.tool_id)
            await self._create_if_missing("grants", grant)

    async def _create_if_missing(self, resource: str, spec: Spec) -> None:
        store = self._stores[resource]
        if await store.with_key(self._change, store.resource.key(spec)) is None:
            await store.create(self._change, spec)

    async def _find_tool(self, **equal: str) -> Tool | None:
        query = in_tenant(Tool, self._change.tenant_id).filter_by(**equal)
        return await self._change.tx.scalar(query)


def _sends_headers(server: McpServer | None, headers: Mapping[str, str]) -> bool:
    sent = server.headers if isinstance(server, HttpServer) else ()
    return {(n.lower(), v) for n, v in headers.items()} <= {(n.lower(), v) for n, v in sent}


def _want_of(entry: ToolEntry) -> str:
    assert isinstance(entry, McpTools)
    return f"server:{entry.server}"


@contextmanager
def _error_location(*place: str | int) -> Iterator[None]:
    try:
        yield
    except Problem as problem:
        problem.place = place
        raise
