"""The route that fetches a card's previews."""

from orchestrator.api import routing
from orchestrator.api.routing import Actor
from orchestrator.api.services import ServicesDep
from orchestrator.engine.commands import previews

router = routing.router("surfaces")


@router.post("/surfaces/{id}/preview", status_code=204)
async def fetch_previews(services: ServicesDep, actor: Actor, id: str) -> None:
    """Starts the previews that your approval policies name. The briefing has their results."""
    async with services.database.transaction() as tx:
        await previews.fetch(tx, services.single_call_runs, actor, id)
