"""Routes that register tools from an MCP server or a program, and accept a changed schema."""

from typing import Generic, TypeVar

from fastapi.responses import JSONResponse

from orchestrator.api import pagination, routing
from orchestrator.api.routes.resources import saved_response
from orchestrator.api.routing import Actor
from orchestrator.api.services import ServicesDep
from orchestrator.domain.json import JsonObject
from orchestrator.domain.principals import Role
from orchestrator.engine.commands import function_registration
from orchestrator.engine.commands.function_registration import (
    FunctionRegistration,
    RegisteredFunctions,
)
from orchestrator.engine.commands.tool_import import (
    ToolImport,
    import_tools,
    list_server_tools,
)
from orchestrator.infra.clients.mcp import ListedTool
from orchestrator.infra.resources.change import Change
from orchestrator.registry.tools.readers import feature_of
from orchestrator.registry.tools.tables import Tool

router = routing.router("tools")

T = TypeVar("T")


class Listing(pagination.Listing[T], Generic[T]):
    warnings: list[str] = []
    """What was odd about the server's list, and which tools were renamed or cannot be used."""


class ImportedTools(Listing[JsonObject]):
    """Each as `GET /api/tools/{id}` gives it."""

    readers: list[JsonObject] = []
    """The tools that stand for the server's resources and prompts."""


@router.get("/mcp-servers/{name:path}/tools")
async def list_offered_tools(services: ServicesDep, actor: Actor, name: str) -> Listing[ListedTool]:
    actor.require(Role.DEVELOPER, Role.AUDITOR, to="list a server's tools")
    offered, change = await services.configuration.change(
        actor, lambda c: list_server_tools(services.catalogue, c, name)
    )
    return Listing(items=offered, next_cursor=None, warnings=change.warnings)


@router.post("/mcp-servers/{name:path}/import", status_code=201)
async def import_offered_tools(
    services: ServicesDep, actor: Actor, name: str, body: ToolImport | None = None
) -> ImportedTools:
    """Registers the server's tools, and grants them to the agent if one is named."""
    tools = services.configuration.stores["tools"]
    tools.require_writer(actor)
    params = body or ToolImport()
    imported, change = await services.configuration.change(
        actor, lambda c: import_tools(services.configuration, services.catalogue, c, name, params)
    )
    items = [tools.view(tool, actor) for tool in imported if not feature_of(tool)]
    readers = [tools.view(tool, actor) for tool in imported if feature_of(tool)]
    return ImportedTools(items=items, readers=readers, next_cursor=None, warnings=change.warnings)


@router.post("/functions")
async def register_functions(
    services: ServicesDep, actor: Actor, body: FunctionRegistration
) -> RegisteredFunctions:
    """Registers a program's functions and grants them to its agent. A developer requests them."""
    configuration = services.configuration
    configuration.stores["tools"].require_writer(actor)
    registered, change = await configuration.change(
        actor,
        lambda c: function_registration.register_functions(configuration, c, body),
        dry_run=body.dry_run,
    )
    return registered.model_copy(update={"warnings": change.warnings})


@router.post("/tools/{id}/accept-schema", response_model=JsonObject)
async def accept_schema(services: ServicesDep, actor: Actor, id: str) -> JSONResponse:
    """Pins the definition that the server gives now, if the policies still validate."""
    actor.require(to="accept a tool's schema")
    tools = services.configuration.stores["tools"]

    async def write(change: Change) -> Tool:
        tool: Tool = await tools.get(change.tx, actor, id)
        await services.catalogue.accept(change, tool)
        return tool

    return saved_response(tools, *await services.configuration.change(actor, write))
