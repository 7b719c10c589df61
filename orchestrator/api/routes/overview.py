"""The route for the overview's hourly totals."""

from typing import Annotated

from fastapi import Query

from orchestrator.api import entry
from orchestrator.api.entry import Actor
from orchestrator.api.services import Use
from orchestrator.domain.people import Role
from orchestrator.operations.overview import counting
from orchestrator.operations.overview.reading import MOST_HOURS, Overview, overview_of

router = entry.router("audit")


@router.get("/overview")
async def get_overview(
    use: Use, actor: Actor, hours: Annotated[int, Query(ge=1, le=MOST_HOURS)] = 24
) -> Overview:
    """Totals by hour and by agent. The current hour is the last of the `hours`."""
    actor.require(Role.AUDITOR, to="see the overview")
    await counting.count_batch(use.database, actor.tenant_id)
    async with use.database.reading() as tx:
        return await overview_of(tx, actor.tenant_id, hours)
