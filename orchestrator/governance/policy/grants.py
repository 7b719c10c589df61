"""The grant resource, which gives an agent permissions on a tool."""

from collections.abc import Collection

from sqlalchemy import ColumnElement, exists, select

from orchestrator.domain.people import Principal, Role
from orchestrator.governance.policy.tables import Grant, GrantSpec, Permission
from orchestrator.infra.clients.mcp import ListedTool
from orchestrator.infra.db.database import Tx
from orchestrator.infra.resources.change import Change
from orchestrator.infra.resources.resource import Resource, referenced
from orchestrator.registry.agents.agents import of_own_agents, own_agent
from orchestrator.registry.agents.tables import Agent
from orchestrator.registry.tools.tables import Tool


def needed_to_call(tool: Tool) -> list[Permission]:
    """Returns the permissions that let an agent call the tool without needing approval."""
    return ["execute"] if tool.is_read_only else ["execute", "write"]


def lacking(tool: Tool, held: Collection[Permission]) -> list[Permission]:
    """Returns the missing permissions that deny a call.

    If the tool only might write, a missing `write` does not deny the call, and a person decides.
    """
    required: list[Permission] = ["execute"]
    if tool.spec.category == "write":
        required.append("write")
    return [permission for permission in required if permission not in held]


def may_write(tool: Tool, listed: ListedTool) -> bool:
    """Used when granting a whole server.

    An administrator's category overrides the server's hint.
    """
    if tool.spec.category:
        return not tool.is_read_only
    return listed.annotations.get("readOnlyHint") is not True


class Grants(Resource[GrantSpec, Grant]):
    """A grant gives an agent permissions on a tool."""

    name = "grants"
    noun = "grant"
    spec = GrantSpec
    table = Grant
    readers = (Role.DEVELOPER, Role.AUDITOR)
    developers_write = True
    fixed_fields = ("tool_id", "agent_id")
    references = {"tool_id": "tools", "agent_id": "agents"}
    nested_under = "tool_id"

    def key(self, spec: GrantSpec) -> str:
        return f"{spec.agent_id}/{spec.tool_id}"

    def suggested_id(self, spec: GrantSpec) -> str:
        return f"{spec.agent_id}.{spec.tool_id}"

    def visible_to(self, reader: Principal) -> ColumnElement[bool]:
        return of_own_agents(reader, Grant.agent_id)

    async def resolve(self, change: Change, spec: GrantSpec) -> GrantSpec:
        tool = await referenced(change, Tool, "tool", spec.tool_id)
        agent = await own_agent(change, spec.agent_id)
        permissions = sorted(set(spec.permissions))
        if "execute" in permissions and lacking(tool, permissions):
            change.warnings.append(
                f"{agent.id!r} cannot call {tool.key!r}, which writes. Add the permission `write`."
            )
        return spec.model_copy(
            update={"tool_id": tool.id, "agent_id": agent.id, "permissions": permissions}
        )

    def is_request(self, actor: Principal) -> bool:
        return not actor.is_admin

    async def guarded_fields(self, change: Change, row: Grant) -> Collection[str]:
        return GrantSpec.model_fields.keys()

    async def saving(self, change: Change, row: Grant, before: GrantSpec | None) -> None:
        row.tool_id, row.agent_id = row.spec.tool_id, row.spec.agent_id


async def holds_grants(tx: Tx, agent: Agent) -> bool:
    """Requested grants count too, so the agent cannot change after an administrator's review."""
    held = exists().where(Grant.tenant_id == agent.tenant_id, Grant.agent_id == agent.id)
    return bool(await tx.scalar(select(held)))
