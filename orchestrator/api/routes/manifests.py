"""The route that imports manifests as agents."""

from fastapi import Response

from orchestrator.api import routing
from orchestrator.api.routing import Actor
from orchestrator.api.services import ServicesDep
from orchestrator.engine.provisioning.importer import AgentImport, AgentsImported

router = routing.router("agents")


@router.post(
    "/agents/import",
    status_code=201,
    response_model_exclude_none=True,
    responses={200: {"model": AgentsImported, "description": "What a dry run found"}},
)
async def import_agents(
    services: ServicesDep, actor: Actor, body: AgentImport, response: Response
) -> AgentsImported:
    """Saves manifests as agents and asks for the tools that they use: all of it, or nothing."""
    if body.dry_run:
        response.status_code = 200
    return await services.importer.import_agents(actor, body)
