"""The route that lists a skill's versions."""

from typing import Annotated

from fastapi import Query
from sqlalchemy import select

from orchestrator.api import routing
from orchestrator.api.pagination import Listing
from orchestrator.api.routing import Actor
from orchestrator.api.services import ServicesDep
from orchestrator.domain.clock import Moment
from orchestrator.infra.db.paging import Paging, page
from orchestrator.registry.skills.tables import SkillSpec, SkillVersion

router = routing.router("skills")


class PastSkill(SkillSpec):
    version: int
    created_by: str
    created_at: Moment


@router.get("/skills/{id}/versions")
async def list_skill_versions(
    services: ServicesDep, actor: Actor, id: str, paging: Annotated[Paging, Query()]
) -> Listing[PastSkill]:
    """Oldest first."""
    async with services.database.reading() as tx:
        await services.configuration.stores["skills"].get(tx, actor, id)
        query = select(SkillVersion).filter_by(tenant_id=actor.tenant_id, skill_id=id)
        found = await page(tx, query, SkillVersion.version, paging)
    items = [
        PastSkill(
            **dict(row.spec),
            version=row.version,
            created_by=row.created_by,
            created_at=row.created_at,
        )
        for row in found.items
    ]
    return Listing(items=items, next_cursor=found.next_cursor)
