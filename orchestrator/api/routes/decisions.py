"""Routes that explain and replay policy decisions, and manage standing approvals."""

from typing import Annotated

from fastapi import Query

from orchestrator.api import routing
from orchestrator.api.pagination import Listing
from orchestrator.api.routing import Actor
from orchestrator.api.services import ServicesDep
from orchestrator.domain.principals import Role
from orchestrator.engine.gateway import standing_approvals
from orchestrator.engine.gateway.explain import Explanation, Hypothesis, PastDecision
from orchestrator.engine.gateway.replay import Draft, Replayed
from orchestrator.engine.gateway.standing_approvals import StandingView
from orchestrator.engine.gateway.tables import StandingApproval
from orchestrator.infra.db.paging import Paging, page

router = routing.router("decisions")


class StandingQuery(Paging):
    session_id: str | None = None


@router.post("/decisions/explain")
async def explain_call(services: ServicesDep, actor: Actor, body: Hypothesis) -> Explanation:
    """What the gateway would decide now. Nothing runs, and nothing is recorded."""
    actor.require(Role.AUDITOR, to="explain decisions")
    async with services.database.reading() as tx:
        return await services.explainer.hypothetical(tx, actor, body)


@router.get("/decisions/{id}")
async def explain_decision(services: ServicesDep, actor: Actor, id: str) -> PastDecision:
    """A `tool:decision` audit event: why it was so then, and what it would be now."""
    actor.require(Role.AUDITOR, to="explain decisions")
    async with services.database.reading() as tx:
        return await services.explainer.past(tx, actor, id)


@router.post("/policies/replay")
async def replay_policy(services: ServicesDep, actor: Actor, body: Draft) -> Replayed:
    """The past calls about which a draft policy would decide otherwise."""
    actor.require(Role.AUDITOR, to="replay policies")
    return await services.replayer.replay(actor.tenant_id, body)


@router.get("/standing-approvals")
async def list_standing_approvals(
    services: ServicesDep, actor: Actor, params: Annotated[StandingQuery, Query()]
) -> Listing[StandingView]:
    query = standing_approvals.visible_to(actor)
    if params.session_id:
        query = query.filter_by(session_id=params.session_id)
    async with services.database.reading() as tx:
        found = await page(tx, query, StandingApproval.seq, params, newest_first=True)
    items = [StandingView.model_validate(row, from_attributes=True) for row in found.items]
    return Listing(items=items, next_cursor=found.next_cursor)


@router.delete("/standing-approvals/{id}", status_code=204)
async def revoke_standing_approval(services: ServicesDep, actor: Actor, id: str) -> None:
    async with services.database.transaction() as tx:
        await standing_approvals.revoke(tx, actor, id)
