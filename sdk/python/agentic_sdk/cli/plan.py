"""Builds the configuration that gives an agent what its card declares."""

from collections import defaultdict
from collections.abc import Sequence

from agentic_sdk.cli.agent_resources import (
    TARGETS,
    AgentResources,
    Row,
    awaits_approval,
    find_agent_resources,
    find_by_reference,
)
from agentic_sdk.cli.card import AgentDeclaration
from agentic_sdk.cli.output import CommandError
from agentic_sdk.cli.project import ToolServer
from agentic_sdk.client import PlatformClient
from agentic_sdk.client.connection import without_none
from agentic_sdk.declarations import ToolDefinition, callable_name
from agentic_sdk.results import Applied, Caller
from agentic_sdk.wire import JsonObject, to_wire


class Plan:
    """The resources to apply. Someone else's tool or skill is kept, as other agents rely on it."""

    def __init__(self, me: Caller, declared: AgentDeclaration, held: AgentResources | None):
        self.resources: dict[str, list[JsonObject]] = defaultdict(list)
        self.warnings: list[str] = []
        self._me, self.is_admin = me["id"], "admin" in me["roles"]
        self._declared = declared
        self._unlisted = {
            (kind, row[TARGETS[kind]]): row
            for kind, rows in (held.given.items() if held else ())
            for row in rows
        }

    def add_servers(self, servers: Sequence[ToolServer]) -> None:
        for server in servers:
            if self.is_admin:
                self.resources["mcpServers"].append({"name": server.name, "url": str(server.url)})
            else:
                self.warnings.append(f"Only an administrator adds the MCP server {server.name!r}.")

    def add_tools(self, known: Sequence[Row]) -> None:
        grants: dict[str, JsonObject] = {}
        for new in self._declared.new_tools:
            writes = ["write"] if (new.category or "").lower() == "write" else []
            terms: JsonObject = {
                "permissions": ["read", "execute", *writes],
                "conditions": new.conditions,
            }
            grants[self._define_tool(new, known)] = without_none(terms)
        for needed in self._declared.required_tools:
            found = find_by_reference(known, needed.tool_id) or find_by_reference(
                known, needed.name
            )
            id = found["id"] if found else callable_name(needed.tool_id)
            terms = {"permissions": needed.permissions, "conditions": needed.conditions}
            grants[id] = grants.get(id, {}) | without_none(terms)
        for id, terms in grants.items():
            self._give("grants", id, {"agentId": self._declared.name, **terms})

    def add_skills(self, known: Sequence[Row]) -> None:
        for new in self._declared.new_skills:
            found = find_by_reference(known, new.name)
            if found is None or found["ownerId"] == self._me:
                self.resources["skills"].append(to_wire(new))
            elif found["instructions"] != new.instructions:
                self.warnings.append(f"The skill {new.name!r} is someone else's, and is unchanged.")
        names = [new.name for new in self._declared.new_skills]
        names += [needed.skill_id for needed in self._declared.skills]
        for id in dict.fromkeys(_id_of(known, name) for name in names):
            self._give("skillAssignments", id, {"agentId": self._declared.name})

    def add_delegates(self, known: Sequence[Row]) -> None:
        for id in dict.fromkeys(_id_of(known, name) for name in self._declared.delegates):
            self._give("delegates", id, {"callerId": self._declared.name})

    def leftovers(self) -> list[str]:
        return [
            f"The card does not list {kind}/{row['id']}, which stays until it is deleted."
            for (kind, _), row in self._unlisted.items()
        ]

    def _define_tool(self, new: ToolDefinition, known: Sequence[Row]) -> str:
        found = find_by_reference(known, callable_name(new.name))
        if found and found.get("mcpEndpoint") != new.mcp_endpoint:
            target = found.get("mcpEndpoint") or "an HTTP request"
            raise CommandError(
                f"The tool {new.name!r} already stands for {target}. Choose another "
                "name, or correct that tool's endpoint: in the Portal under Tools, or with "
                f"PATCH /api/tools/{found['id']}.",
                "already_exists",
            )
        approves = found and self.is_admin and found["status"] == "requested"
        if found is None or found["ownerId"] == self._me or approves:
            self.resources["tools"].append(
                {key: value for key, value in to_wire(new).items() if key != "conditions"}
            )
        return found["id"] if found else callable_name(new.name)

    def _give(self, kind: str, target: str, body: JsonObject) -> None:
        row = self._unlisted.pop((kind, target), None)
        if row is None or self.is_admin or row["ownerId"] == self._me:
            self.resources[kind].append(body | {TARGETS[kind]: target})
        elif _asks_for_other_terms(body, row):
            self.warnings.append(f"An administrator set {kind}/{row['id']}, and it is unchanged.")


async def plan_for(
    client: PlatformClient, declared: AgentDeclaration, servers: Sequence[ToolServer]
) -> Plan:
    """Plans everything that the card asks for, except the agent itself."""
    # This goes first because its error tells a caller who is not a developer so.
    tools = await client.list_tools()
    plan = Plan(await client.me(), declared, await find_agent_resources(client, declared.name))
    plan.add_servers(servers)
    plan.add_tools(tools)
    plan.add_skills(await client.list_skills())
    plan.add_delegates(await client.list_agents())
    return plan


async def pending_approvals(client: PlatformClient, name: str, applied: Applied) -> list[str]:
    """Lists the resources that await an administrator's approval, each with its approval route."""
    held = await find_agent_resources(client, name)
    ours = {change["id"] for change in applied["changes"] if change["resource"] == "tools"}
    tools = [tool for tool in await client.list_tools() if tool["id"] in ours]
    rows = {"tools": tools, **(held.given if held else {})}
    return [
        f"{kind}/{row['id']} waits for an administrator: POST /api/{kind}/{row['id']}/approve"
        for kind in rows
        for row in rows[kind]
        if awaits_approval(row)
    ]


def _id_of(known: Sequence[Row], reference: str) -> str:
    return found["id"] if (found := find_by_reference(known, reference)) else reference


def _asks_for_other_terms(body: JsonObject, row: Row) -> bool:
    return set(body.get("permissions", ())) != set(row.get("permissions", ())) or any(
        row["conditions"].get(key) != value for key, value in body.get("conditions", {}).items()
    )
