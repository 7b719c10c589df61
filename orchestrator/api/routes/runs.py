"""Routes that start, read, stream and control runs."""

from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import Header, Query
from pydantic import Field
from sqlalchemy import Select, or_, select
from sqlalchemy.orm import undefer_group
from sse_starlette import EventSourceResponse

from orchestrator.api import routing
from orchestrator.api.pagination import Listing, filters_in
from orchestrator.api.routing import Actor
from orchestrator.api.services import ServicesDep
from orchestrator.api.sse import event_stream
from orchestrator.domain.errors import Invalid
from orchestrator.domain.json import JsonObject
from orchestrator.domain.runs import RunStatus
from orchestrator.engine.calls import run_search, views
from orchestrator.engine.commands.start import RunRequest
from orchestrator.engine.runs import access, queries, schemas
from orchestrator.engine.runs.events import TERMINAL
from orchestrator.engine.runs.schemas import RunView
from orchestrator.engine.runs.tables import Run
from orchestrator.infra.audit.chain_reader import Span
from orchestrator.infra.db.paging import Paging, page

router = routing.router("runs")

WaitSeconds = Annotated[
    float, Query(ge=0, le=3600, description="Answers once the run has ended or needs a person")
]


class RunQuery(Paging, Span):
    status: RunStatus | None = None
    agent_id: str | None = None
    session_id: str | None = None
    schedule_id: str | None = None
    parent_run_id: str | None = None
    root_run_id: str | None = None
    owner_id: str | None = Field(None, description="The account that started it")
    top_level: bool = Field(False, description="Leaves out the runs beneath another")
    q: str = Field(
        "",
        max_length=200,
        description="Text to find. A page may be short or empty, and still have a `nextCursor`",
    )


@router.post("/runs", status_code=201)
async def start_run(
    services: ServicesDep,
    actor: Actor,
    body: RunRequest,
    wait: WaitSeconds = 0,
    idempotency_key: Annotated[str | None, Header(min_length=1, max_length=255)] = None,
    traceparent: Annotated[str | None, Header()] = None,
    tracestate: Annotated[str | None, Header()] = None,
) -> RunView:
    run_id = await services.starter.start(
        actor, body, idempotency_key, traceparent=traceparent, tracestate=tracestate
    )
    return await schemas.wait_for(
        services.database,
        services.notifications,
        actor,
        run_id,
        wait,
        is_new=idempotency_key is None,
    )


@router.get("/runs")
async def list_runs(
    services: ServicesDep, actor: Actor, params: Annotated[RunQuery, Query()]
) -> Listing[RunView]:
    """Newest first."""
    async with services.database.reading() as tx:
        sight = await access.of(tx, actor)
        query = _filtered(sight, params).options(undefer_group("content"))
        if text := params.q.strip():
            found = await run_search.search(tx, sight, query, text, params)
        else:
            found = await page(tx, query, Run.seq, params, newest_first=True)
    items = [schemas.run_view(run, actor) for run in found.items]
    return Listing(items=items, next_cursor=found.next_cursor)


def _filtered(sight: access.RunAccess, params: RunQuery) -> Select[Run]:
    query = sight.runs().filter_by(**filters_in(params, but=["top_level", "q", "since", "to"]))
    if (params.session_id, params.owner_id, params.schedule_id) != (None, None, None):
        query = query.where(sight.readable)  # or the filter would reveal what is withheld
    if params.since:
        query = query.where(Run.created_at >= params.since)
    if params.to:
        query = query.where(Run.created_at < params.to)
    if params.top_level:
        query = query.where(Run.parent_run_id.is_(None))
    if params.parent_run_id:
        root = select(Run.root_run_id).filter_by(id=params.parent_run_id).correlate(None)
        query = query.where(Run.root_run_id == root.scalar_subquery())
    if params.root_run_id:
        query = query.where(or_(Run.id == params.root_run_id, Run.parent_run_id.is_not(None)))
    return query


@router.get("/runs/{id}")
async def get_run(services: ServicesDep, actor: Actor, id: str, wait: WaitSeconds = 0) -> RunView:
    return await schemas.wait_for(services.database, services.notifications, actor, id, wait)


@router.get("/runs/{id}/calls")
async def list_run_calls(
    services: ServicesDep, actor: Actor, id: str, paging: Annotated[Paging, Query()]
) -> views.RunCalls:
    """The tool calls of the run and of all beneath it, oldest first."""
    async with services.database.reading() as tx:
        sight = await access.of(tx, actor)
        return await views.page(tx, sight, await sight.get(tx, id), paging)


@router.get("/runs/{id}/calls/{call_id}/content")
async def read_call_content(
    services: ServicesDep,
    actor: Actor,
    id: str,
    call_id: str,
    of: views.ContentName = "result",
    offset: Annotated[int, Query(ge=0)] = 0,
) -> views.ContentPiece:
    """Up to 100,000 characters of a call's arguments or result."""
    async with services.database.reading() as tx:
        sight = await access.of(tx, actor)
        run = await sight.get(tx, id)
        content = await views.content(tx, sight, run, call_id, of)
    return await views.piece(services.artifacts, run, content, offset)


@router.get("/runs/{id}/events", response_class=EventSourceResponse)
async def follow_run(
    services: ServicesDep, actor: Actor, id: str, last_event_id: Annotated[int, Header(ge=0)] = 0
) -> EventSourceResponse:
    """AG-UI events. The stream stays open through pauses, and closes when the run ends."""
    async with services.database.reading() as tx:
        run = await queries.get(tx, actor, id)
    if last_event_id > run.last_event:
        raise Invalid(f"This run's events end at {run.last_event}. Correct Last-Event-ID.")

    async def events() -> AsyncIterator[tuple[int, JsonObject]]:
        if run.finished_at and last_event_id == run.last_event:
            return
        with services.streams.follow(id, last_event_id) as cursor:
            while not services.notifications.closing:
                for number, event in await cursor.next():
                    yield number, event
                    if event["type"] in TERMINAL:
                        return

    return event_stream(events())


@router.post("/runs/{id}/cancel")
async def cancel_run(
    services: ServicesDep, actor: Actor, id: str, wait: WaitSeconds = 2
) -> RunView:
    """The run ends once its calls have settled: a write that has begun is not cut short."""
    await services.run_control.apply(actor, id, "cancel")
    return await schemas.wait_for(
        services.database, services.notifications, actor, id, wait, lambda status: status.has_ended
    )


@router.post("/runs/{id}/retry")
async def retry_run(services: ServicesDep, actor: Actor, id: str, wait: WaitSeconds = 0) -> RunView:
    """Goes on from where a failed run stopped, and answers with the run to follow.

    A run is retried once, so a repeated request gets the same run.
    """
    return await get_run(services, actor, await services.retrier.retry(actor, id), wait)


@router.post("/runs/{id}/pause")
async def pause_run(services: ServicesDep, actor: Actor, id: str) -> RunView:
    """What has begun goes on; no further segment or call starts."""
    await services.run_control.apply(actor, id, "pause")
    return await get_run(services, actor, id)


@router.post("/runs/{id}/resume")
async def resume_run(
    services: ServicesDep, actor: Actor, id: str, wait: WaitSeconds = 0
) -> RunView:
    await services.run_control.apply(actor, id, "resume")
    return await get_run(services, actor, id, wait)
