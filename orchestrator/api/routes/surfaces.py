from typing import Annotated

from fastapi import Query
from sqlalchemy import false, select

from orchestrator.api import entry
from orchestrator.api.entry import Actor
from orchestrator.api.lists import Listing
from orchestrator.api.services import Use
from orchestrator.db.paging import Paging, page
from orchestrator.runs import records
from orchestrator.runs.tables import Run
from orchestrator.surfaces import views
from orchestrator.surfaces.submissions import Submission
from orchestrator.surfaces.tables import Kind, Surface, SurfaceStatus
from orchestrator.surfaces.views import SurfaceView

router = entry.router("surfaces")


class SurfaceQuery(Paging):
    status: SurfaceStatus | None = None
    kind: Kind | None = None
    run_id: str | None = None


@router.get("/surfaces")
async def list_surfaces(
    use: Use, actor: Actor, wanted: Annotated[SurfaceQuery, Query()]
) -> Listing[SurfaceView]:
    """Oldest first. A run's include those of its children."""
    equal = wanted.model_dump(exclude_none=True, include={"status", "kind"})
    query = views.visible_surfaces(actor).filter_by(**equal)
    async with use.database.reading() as tx:
        if wanted.run_id:
            run = await tx.get(Run, wanted.run_id)
            tree = select(Run.id).where(records.within(run) if run else false())
            query = query.where(Surface.run_id.in_(tree))
        found = await page(tx, query, Surface.seq, wanted)
        return Listing(items=await views.views(tx, found.items), next_cursor=found.next_cursor)


@router.get("/surfaces/{id}")
async def get_surface(use: Use, actor: Actor, id: str) -> SurfaceView:
    async with use.database.reading() as tx:
        return await views.get(tx, actor, id)


@router.post("/hitl/{id}/respond", name="respond_to_hitl", deprecated=True)
@router.post("/surfaces/{id}/resolve")
async def resolve_surface(use: Use, actor: Actor, id: str, body: Submission) -> SurfaceView:
    """The surface stays pending until it has its quorum. Safe to repeat."""
    return await use.resolver.resolve(actor, id, body)
