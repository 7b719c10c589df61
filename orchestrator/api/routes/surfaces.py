"""Routes that list and answer surfaces, and the inbox."""

from typing import Annotated

from fastapi import Query
from sqlalchemy import false, func, select

from orchestrator.api import routing
from orchestrator.api.pagination import Listing
from orchestrator.api.routing import Actor
from orchestrator.api.services import ServicesDep
from orchestrator.domain.model import Model
from orchestrator.engine.runs import queries
from orchestrator.engine.runs.tables import Run
from orchestrator.engine.surfaces import briefing, inbox, views
from orchestrator.engine.surfaces.submissions import Submission
from orchestrator.engine.surfaces.tables import Kind, Surface, SurfaceStatus
from orchestrator.engine.surfaces.views import SurfaceView
from orchestrator.infra.db.paging import Paging, page

router = routing.router("surfaces")


class SurfaceQuery(Paging):
    status: SurfaceStatus | None = None
    kind: Kind | None = None
    run_id: str | None = None


class InboxQuery(Paging):
    everyones: bool = False


class InboxCount(Model):
    count: int


@router.get("/surfaces")
async def list_surfaces(
    services: ServicesDep, actor: Actor, params: Annotated[SurfaceQuery, Query()]
) -> Listing[SurfaceView]:
    """Oldest first. A run's include those of its children."""
    equal = params.model_dump(exclude_none=True, include={"status", "kind"})
    query = views.visible_surfaces(actor).filter_by(**equal)
    async with services.database.reading() as tx:
        if params.run_id:
            run = await tx.get(Run, params.run_id)
            tree = select(Run.id).where(queries.in_subtree(run) if run else false())
            query = query.where(Surface.run_id.in_(tree))
        found = await page(tx, query, Surface.seq, params)
        items = await views.views(tx, found.items, actor)
        return Listing(items=items, next_cursor=found.next_cursor)


@router.get("/surfaces/{id}")
async def get_surface(services: ServicesDep, actor: Actor, id: str) -> SurfaceView:
    async with services.database.reading() as tx:
        return await views.get(tx, actor, id)


@router.post("/hitl/{id}/respond", name="respond_to_hitl", deprecated=True)
@router.post("/surfaces/{id}/resolve")
async def resolve_surface(
    services: ServicesDep, actor: Actor, id: str, body: Submission
) -> SurfaceView:
    """The surface stays pending until it has its quorum. Safe to repeat."""
    return await services.resolver.resolve(actor, id, body)


@router.get("/inbox")
async def list_inbox(
    services: ServicesDep, actor: Actor, params: Annotated[InboxQuery, Query()]
) -> Listing[inbox.InboxEntry]:
    """What waits for your answer, soonest expiry first. `everyones`: all that you may see."""
    async with services.database.reading() as tx:
        query = (
            inbox.open_to_people(actor) if params.everyones else await inbox.waiting_for(tx, actor)
        )
        found = await inbox.most_urgent(tx, actor, query, params)
    return Listing(items=found.items, next_cursor=found.next_cursor)


@router.get("/inbox/count")
async def count_inbox(services: ServicesDep, actor: Actor) -> InboxCount:
    async with services.database.reading() as tx:
        waiting = await inbox.waiting_for(tx, actor)
        counted = await tx.execute(waiting.with_only_columns(func.count()))
        return InboxCount(count=counted.scalar_one())


@router.get("/surfaces/{id}/briefing")
async def get_briefing(services: ServicesDep, actor: Actor, id: str) -> briefing.Briefing:
    async with services.database.reading() as tx:
        return await briefing.get_briefing(tx, actor, id)
