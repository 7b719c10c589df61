from typing import Annotated

from fastapi import Query

from orchestrator.api import entry
from orchestrator.api.entry import Actor
from orchestrator.api.lists import Listing
from orchestrator.api.services import Use
from orchestrator.audit import search
from orchestrator.audit.search import AuditQuery, EventView
from orchestrator.domain.people import Role

router = entry.router("audit")


@router.get("/audit")
async def list_audit_events(
    use: Use, actor: Actor, wanted: Annotated[AuditQuery, Query()]
) -> Listing[EventView]:
    actor.require(Role.AUDITOR, to="read the audit trail")
    async with use.database.reading() as tx:
        found = await search.search(tx, actor.tenant_id, wanted)
    return Listing(items=list(map(search.view, found.items)), next_cursor=found.next_cursor)
