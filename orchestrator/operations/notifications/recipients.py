"""Who is told of a surface, and when they are reminded."""

from collections.abc import Collection, Iterable
from datetime import datetime, timedelta

from orchestrator.domain.approvals import Person
from orchestrator.domain.clock import now
from orchestrator.engine.surfaces.tables import Surface, Vote
from orchestrator.identity.tables import User

USER = "user:"
PLACE = "place:"


def is_open(surface: Surface) -> bool:
    """A surface stays pending for a moment after its deadline, or longer if no worker runs."""
    return surface.is_pending and surface.expires_at > now()


def waits_for(surface: Surface, user: User, voters: Collection[tuple[str, str]]) -> bool:
    """Whether the user may answer the surface and has not voted on it."""
    if not is_open(surface) or (surface.id, user.id) in voters:
        return False
    return surface.ballot.is_eligible(Person(user.id, user.labels, user.created_at))


def voters_of(votes: Iterable[Vote]) -> set[tuple[str, str]]:
    return {(vote.surface_id, vote.user_id) for vote in votes if not vote.void}


def next_reminder(
    opened: datetime, expires: datetime, before_seconds: Collection[float], after: datetime
) -> datetime | None:
    """No reminder comes in the first half of the wait. If all would, one comes halfway."""
    if not before_seconds:
        return None
    halfway = opened + (expires - opened) / 2
    wanted = (expires - timedelta(seconds=seconds) for seconds in before_seconds)
    moments = [moment for moment in wanted if moment >= halfway] or [halfway]
    return min((moment for moment in moments if moment > after), default=None)
