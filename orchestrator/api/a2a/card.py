"""Builds an agent's A2A card. The card does not reveal the agent's own address or settings."""

from datetime import UTC
from email.utils import format_datetime
from urllib.parse import quote

from a2a.server.routes import create_agent_card_routes
from a2a.types import AgentCard
from fastapi import Request, Response
from google.protobuf.json_format import ParseDict

from orchestrator.engine.surfaces.a2ui.components import A2A_EXTENSION, CATALOG, MEDIA_TYPE
from orchestrator.registry.agents.tables import Agent


async def respond(agent: Agent, public_url: str, request: Request) -> Response:
    # Offering 0.3 adds fields that the 1.0 schema lacks. A request with no version means 0.3.
    versions = ["1.0"] if request.headers.get("a2a-version") == "1.0" else ["1.0", "0.3"]
    card = _card(agent, f"{public_url}/a2a/{quote(agent.id)}", versions)
    (route,) = create_agent_card_routes(card, cache_control="private, max-age=60")
    response: Response = await route.endpoint(request)
    response.headers["Vary"] = "Authorization, A2A-Version"
    response.headers["Last-Modified"] = format_datetime(agent.updated_at.astimezone(UTC), True)
    return response


def _card(agent: Agent, url: str, versions: list[str]) -> AgentCard:
    about = {"name": agent.spec.name, "description": agent.spec.description or agent.spec.name}
    a2ui = {
        "uri": A2A_EXTENSION,
        "description": "Approvals and questions come as A2UI surfaces.",
        "params": {"supportedCatalogIds": [CATALOG]},
    }
    card = {
        **about,
        "version": str(agent.version),
        "supportedInterfaces": [
            {"url": url, "protocolBinding": "JSONRPC", "protocolVersion": version}
            for version in versions
        ],
        "capabilities": {"streaming": True, "pushNotifications": True, "extensions": [a2ui]},
        "securitySchemes": {"bearer": {"httpAuthSecurityScheme": {"scheme": "Bearer"}}},
        "securityRequirements": [{"schemes": {"bearer": {}}}],
        "defaultInputModes": ["text/plain", "application/json", MEDIA_TYPE],
        "defaultOutputModes": ["text/plain", MEDIA_TYPE],
        "skills": [{"id": agent.id, "tags": ["governed"], **about}],
    }
    return ParseDict(card, AgentCard())
