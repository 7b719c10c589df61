"""Routes that list and answer surfaces, and the inbox."""

from typing import Annotated

from fastapi import Query
from pydantic import Field
from sqlalchemy import false, func, select

from orchestrator.api import bulk_answers, routing
from orchestrator.api.pagination import Listing
from orchestrator.api.routing import Actor
from orchestrator.api.services import ServicesDep
from orchestrator.domain.model import Model
from orchestrator.engine.runs import queries
from orchestrator.engine.runs.tables import Run
from orchestrator.engine.surfaces import briefing, inbox, search, selection, views
from orchestrator.engine.surfaces.submissions import Submission
from orchestrator.engine.surfaces.tables import Surface, SurfaceStatus
from orchestrator.engine.surfaces.views import SurfaceView
from orchestrator.infra.db.paging import Paging, page

router = routing.router("surfaces")


class SearchQuery(search.SurfaceFilters, Paging):
    pass


class SurfaceQuery(SearchQuery):
    status: SurfaceStatus | None = None
    run_id: str | None = None
    mine: bool = Field(False, description="Only what waits for your answer.")


class InboxQuery(SearchQuery):
    everyones: bool = False
    after: str | None = Field(None, description="Only what follows the surface with this id.")


class CountQuery(Model):
    up_to: int | None = Field(None, ge=1, le=1_000_000, description="Stop counting here.")


class SelectionQuery(Model):
    id: list[bulk_answers.SurfaceId] = Field([], max_length=100)


class InboxCount(Model):
    count: int


@router.get("/surfaces")
async def list_surfaces(
    services: ServicesDep, actor: Actor, params: Annotated[SurfaceQuery, Query()]
) -> Listing[SurfaceView]:
    """Oldest first. A run's include those of its children."""
    database = services.database
    async with search.reading(database) if params.q or params.mine else database.reading() as tx:
        query = await inbox.waiting_for(tx, actor) if params.mine else views.visible_surfaces(actor)
        query = await search.filtered(tx, actor.tenant_id, query, params)
        if params.status:
            query = query.where(Surface.status == params.status)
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


@router.post("/surfaces/resolve")
async def resolve_surfaces(
    services: ServicesDep, actor: Actor, body: bulk_answers.BulkSubmission
) -> bulk_answers.BulkResults:
    """Gives one answer to several surfaces. Each succeeds or fails by itself. Safe to repeat."""
    return await bulk_answers.resolve_each(services.resolver, actor, body)


@router.get("/inbox")
async def list_inbox(
    services: ServicesDep, actor: Actor, params: Annotated[InboxQuery, Query()]
) -> Listing[inbox.InboxEntry]:
    """What waits for your answer, soonest expiry first. `everyones`: all that you may see."""
    async with search.reading(services.database) as tx:
        query = (
            inbox.open_to_people(actor) if params.everyones else await inbox.waiting_for(tx, actor)
        )
        query = await search.filtered(tx, actor.tenant_id, query, params)
        if params.after:
            query = await inbox.after(tx, actor, query, params.after)
        found = await inbox.most_urgent(tx, query, params)
    return Listing(items=found.items, next_cursor=found.next_cursor)


@router.get("/inbox/count")
async def count_inbox(
    services: ServicesDep, actor: Actor, params: Annotated[CountQuery, Query()]
) -> InboxCount:
    async with search.reading(services.database) as tx:
        waiting = (await inbox.waiting_for(tx, actor)).with_only_columns(Surface.seq)
        counted = select(func.count()).select_from(waiting.limit(params.up_to).subquery())
        return InboxCount(count=(await tx.execute(counted)).scalar_one())


@router.get("/inbox/history")
async def list_inbox_history(
    services: ServicesDep, actor: Actor, params: Annotated[SearchQuery, Query()]
) -> Listing[inbox.HistoryEntry]:
    """What you have answered, the latest first."""
    async with search.reading(services.database) as tx:
        found = await inbox.history(tx, actor, params, params)
    return Listing(items=found.items, next_cursor=found.next_cursor)


@router.get("/inbox/selection")
async def get_inbox_selection(
    services: ServicesDep, actor: Actor, params: Annotated[SelectionQuery, Query()]
) -> selection.Selection:
    """These calls in full, to show before they are answered together. Repeat `id` for each."""
    async with services.database.reading() as tx:
        return await selection.get_selection(tx, actor, params.id)


@router.get("/surfaces/{id}/briefing")
async def get_briefing(services: ServicesDep, actor: Actor, id: str) -> briefing.Briefing:
    async with services.database.reading() as tx:
        return await briefing.get_briefing(tx, actor, id)
