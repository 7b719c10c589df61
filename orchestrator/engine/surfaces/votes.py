"""Stores and counts votes. A vote counts only while its voter is still eligible."""

from collections.abc import Collection, Sequence
from weakref import WeakKeyDictionary

from sqlalchemy import bindparam, select

from orchestrator.domain.approvals import Person
from orchestrator.domain.clock import now
from orchestrator.engine.surfaces.submissions import Reply
from orchestrator.engine.surfaces.tables import Choice, Surface, Vote
from orchestrator.identity.tables import User
from orchestrator.infra.db.database import Tx
from orchestrator.infra.db.prepared import Query

_VOTERS = Query(select(Vote.user_id).filter_by(surface_id=bindparam("id")).order_by(Vote.at))
_known: WeakKeyDictionary[Tx, dict[str, dict[str, Vote]]] = WeakKeyDictionary()


async def for_surfaces(tx: Tx, surface_ids: Collection[str]) -> list[Vote]:
    query = select(Vote).where(Vote.surface_id.in_(surface_ids))
    return list(await tx.scalars(query.order_by(Vote.at)))


async def by_voter(tx: Tx, surface: Surface) -> dict[str, Vote]:
    """Returns the surface's votes, oldest first, with those that this transaction has cast.

    They are read once. Every vote also adds to the stream of its run, so a step that has got that
    run cannot commit after a vote that it missed.
    """
    known = _known.setdefault(tx, {})
    if surface.id not in known:
        voters = await tx.rows(_VOTERS, id=surface.id)
        found = [await tx.get(Vote, (surface.id, user_id)) for (user_id,) in voters]
        known[surface.id] = {vote.user_id: vote for vote in found if vote}
    return known[surface.id]


async def cast(tx: Tx, surface: Surface, user_id: str, reply: Reply) -> None:
    """A later vote replaces the same person's earlier one."""
    given = await by_voter(tx, surface)
    vote = given.pop(user_id, None) or Vote(surface_id=surface.id, user_id=user_id)
    vote.choice, vote.reason, vote.digest = reply.choice, reply.reason, reply.digest
    vote.standing, vote.void, vote.at = reply.standing, False, now()
    vote.lapsed = False
    given[user_id] = vote
    tx.add(vote)


async def not_void(tx: Tx, surface: Surface) -> list[Vote]:
    return [vote for vote in (await by_voter(tx, surface)).values() if not vote.void]


async def for_choice(tx: Tx, surface: Surface, choice: Choice | None) -> list[Vote]:
    given = await not_void(tx, surface)
    return [vote for vote in given if vote.choice is choice and not vote.lapsed]


async def find_lapsed(tx: Tx, cast_on: Sequence[tuple[Surface, Sequence[Vote]]]) -> set[Vote]:
    """Returns the votes that do not count, or did not when their surface settled.

    The surfaces are of one tenant.
    """
    lapsed = {vote for _, given in cast_on for vote in given if vote.lapsed}
    pending = [(each, vote) for each, given in cast_on if each.is_pending for vote in given]
    if pending:
        ids = {vote.user_id for _, vote in pending}
        people = {each.id: each for each in await load_voters(tx, pending[0][0].tenant_id, ids)}
        for surface, vote in pending:
            if not (vote.user_id in people and surface.ballot.is_eligible(people[vote.user_id])):
                lapsed.add(vote)
    return lapsed


async def record_lapsed(tx: Tx, surface: Surface) -> None:
    """Call this just before the surface settles. Later changes of people then rewrite nothing."""
    for vote in await find_lapsed(tx, [(surface, await not_void(tx, surface))]):
        vote.lapsed = True


async def has_quorum(tx: Tx, surface: Surface, choice: Choice, *, standing: bool = False) -> bool:
    """Whether every requirement has its quorum for this choice."""
    cast_for = await for_choice(tx, surface, choice)
    voters = [vote.user_id for vote in cast_for if vote.standing or not standing]
    return not surface.ballot.unmet_requirements(await load_voters(tx, surface.tenant_id, voters))


async def load_voters(tx: Tx, tenant_id: str, user_ids: Collection[str]) -> list[Person]:
    """Loads these users with their current roles and groups."""
    users = [await tx.get(User, (tenant_id, user_id)) for user_id in set(user_ids)]
    # A user with no role has no labels, and no vote.
    return [Person(user.id, user.labels, user.created_at) for user in users if user and user.labels]
