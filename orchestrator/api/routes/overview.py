"""The routes for the overview's hourly totals, and for the rules that ask most."""

from typing import Annotated

from fastapi import Query

from orchestrator.api import routing
from orchestrator.api.routing import Actor
from orchestrator.api.services import ServicesDep
from orchestrator.domain.principals import Role
from orchestrator.operations.overview import approval_rules, counting
from orchestrator.operations.overview.report import MAX_HOURS, Overview, overview_of

router = routing.router("audit")


@router.get("/overview")
async def get_overview(
    services: ServicesDep, actor: Actor, hours: Annotated[int, Query(ge=1, le=MAX_HOURS)] = 24
) -> Overview:
    """Totals by hour and by agent. The current hour is the last of the `hours`."""
    actor.require(Role.AUDITOR, to="see the overview")
    await counting.count_batch(services.database, actor.tenant_id)
    async with services.database.reading() as tx:
        return await overview_of(tx, actor.tenant_id, hours)


@router.get("/overview/approvals")
async def get_approval_report(
    services: ServicesDep, actor: Actor, hours: Annotated[int, Query(ge=1, le=MAX_HOURS)] = 30 * 24
) -> approval_rules.ApprovalReport:
    """Which rules asked people in the last `hours`, what they answered and how long they took."""
    actor.require(Role.AUDITOR, to="see which rules ask most")
    async with services.database.long_running.reading() as tx:
        return await approval_rules.report(tx, actor.tenant_id, hours)
