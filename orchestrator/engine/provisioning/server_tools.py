"""Plans and registers an MCP server's tools, for the import route and for manifests."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from orchestrator.domain.model import parse_model
from orchestrator.governance.policy import cedar
from orchestrator.governance.policy.tables import Policy
from orchestrator.governance.policy.validation import cedar_policy
from orchestrator.infra.clients.mcp import HttpServer, McpServer, StdioServer
from orchestrator.infra.resources.change import Change
from orchestrator.infra.resources.resource import in_tenant, plain_name
from orchestrator.infra.resources.store import Store
from orchestrator.infra.resources.tables import Status
from orchestrator.registry.tools.naming import derive_names
from orchestrator.registry.tools.readers import feature_of
from orchestrator.registry.tools.resources import RESERVED_NAMES
from orchestrator.registry.tools.tables import LONGEST_REMOTE_NAME, Tool, ToolSpec


@dataclass(frozen=True)
class PlannedTool:
    server: str
    remote_name: str
    name: str
    registered: Tool | None = None
    refusal: str | None = None
    """Why it cannot be registered."""
    is_reader: bool = False

    @property
    def notice(self) -> str | None:
        """What whoever imports it needs to know."""
        if self.refusal:
            return f"The tool {self.remote_name!r:.300} is not imported. {self.refusal}"
        if self.registered or self.is_reader or self.name == self.remote_name:
            return None
        return (
            f"Agents and policies know {self.remote_name!r} of {self.server!r} as {self.name!r}, "
            "because its own name is taken, reserved or not one that models accept."
        )

    async def register(self, tools: Store, change: Change) -> Tool:
        path = self.remote_name if self.is_reader else f"/{self.remote_name}"
        body = {"name": self.name, "mcpEndpoint": f"mcp://{self.server}{path}"}
        tool: Tool = self.registered or await tools.create(change, parse_model(ToolSpec, body))
        return tool


async def plan_tools(
    change: Change,
    servers: Mapping[str, McpServer],
    server: str,
    remote_names: Iterable[str],
    *,
    supersedes_requests: bool,
    are_readers: bool = False,
) -> dict[str, PlannedTool]:
    """A registered tool keeps its name, so importing again never frees it from a policy."""
    rows = list(await change.tx.scalars(in_tenant(Tool, change.tenant_id)))
    kept = [row for row in rows if row.status == Status.ACTIVE or not supersedes_requests]
    own = {row.remote_name: row for row in rows if row.server_name == server}
    alike = [row for row in kept if bool(feature_of(row)) == are_readers]
    registered = {row.remote_name: row for row in alike if row.server_name == server}
    taken = {*RESERVED_NAMES, *(row.key for row in kept), *(row.id for row in kept)}
    taken |= {row.id for row in rows if row.id != row.key}
    wanted = list(remote_names)
    stems = {name: f"{server}_{name[1:]}" if are_readers else name for name in wanted}
    derived = derive_names(server, (stems[n] for n in wanted if n not in registered), taken)
    names = {name: derived[stem] for name, stem in stems.items() if stem in derived}
    address = _address(servers.get(server))
    twins = [
        row
        for row in alike
        if address
        and row.server_name != server
        and _address(servers.get(row.server_name)) == address
    ]
    governed = {tool.remote_name: tool for tool in await _named_by_policies(change, twins)}
    plan = {}
    for remote in wanted:
        if tool := registered.get(remote):
            plan[remote] = PlannedTool(server, remote, tool.spec.name, tool, None, are_readers)
        else:
            refusal = _refusal(remote, names[remote], own.get(remote), governed.get(remote))
            plan[remote] = PlannedTool(server, remote, names[remote], None, refusal, are_readers)
    return plan


def _refusal(remote: str, name: str, requested: Tool | None, twin: Tool | None) -> str | None:
    if len(remote) > LONGEST_REMOTE_NAME:
        return (
            f"Its name has more than {LONGEST_REMOTE_NAME} characters. Have the server shorten it."
        )
    if remote != remote.strip() or any(c < " " or c == "\x7f" for c in remote):
        return "Its name has a control character, or space at an end. Have the server rename it."
    if requested and requested.key != plain_name(name):
        return f"A developer has requested it as {requested.key!r}. Approve or delete that request."
    if twin:
        return (
            f"It is the tool {twin.key!r} at the same address, and a second name would escape the "
            "policies that name it. Use that tool, or register this one and write its own policies."
        )
    return None


def _address(server: McpServer | None) -> tuple[str, ...] | None:
    if isinstance(server, HttpServer):
        return (server.url.rstrip("/"),)
    return (server.command, *server.args) if isinstance(server, StdioServer) else None


async def _named_by_policies(change: Change, tools: list[Tool]) -> list[Tool]:
    if not tools:
        return []
    policies = await change.tx.scalars(in_tenant(Policy, change.tenant_id))
    named = {each for policy in policies for each in cedar.entities_named(cedar_policy(policy))}
    return [tool for tool in tools if {("Action", tool.key), ("Tool", tool.id)} & named]
