"""Manages an agent's versions. One is live, and a release may try another as a canary."""

import hashlib
import math
from collections.abc import Sequence

from sqlalchemy import Select, func, select

from orchestrator.domain.clock import now
from orchestrator.domain.errors import NotFound
from orchestrator.infra.db.database import Tx
from orchestrator.registry.agents.allowed_users import audience_of
from orchestrator.registry.agents.tables import Agent, AgentSpec, AgentVersion, Deployment

HISTORY_LENGTH = 100


def of(agent: Agent) -> Select[AgentVersion]:
    """Selects the agent's versions, except those of a deleted agent that had the same id."""
    query = select(AgentVersion).filter_by(tenant_id=agent.tenant_id, agent_id=agent.id)
    return query.where(AgentVersion.created_at >= agent.created_at)


async def find(tx: Tx, agent: Agent, number: int) -> AgentVersion | None:
    return await tx.scalar(of(agent).filter_by(version=number)) if 0 < number < 2**31 else None


async def get(tx: Tx, agent: Agent, number: int) -> AgentVersion:
    if (version := await find(tx, agent, number)) is None:
        raise NotFound(f"The agent {agent.id!r} has no version {number}.")
    return version


async def add(
    tx: Tx, agent: Agent, spec: AgentSpec, secrets: bytes | None, author_id: str
) -> AgentVersion:
    latest = select(func.max(AgentVersion.version)).filter_by(
        tenant_id=agent.tenant_id, agent_id=agent.id
    )
    version = AgentVersion(
        tenant_id=agent.tenant_id,
        agent_id=agent.id,
        version=(await tx.scalar(latest) or 0) + 1,
        spec=spec,
        secrets=secrets,
        created_by=author_id,
        created_at=now(),
    )
    tx.add(version)
    return version


def make_live(agent: Agent, number: int, deployer_id: str, *, is_rollback: bool = False) -> None:
    entry = Deployment(version=number, timestamp=now(), deployer=deployer_id, rollback=is_rollback)
    agent.version, agent.canary = number, None
    agent.audience = audience_of(agent.spec)
    agent.history = [*(agent.history or ()), entry][-HISTORY_LENGTH:]


def was_live(agent: Agent, number: int) -> bool:
    """Whether the version was ever live. One older than a full history is assumed to have been."""
    known = [entry.version for entry in agent.history]
    return number in known or (len(known) == HISTORY_LENGTH and number < min(known))


def rolled_back(history: Sequence[Deployment]) -> set[int]:
    """Returns the versions after whose last time live an older one went live."""
    found, seen, oldest_since = set(), set(), math.inf
    for entry in reversed(history):
        if entry.version not in seen and entry.version > oldest_since:
            found.add(entry.version)
        seen.add(entry.version)
        oldest_since = min(oldest_since, entry.version)
    return found


def as_of(agent: Agent, version: AgentVersion) -> Agent:
    """Returns a copy of the agent at that version. Do not add it to a session."""
    return Agent(
        tenant_id=agent.tenant_id,
        id=agent.id,
        key=agent.key,
        owner_id=agent.owner_id,
        created_at=agent.created_at,
        awaited=agent.awaited,
        spec=version.spec,
        secrets=version.secrets,
        version=version.version,
    )


def is_canary_session(agent: Agent, session_id: str) -> bool:
    assert agent.canary
    drawn = hashlib.sha256(f"{agent.canary.release_id}/{session_id}".encode()).digest()
    return int.from_bytes(drawn[:4]) / 2**32 * 100 < agent.canary.percent
