"""Standing approvals, which cover a tool for the rest of a session, with any arguments."""

from datetime import datetime, timedelta

from sqlalchemy import BindParameter, Select, bindparam, or_, select

from orchestrator.domain.approvals import allows_standing_approval
from orchestrator.domain.clock import now
from orchestrator.domain.errors import NotFound
from orchestrator.domain.model import Model
from orchestrator.domain.principals import Principal
from orchestrator.domain.runs import Protocol
from orchestrator.engine.gateway.decision import Cleared
from orchestrator.engine.gateway.tables import StandingApproval
from orchestrator.engine.runs import queries
from orchestrator.engine.runs.tables import Run
from orchestrator.engine.surfaces import votes
from orchestrator.engine.surfaces.surfaces import audit
from orchestrator.engine.surfaces.tables import Choice, Surface
from orchestrator.engine.surfaces.views import visible_surfaces
from orchestrator.identity.resources import labels_of
from orchestrator.infra.audit.trail import EventType
from orchestrator.infra.db.database import Tx
from orchestrator.infra.db.prepared import Query

# All calls made with one key count as a single session that never ends, so these expire.
_KEY_SESSION_LIFETIME = timedelta(hours=24)


def _in_force(at: datetime | BindParameter[datetime]) -> Select[StandingApproval]:
    expiry = StandingApproval.expires_at
    return select(StandingApproval).where(or_(expiry.is_(None), expiry > at))


_GIVEN = Query(
    _in_force(bindparam("now"))
    .with_only_columns(StandingApproval.id)
    .filter_by(conversation=bindparam("conversation"), terms=bindparam("terms"))
)


class StandingView(Model):
    id: str
    session_id: str
    tool_name: str
    granted_by: list[str]
    created_at: datetime
    expires_at: datetime | None


async def grant_if_agreed(tx: Tx, run: Run, surface: Surface, actor_id: str) -> None:
    """Grants a standing approval if the votes for it reach the approval's own quorum."""
    assert surface.card
    assert surface.binding
    if not await votes.has_quorum(tx, surface, Choice.APPROVED, standing=True):
        return
    approvers = [
        v.user_id for v in await votes.for_choice(tx, surface, Choice.APPROVED) if v.standing
    ]
    root = await tx.get_one(Run, run.root_run_id)
    tx.add(
        StandingApproval(
            id=surface.id,
            tenant_id=run.tenant_id,
            conversation=run.conversation,
            session_id=root.session_id,
            tool_name=surface.card.name,
            terms=surface.binding.terms,
            granted_by=approvers,
            created_at=now(),
            expires_at=now() + _KEY_SESSION_LIFETIME if root.protocol is Protocol.CALL else None,
        )
    )
    data = {"action": "granted", "approvers": approvers}
    audit(tx, run, surface, EventType.SURFACE_STANDING, actor_id, data)


async def find_covering(tx: Tx, run: Run, decision: Cleared) -> str | None:
    """Returns the surface id of a standing approval for the call, if its voters still qualify."""
    if not decision.binding or not allows_standing_approval(
        decision.requirements, decision.reasons
    ):
        return None
    terms = decision.binding.terms
    for (id,) in await tx.rows(_GIVEN, conversation=run.conversation, terms=terms, now=now()):
        # Getting the row makes the commit depend on it, so a revocation in between holds.
        if await tx.get(StandingApproval, id):
            surface = await tx.get_one(Surface, id)
            if await votes.has_quorum(tx, surface, Choice.APPROVED, standing=True):
                return surface.id
    return None


def visible_to(reader: Principal) -> Select[StandingApproval]:
    seen = visible_surfaces(reader).where(Surface.id == StandingApproval.id).exists()
    return _in_force(now()).filter_by(tenant_id=reader.tenant_id).where(seen)


async def revoke(tx: Tx, actor: Principal, id: str) -> None:
    """The session's user, the policy's approvers and administrators may revoke."""
    if await tx.scalar(visible_to(actor).where(StandingApproval.id == id)) is None:
        raise NotFound(f"You have no standing approval with the id {id!r}.")
    surface = await tx.get_one(Surface, id)
    if not set(labels_of(actor)) & set(surface.audience):
        actor.require(to="revoke others' standing approvals")
    run = await queries.lock(tx, surface.run_id)
    if standing := await tx.get(StandingApproval, id, populate_existing=True):
        await tx.delete(standing)
        audit(tx, run, surface, EventType.SURFACE_STANDING, actor.id, {"action": "revoked"})
