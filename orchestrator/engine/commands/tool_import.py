"""Lists an MCP server's tools, and registers and grants them in one step."""

from collections.abc import Iterable
from typing import Annotated

from pydantic import Field, StringConstraints

from orchestrator.domain.errors import Invalid
from orchestrator.domain.model import Model, Name
from orchestrator.engine.provisioning.server_tools import PlannedTool, plan_tools
from orchestrator.governance.policy.resources import may_write
from orchestrator.governance.policy.tables import Conditions, GrantSpec
from orchestrator.infra.clients.mcp import ListedTool
from orchestrator.infra.resources.change import Change
from orchestrator.infra.resources.configuration import Configuration
from orchestrator.infra.resources.resource import plain_name
from orchestrator.infra.resources.store import Store
from orchestrator.infra.resources.tables import Status
from orchestrator.registry.tools.catalogue import Catalogue
from orchestrator.registry.tools.definitions import assess
from orchestrator.registry.tools.readers import REMOTE_NAMES
from orchestrator.registry.tools.tables import Tool


class ToolImport(Model):
    tools: list[Annotated[str, StringConstraints(max_length=1000)]] | None = Field(
        None, max_length=5000
    )
    """If this is omitted, all tools are imported, and the server's resources and prompts too."""
    agent_id: Name | None = None
    require_approval: bool | None = None
    """Whether the agent's calls wait for approval.

    By default they do when the whole server is imported, except for tools that are marked
    read-only.
    """


async def list_server_tools(
    catalogue: Catalogue, change: Change, server_name: str
) -> list[ListedTool]:
    """Returns the tools as the server lists them, each with its name here or its problem."""
    offered = await catalogue.offered_by(change, server_name)
    change.warnings.extend(offered.warnings)
    plan = await _plan(catalogue, change, server_name, (tool.name for tool in offered))
    tools = []
    for listed in offered:
        planned, assessment = plan[listed.name], assess(listed)
        change.warnings.extend(assessment.warnings)
        problem = assessment.problem and f"{assessment.problem[0].upper()}{assessment.problem[1:]}."
        name = None if planned.refusal else plain_name(planned.name)
        shown = {"problem": planned.refusal or problem, "callable_name": name}
        tools.append(listed.model_copy(update=shown))
    return tools


async def _plan(
    catalogue: Catalogue,
    change: Change,
    server_name: str,
    names: Iterable[str],
    *,
    are_readers: bool = False,
) -> dict[str, PlannedTool]:
    servers, is_admin = await catalogue.addresses(change), change.actor.is_admin
    return await plan_tools(
        change, servers, server_name, names, supersedes_requests=is_admin, are_readers=are_readers
    )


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
    listing = await catalogue.offered_by(change, server_name)
    change.warnings.extend(listing.warnings)
    offered = {tool.name: tool for tool in listing}
    if unknown := sorted(set(wanted.tools or ()) - set(offered)):
        raise Invalid(
            f"The server does not offer {', '.join(unknown)}. "
            f"It offers: {', '.join(list(offered)[:20])}. {' '.join(listing.warnings[-1:])}".strip()
        )
    plan = await _plan(catalogue, change, server_name, offered)
    chosen = [
        plan[name] for name in dict.fromkeys(offered if wanted.tools is None else wanted.tools)
    ]
    notices = [planned.notice for planned in chosen if planned.notice]
    if chosen and all(planned.refusal for planned in chosen):
        raise Invalid(" ".join(notices[:20]))
    if wanted.tools is None:
        has = [name for each, name in REMOTE_NAMES.items() if each.value in listing.capabilities]
        readers = await _plan(catalogue, change, server_name, has, are_readers=True)
        chosen += readers.values()
        notices += [planned.notice for planned in readers.values() if planned.notice]
    change.warnings.extend(notices)
    tools, grants = configuration.stores["tools"], configuration.stores["grants"]
    imported = []
    for planned in (each for each in chosen if not each.refusal):
        tool = await planned.register(tools, change)
        imported.append(tool)
        if wanted.agent_id:
            asks = wanted.require_approval
            if asks is None:
                is_whole = wanted.tools is None and not planned.is_reader
                asks = is_whole and may_write(tool, offered[planned.remote_name])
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
