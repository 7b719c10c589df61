"""Stores and counts votes. A vote counts only while its voter is still eligible."""

from collections.abc import Collection

from sqlalchemy import select

from orchestrator.domain.approvals import Person
from orchestrator.domain.clock import now
from orchestrator.engine.surfaces.submissions import Reply
from orchestrator.engine.surfaces.tables import Choice, Surface, Vote
from orchestrator.identity import resources
from orchestrator.infra.db.database import Tx


async def for_surfaces(tx: Tx, surface_ids: Collection[str]) -> list[Vote]:
    query = select(Vote).where(Vote.surface_id.in_(surface_ids))
    return list(await tx.scalars(query.order_by(Vote.at)))


async def cast(tx: Tx, surface: Surface, user_id: str, reply: Reply) -> None:
    """A later vote replaces the same person's earlier one."""
    await tx.merge(
        Vote(
            surface_id=surface.id,
            user_id=user_id,
            choice=reply.choice,
            reason=reply.reason,
            digest=reply.digest,
            standing=reply.standing,
            void=False,
            at=now(),
        )
    )


async def for_choice(tx: Tx, surface: Surface, choice: Choice | None) -> list[Vote]:
    return [
        vote
        for vote in await for_surfaces(tx, [surface.id])
        if vote.choice is choice and not vote.void
    ]


async def has_quorum(tx: Tx, surface: Surface, choice: Choice, *, standing: bool = False) -> bool:
    """Whether every requirement has its quorum for this choice."""
    cast_for = await for_choice(tx, surface, choice)
    voters = [vote.user_id for vote in cast_for if vote.standing or not standing]
    return not surface.ballot.unmet_requirements(await load_voters(tx, surface.tenant_id, voters))


async def load_voters(tx: Tx, tenant_id: str, user_ids: Collection[str]) -> list[Person]:
    """Loads these users with their current roles and groups."""
    return await resources.find_by_labels(
        tx, tenant_id, [f"user:{user_id}" for user_id in user_ids]
    )
