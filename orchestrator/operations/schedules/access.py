"""Decides whether a schedule's user may still run its agent."""

from sqlalchemy import or_

from orchestrator.domain.errors import Forbidden, Problem
from orchestrator.domain.principals import Principal
from orchestrator.engine.commands.start import runnable_agent
from orchestrator.identity.sign_in_expiry import require_recent_sign_in
from orchestrator.identity.tables import User
from orchestrator.identity.tokens import principal_of
from orchestrator.infra.db.database import Tx
from orchestrator.infra.db.expressions import one_of
from orchestrator.infra.resources.change import Change
from orchestrator.infra.resources.resource import in_tenant
from orchestrator.operations.schedules.tables import Schedule

USER_DELETED = "Its user was deleted. Give it another `userId`, or delete it."
ERASED = "Its user's content was erased. Give it a new `input`, or delete it."


async def runner_of(tx: Tx, schedule: Schedule) -> Principal:
    """Returns the user with the rights that they have now, or raises why they cannot run it."""
    user = await tx.get(User, (schedule.tenant_id, schedule.owner_id))
    if user is None:
        raise Forbidden(USER_DELETED)
    if schedule.is_erased:
        raise Forbidden(ERASED)
    await require_recent_sign_in(tx, user, issued_at=None)
    await runnable_agent(tx, principal_of(user), schedule.agent_id)
    return principal_of(user)


async def why_stopped(tx: Tx, schedule: Schedule) -> str | None:
    try:
        await runner_of(tx, schedule)
    except Problem as refusal:
        return refusal.detail
    return None


async def note_changed_access(change: Change) -> None:
    """A configuration rule. It must run before a deleted user's rows move to their alias."""
    # A sign-in ends a lapse, and is reported as an unchanged user.
    users = [o.id for o in change.outcomes if o.resource == "users"]
    agents = [o.id for o in change.outcomes if o.resource == "agents" and o.action != "unchanged"]
    affected = in_tenant(Schedule, change.tenant_id)
    if not change.touched("identityProviders"):
        if not (users or agents):
            return
        affected = affected.where(
            or_(Schedule.owner_id == one_of(users), Schedule.agent_id == one_of(agents))
        )
    causes: dict[tuple[str, str, bool], str | None] = {}
    for schedule in list(await change.tx.scalars(affected)):
        key = schedule.owner_id, schedule.agent_id, schedule.is_erased
        if key not in causes:
            causes[key] = await why_stopped(change.tx, schedule)
        schedule.stopped_because = causes[key]
    await change.tx.flush()  # This waits for a firing, so that the later rules see its run.
