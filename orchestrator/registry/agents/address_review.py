"""Limits the addresses that developers choose to the public internet until they are approved."""

from collections.abc import Collection

from orchestrator.domain.errors import Invalid
from orchestrator.domain.principals import Principal
from orchestrator.infra.clients import http
from orchestrator.infra.db.database import Tx
from orchestrator.registry.agents import versions
from orchestrator.registry.agents.tables import Agent, AgentSpec, AgentVersion


def mark_unreviewed(spec: AgentSpec, before: AgentSpec | None, author: Principal) -> AgentSpec:
    """Updates `unreviewed_addresses` for this author. Only an administrator can approve one."""
    unreviewed = set(before.unreviewed_addresses if before else ())
    if author.is_admin:
        unreviewed &= set(spec.unreviewed_addresses) - set(spec.key_addresses)
    else:
        unreviewed |= spec.urls - (before.urls if before else set())
    return spec.model_copy(update={"unreviewed_addresses": sorted(unreviewed & spec.urls)})


def awaiting_approval(spec: AgentSpec) -> list[str]:
    """Returns the unreviewed URLs that are evidently private. Others are checked on connecting."""
    return [url for url in spec.unreviewed_addresses if http.needs_review(url)]


def require_reviewed(agent_id: str, spec: AgentSpec) -> None:
    if awaiting_approval(spec):
        raise Invalid(
            f"A developer gave the agent {agent_id!r} a loopback or private address. "
            f"An administrator must approve it first: POST /api/agents/{agent_id}/approve, "
            "or in a release if that version is not live.",
            code="address_not_approved",
        )


async def approve(tx: Tx, agent: Agent, urls: Collection[str]) -> None:
    """Approves the URLs in every version, so a rollback or evaluation needs no second approval."""
    for version in await tx.scalars(versions.of(agent)) if urls else ():
        kept = [url for url in version.spec.unreviewed_addresses if url not in urls]
        version.spec = version.spec.model_copy(update={"unreviewed_addresses": kept})


async def unreviewed(
    tx: Tx, tenant_id: str, agent_id: str, number: int, live: Agent | None = None
) -> list[str]:
    """Returns a version's unreviewed addresses.

    Passing `live` saves a read if it is that version.
    """
    if live and live.version == number:
        return live.spec.unreviewed_addresses
    version = await tx.get_one(AgentVersion, (tenant_id, agent_id, number))
    return version.spec.unreviewed_addresses
