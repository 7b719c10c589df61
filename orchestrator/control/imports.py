"""Registering a server's tools, and granting them, in one step."""

from pydantic import Field

from orchestrator.domain.errors import Invalid
from orchestrator.domain.model import Model, Name, parsed
from orchestrator.policy.tables import GrantSpec
from orchestrator.resources.change import Change
from orchestrator.resources.configuration import Configuration
from orchestrator.resources.resource import in_tenant
from orchestrator.resources.tables import Status
from orchestrator.tools.catalogue import Catalogue
from orchestrator.tools.tables import Tool, ToolSpec


class ToolImport(Model):
    tools: list[Name] | None = Field(None, max_length=5000)
    """By default, all."""
    agent_id: Name | None = None


async def import_tools(
    configuration: Configuration,
    catalogue: Catalogue,
    change: Change,
    server_name: str,
    wanted: ToolImport,
) -> list[Tool]:
    """Safe to repeat. The server's annotations are not taken: it does not decide what is safe."""
    offered = [tool.name for tool in await catalogue.offered_by(change, server_name)]
    if unknown := sorted(set(wanted.tools or ()) - set(offered)):
        raise Invalid(
            f"The server does not offer {', '.join(unknown)}. It offers: {', '.join(offered[:20])}."
        )
    query = in_tenant(Tool, change.tenant_id).filter_by(server_name=server_name)
    if change.actor.is_admin:
        query = query.filter_by(status=Status.ACTIVE)
    registered = {tool.remote_name: tool for tool in await change.tx.scalars(query)}
    tools, grants = configuration.stores["tools"], configuration.stores["grants"]
    imported = []
    for name in dict.fromkeys(offered if wanted.tools is None else wanted.tools):
        body = {"name": name, "mcpEndpoint": f"mcp://{server_name}/{name}"}
        tool = registered.get(name) or await tools.create(change, parsed(ToolSpec, body))
        imported.append(tool)
        if wanted.agent_id:
            grant = GrantSpec(
                tool_id=tool.id, agent_id=wanted.agent_id, permissions=["read", "execute", "write"]
            )
            key = grants.resource.key(await grants.resource.resolve(change, grant))
            held = await grants.with_key(change, key)
            if not held or (held.status == Status.REQUESTED and change.actor.is_admin):
                await grants.create(change, grant)
    return imported
