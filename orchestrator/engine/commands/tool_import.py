"""Registers an MCP server's tools and grants them to an agent in one step."""

from pydantic import Field

from orchestrator.domain.errors import Invalid
from orchestrator.domain.model import Model, Name, parse_model
from orchestrator.governance.policy.resources import may_write
from orchestrator.governance.policy.tables import Conditions, GrantSpec
from orchestrator.infra.resources.change import Change
from orchestrator.infra.resources.configuration import Configuration
from orchestrator.infra.resources.resource import in_tenant
from orchestrator.infra.resources.store import Store
from orchestrator.infra.resources.tables import Status
from orchestrator.registry.tools.catalogue import Catalogue
from orchestrator.registry.tools.tables import Tool, ToolSpec


class ToolImport(Model):
    tools: list[Name] | None = Field(None, max_length=5000)
    """If this is omitted, all tools are imported."""
    agent_id: Name | None = None
    require_approval: bool | None = None
    """Whether the agent's calls wait for approval.

    By default they do when the whole server is imported, except for tools that are marked
    read-only.
    """


async def import_tools(
    configuration: Configuration,
    catalogue: Catalogue,
    change: Change,
    server_name: str,
    wanted: ToolImport,
) -> list[Tool]:
    """Imports the tools. This is safe to repeat.

    The server's hints never set a tool's category, because the category can allow retries.
    """
    if wanted.require_approval and not wanted.agent_id:
        raise Invalid(
            "`requireApproval` is a condition of a grant. Give `agentId` too.",
            place=["requireApproval"],
        )
    offered = {tool.name: tool for tool in await catalogue.offered_by(change, server_name)}
    if unknown := sorted(set(wanted.tools or ()) - set(offered)):
        raise Invalid(
            f"The server does not offer {', '.join(unknown)}. "
            f"It offers: {', '.join(list(offered)[:20])}."
        )
    query = in_tenant(Tool, change.tenant_id).filter_by(server_name=server_name)
    if change.actor.is_admin:
        query = query.filter_by(status=Status.ACTIVE)
    registered = {tool.remote_name: tool for tool in await change.tx.scalars(query)}
    tools, grants = configuration.stores["tools"], configuration.stores["grants"]
    imported = []
    for name in dict.fromkeys(offered if wanted.tools is None else wanted.tools):
        body = {"name": name, "mcpEndpoint": f"mcp://{server_name}/{name}"}
        tool = registered.get(name) or await tools.create(change, parse_model(ToolSpec, body))
        imported.append(tool)
        if wanted.agent_id:
            asks = wanted.require_approval
            if asks is None:
                asks = wanted.tools is None and may_write(tool, offered[name])
            grant = GrantSpec(
                tool_id=tool.id,
                agent_id=wanted.agent_id,
                permissions=["read", "execute", "write"],
                conditions=Conditions(require_approval=asks),
            )
            await _grant(grants, change, grant, is_explicit=wanted.require_approval is not None)
    return imported


async def _grant(grants: Store, change: Change, grant: GrantSpec, *, is_explicit: bool) -> None:
    """Creates the grant. An existing one changes only if the caller gave `requireApproval`."""
    key = grants.resource.key(await grants.resource.resolve(change, grant))
    held = await grants.with_key(change, key)
    if not held or (held.status == Status.REQUESTED and change.actor.is_admin):
        await grants.create(change, grant)
    elif is_explicit and held.spec.conditions.require_approval != grant.conditions.require_approval:
        asks = {"requireApproval": grant.conditions.require_approval}
        await grants.patch(change, held.id, {"conditions": held.spec.conditions.dump() | asks})
