"""Routes that inspect, start and stop agents' containers, and read their logs."""

from contextlib import suppress
from datetime import datetime
from typing import Annotated, Literal

from fastapi import Query
from sqlalchemy import select

from orchestrator.api import routing
from orchestrator.api.pagination import Listing
from orchestrator.api.routing import Actor
from orchestrator.api.services import Services, ServicesDep
from orchestrator.domain.clock import Moment
from orchestrator.domain.errors import NotFound
from orchestrator.domain.model import Model
from orchestrator.domain.principals import Principal
from orchestrator.engine.commands import ownership
from orchestrator.infra.clients.docker import ContainerState
from orchestrator.registry.agents import credential_checks, versions
from orchestrator.registry.agents.tables import AgentVersion, Container

router = routing.router("containers")


class ContainerView(Model):
    version: int
    image: str
    state: str
    """Docker's state, such as `running` or `exited`."""
    started_at: datetime | None
    exit_code: int | None


class OutputLine(Model):
    at: datetime
    stream: Literal["stdout", "stderr"]
    text: str


@router.get("/agents/{id}/containers")
async def list_containers(services: ServicesDep, actor: Actor, id: str) -> Listing[ContainerView]:
    """Newest version first."""
    async with services.database.reading() as tx:
        agent = await ownership.agent_to_read(tx, actor, id)
        held = select(Container.version).filter_by(tenant_id=agent.tenant_id, agent_id=agent.id)
        query = versions.of(agent).where(AgentVersion.version.in_(held))
        found = list(await tx.scalars(query.order_by(AgentVersion.version.desc())))
    items = []
    for version in found if services.containers.hosting else ():
        with suppress(NotFound):  # The container was removed in the meantime.
            items.append(_view(version, await services.containers.inspect(version)))
    return Listing(items=items, next_cursor=None)


@router.get("/agents/{id}/containers/{version}")
async def inspect_container(
    services: ServicesDep, actor: Actor, id: str, version: int
) -> ContainerView:
    found = await _version(services, actor, id, version)
    return _view(found, await services.containers.inspect(found))


@router.post("/agents/{id}/containers/{version}/start")
async def start_container(
    services: ServicesDep, actor: Actor, id: str, version: int
) -> ContainerView:
    async with services.database.reading() as tx:
        agent = await ownership.agent_to_manage(tx, actor, id, to="start")
        found = await versions.get(tx, agent, version)
    credential_checks.require_right_to_run(actor, found, agent, services.keyring)
    return _view(found, await services.containers.start(found, actor.id))


@router.post("/agents/{id}/containers/{version}/stop")
async def stop_container(
    services: ServicesDep, actor: Actor, id: str, version: int
) -> ContainerView:
    """Runs on that version fail, unless it is started again in time."""
    found = await _version(services, actor, id, version, to="stop")
    return _view(found, await services.containers.stop(found, actor.id))


@router.get("/agents/{id}/containers/{version}/logs")
async def tail_container(
    services: ServicesDep,
    actor: Actor,
    id: str,
    version: int,
    tail: Annotated[int, Query(ge=1, le=2000)] = 100,
    since: Annotated[Moment | None, Query(description="Only what came after")] = None,
) -> Listing[OutputLine]:
    lines = await services.containers.logs(
        await _version(services, actor, id, version), tail, since
    )
    return Listing(items=[OutputLine(**vars(line)) for line in lines], next_cursor=None)


async def _version(
    services: Services, actor: Principal, id: str, number: int, to: str | None = None
) -> AgentVersion:
    async with services.database.reading() as tx:
        agent = await (
            ownership.agent_to_manage(tx, actor, id, to=to)
            if to
            else ownership.agent_to_read(tx, actor, id)
        )
        return await versions.get(tx, agent, number)


def _view(version: AgentVersion, found: ContainerState) -> ContainerView:
    assert version.spec.container
    return ContainerView(
        version=version.version,
        image=version.spec.container.image,
        state=found.state,
        started_at=found.started_at,
        exit_code=found.exit_code,
    )
