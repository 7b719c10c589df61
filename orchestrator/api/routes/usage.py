"""The route that reports token usage and cost."""

from datetime import date
from typing import Annotated

from fastapi import Query

from orchestrator.api import routing
from orchestrator.api.routing import Actor
from orchestrator.api.services import ServicesDep
from orchestrator.domain.clock import now
from orchestrator.domain.errors import Invalid
from orchestrator.domain.model import Id, Name
from orchestrator.domain.principals import Role
from orchestrator.governance.budgets import payers
from orchestrator.governance.budgets.report import Grouping, UsageReport, payers_of_user, report
from orchestrator.registry.agents.resources import agent_id_of

MAX_DAYS = 366

router = routing.router("usage")


@router.get("/usage")
async def get_usage(
    services: ServicesDep,
    actor: Actor,
    by: Grouping = "day",
    first: Annotated[date | None, Query(alias="from")] = None,
    last: Annotated[date | None, Query(alias="to")] = None,
    agent_id: Annotated[Name | None, Query(alias="agentId")] = None,
    user_id: Annotated[Name | None, Query(alias="userId")] = None,
    account_id: Annotated[Id | None, Query(alias="accountId")] = None,
    limit: Annotated[int, Query(ge=1, le=10_000)] = MAX_DAYS,
) -> UsageReport:
    """Tokens and dollars, by default of this month. Days are in UTC, and both ends count."""
    if account_id and not user_id:
        raise Invalid("`accountId` needs a `userId`. Add one.")
    if (account_id or user_id) != actor.id:
        actor.require(Role.AUDITOR, to="see usage other than that of your own `userId`")
    if sum(map(bool, (agent_id, user_id, by in ("agent", "user")))) > 1:
        raise Invalid("Give one of `agentId` and `userId`, and then group `by` day or model.")
    last = last or now().date()
    first = first or last.replace(day=1)
    if not 0 <= (last - first).days < MAX_DAYS:
        raise Invalid(f"`from` and `to` must be in order, and span {MAX_DAYS} days at most.")
    async with services.database.reading() as tx:
        if user_id and account_id:
            payer_ids = [payers.of_user(account_id, user_id)]
        elif user_id:
            payer_ids = await payers_of_user(tx, actor.tenant_id, user_id, first, last)
        elif agent_id:
            payer_ids = [payers.of_agent(await agent_id_of(tx, actor.tenant_id, agent_id))]
        else:
            payer_ids = [payers.TENANT]
        return await report(tx, actor.tenant_id, payer_ids, by, first, last, limit)
