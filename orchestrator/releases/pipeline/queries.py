"""Finds releases, and names the topic on which their changes are announced."""

from sqlalchemy import Select, select

from orchestrator.domain.errors import NotFound
from orchestrator.domain.principals import Principal, Role
from orchestrator.infra.db.database import Tx
from orchestrator.registry.agents.resources import of_own_agents
from orchestrator.registry.agents.tables import Agent
from orchestrator.releases.pipeline.tables import Release


def visible_to(reader: Principal) -> Select[Release]:
    reader.require(Role.DEVELOPER, Role.AUDITOR, to="read releases")
    query = select(Release).filter_by(tenant_id=reader.tenant_id)
    return query.where(of_own_agents(reader, Release.agent_id))


async def get(tx: Tx, reader: Principal, id: str) -> Release:
    if (release := await tx.scalar(visible_to(reader).filter_by(id=id))) is None:
        raise NotFound(f"You have no release with the id {id!r}.")
    return release


async def in_progress(tx: Tx, agent: Agent) -> Release | None:
    mine = select(Release).filter_by(tenant_id=agent.tenant_id, agent_id=agent.id)
    return await tx.scalar(mine.filter_by(finished_at=None))


def topic(release_id: str) -> str:
    return f"release:{release_id}"
