"""The route that erases a user's content."""

from typing import Annotated

from fastapi import Query

from orchestrator.api import entry
from orchestrator.api.entry import Actor
from orchestrator.api.services import Use
from orchestrator.domain.model import Name
from orchestrator.operations.retention.erasure import Erasure, erase_user
from orchestrator.releases.evaluations.erasure import erase_copies

router = entry.router("users")


@router.delete("/users/{id:path}/content", response_model_exclude_none=True)
async def erase_content(
    use: Use,
    actor: Actor,
    id: Name,
    owner_id: Annotated[Name | None, Query(alias="ownerId")] = None,
) -> Erasure:
    """Of an account, or of a name that a service gave as `onBehalfOf`. It cannot be undone."""
    erasure = await erase_user(use.database.long_running, use.configuration, actor, id, owner_id)
    await erase_copies(use.database.long_running, use.configuration, actor)
    return erasure
