"""The route that erases a user's content."""

from typing import Annotated

from fastapi import Query

from orchestrator.api import routing
from orchestrator.api.routing import Actor
from orchestrator.api.services import ServicesDep
from orchestrator.domain.model import Name
from orchestrator.operations.retention.erasure import Erasure, erase_user
from orchestrator.releases.evaluations.erasure import erase_copies

router = routing.router("users")


@router.delete("/users/{id:path}/content", response_model_exclude_none=True)
async def erase_content(
    services: ServicesDep,
    actor: Actor,
    id: Name,
    owner_id: Annotated[Name | None, Query(alias="ownerId")] = None,
) -> Erasure:
    """Of an account, or of a name that a service gave as `onBehalfOf`. It cannot be undone."""
    erasure = await erase_user(
        services.database.long_running, services.configuration, actor, id, owner_id
    )
    await erase_copies(services.database.long_running, services.configuration, actor)
    return erasure
