"""An address that a developer chose may lead only to the internet, until it has been approved."""

from collections.abc import Collection

from orchestrator.domain.errors import Invalid
from orchestrator.domain.people import Principal
from orchestrator.infra.clients import http
from orchestrator.infra.db.database import Tx
from orchestrator.registry.agents import versions
from orchestrator.registry.agents.tables import Agent, AgentSpec, AgentVersion


def marked(spec: AgentSpec, before: AgentSpec | None, author: Principal) -> AgentSpec:
    """With `unreviewed_addresses` as this author leaves it. Only an administrator shortens it."""
    unreviewed = set(before.unreviewed_addresses if before else ())
    if author.is_admin:
        unreviewed &= set(spec.unreviewed_addresses) - set(spec.key_addresses)
    else:
        unreviewed |= spec.urls - (before.urls if before else set())
    return spec.model_copy(update={"unreviewed_addresses": sorted(unreviewed & spec.urls)})


def waiting(spec: AgentSpec) -> list[str]:
    """Those that are plainly not public. Any other name is judged when it is connected to."""
    return [url for url in spec.unreviewed_addresses if http.needs_review(url)]


def require_reviewed(agent_id: str, spec: AgentSpec) -> None:
    if waiting(spec):
        raise Invalid(
            f"A developer gave the agent {agent_id!r} a loopback or private address. "
            f"An administrator must approve it first: POST /api/agents/{agent_id}/approve, "
            "or in a release if that version is not live.",
            code="address_not_approved",
        )


async def approve(tx: Tx, agent: Agent, urls: Collection[str]) -> None:
    """In every version, so that a rollback or an evaluation needs no second approval."""
    for version in await tx.scalars(versions.of(agent)) if urls else ():
        kept = [url for url in version.spec.unreviewed_addresses if url not in urls]
        version.spec = version.spec.model_copy(update={"unreviewed_addresses": kept})


async def unreviewed(
    tx: Tx, tenant_id: str, agent_id: str, number: int, live: Agent | None = None
) -> list[str]:
    """Of that version. `live` saves a read if it is the same one."""
    if live and live.version == number:
        return live.spec.unreviewed_addresses
    version = await tx.get_one(AgentVersion, (tenant_id, agent_id, number))
    return version.spec.unreviewed_addresses
