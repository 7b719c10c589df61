"""Routes for agent versions, releases and rollback."""

from datetime import datetime
from typing import Annotated

from fastapi import Query
from fastapi.responses import JSONResponse
from pydantic import Field

from orchestrator.api import long_poll, routing
from orchestrator.api.long_poll import WaitSeconds
from orchestrator.api.pagination import Listing, filters_in
from orchestrator.api.routing import Actor
from orchestrator.api.services import ServicesDep
from orchestrator.domain.json import JsonObject
from orchestrator.domain.masking import masked
from orchestrator.domain.model import Model
from orchestrator.domain.principals import Principal
from orchestrator.engine.commands import ownership
from orchestrator.infra.db.database import Tx
from orchestrator.infra.db.paging import Paging, page
from orchestrator.registry.agents import versions
from orchestrator.registry.agents.tables import Agent, AgentVersion
from orchestrator.releases.pipeline import differences, queries, signed_changes, views
from orchestrator.releases.pipeline.differences import Differences
from orchestrator.releases.pipeline.releases import ReleaseRequest
from orchestrator.releases.pipeline.tables import Release, ReleaseStatus
from orchestrator.releases.pipeline.views import ReleaseView

router = routing.router("releases")


class VersionView(Model):
    version: int
    is_live: bool
    is_rolled_back: bool
    has_address: bool
    """False if it can take no runs, like the version with which `agentic deploy` begins."""
    created_by: str
    created_at: datetime
    agent: JsonObject
    """The agent's definition, without its secret headers."""


class ReleaseQuery(Paging):
    agent_id: str | None = None
    status: ReleaseStatus | None = None


class RollbackRequest(Model):
    version: int | None = Field(None, ge=1)


async def _view(services: ServicesDep, release: Release) -> ReleaseView:
    async with services.database.reading() as tx:
        return await views.view(tx, release)


def _may_see_keys(reader: Principal, agent: Agent) -> bool:
    return reader.is_admin or reader.id == agent.owner_id


@router.get("/agents/{id}/versions")
async def list_agent_versions(
    services: ServicesDep, actor: Actor, id: str, paging: Annotated[Paging, Query()]
) -> Listing[VersionView]:
    """Newest first."""
    async with services.database.reading() as tx:
        agent = await ownership.agent_to_read(tx, actor, id)
        found = await page(tx, versions.of(agent), AgentVersion.version, paging, newest_first=True)
    undone = versions.rolled_back(agent.history)
    items = [
        VersionView(
            version=row.version,
            is_live=row.version == agent.version,
            is_rolled_back=row.version in undone,
            has_address=bool(row.spec.protocols),
            created_by=row.created_by,
            created_at=row.created_at,
            agent=row.spec.dump() if _may_see_keys(actor, agent) else masked(row.spec.dump()),
        )
        for row in found.items
    ]
    return Listing(items=items, next_cursor=found.next_cursor)


@router.get("/agents/{id}/differences")
async def compare_agent_versions(
    services: ServicesDep,
    actor: Actor,
    id: str,
    before: Annotated[int, Query(alias="from")],
    to: int,
) -> Differences:
    async with services.database.reading() as tx:
        agent = await ownership.agent_to_read(tx, actor, id)
        old, new = [await versions.get(tx, agent, number) for number in (before, to)]
    found = differences.between(old, new, services.keyring)
    return found if _may_see_keys(actor, agent) else differences.without_secrets(found)


@router.get("/surfaces/{id}/differences")
async def get_change_to_sign(services: ServicesDep, actor: Actor, id: str) -> Differences:
    """What a release would change, for whoever may see the request to approve it."""
    async with services.database.reading() as tx:
        return await signed_changes.of_surface(tx, actor, id, services.keyring)


@router.post("/agents/{id}/releases", status_code=201)
async def start_release(
    services: ServicesDep, actor: Actor, id: str, body: ReleaseRequest, wait: WaitSeconds = 0
) -> ReleaseView:
    release, warnings = await services.releases.begin(actor, id, body)
    view = await get_release(services, actor, release.id, wait)
    return view.model_copy(update={"warnings": warnings})


@router.post("/agents/{id}/rollback", response_model=JsonObject)
async def roll_back_agent(
    services: ServicesDep, actor: Actor, id: str, body: RollbackRequest | None = None
) -> JSONResponse:
    """Ends a release that is under way. Runs keep the version that they began with."""
    agent = await services.rollback.roll_back(actor, id, body.version if body else None)
    return JSONResponse(services.configuration.stores["agents"].view(agent, actor))


@router.get("/releases")
async def list_releases(
    services: ServicesDep, actor: Actor, params: Annotated[ReleaseQuery, Query()]
) -> Listing[ReleaseView]:
    """Newest first."""
    query = queries.visible_to(actor).filter_by(**filters_in(params))
    async with services.database.reading() as tx:
        found = await page(tx, query, Release.seq, params, newest_first=True)
        items = await views.views(tx, actor.tenant_id, found.items)
    return Listing(items=items, next_cursor=found.next_cursor)


@router.get("/releases/{id}")
async def get_release(
    services: ServicesDep, actor: Actor, id: str, wait: WaitSeconds = 0
) -> ReleaseView:
    async def read(tx: Tx) -> ReleaseView:
        return await views.view(tx, await queries.get(tx, actor, id))

    return await long_poll.wait_until(
        services,
        queries.topic(id),
        wait,
        read,
        lambda release: release.status is not ReleaseStatus.RUNNING,
    )


@router.post("/releases/{id}/resume")
async def resume_release(services: ServicesDep, actor: Actor, id: str) -> ReleaseView:
    """Takes a halted release past the stage that failed."""
    return await _view(services, await services.releases.resume(actor, id))


@router.post("/releases/{id}/cancel")
async def cancel_release(services: ServicesDep, actor: Actor, id: str) -> ReleaseView:
    return await _view(services, await services.releases.cancel(actor, id))
