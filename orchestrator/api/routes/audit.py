"""Routes that search, export and check the audit trail."""

from typing import Annotated

from fastapi import Query
from fastapi.responses import StreamingResponse

from orchestrator.api import entry
from orchestrator.api.entry import Actor
from orchestrator.api.lists import Listing
from orchestrator.api.services import Use
from orchestrator.domain.people import Role
from orchestrator.infra.audit import search
from orchestrator.infra.audit.export import MEDIA_TYPES, ExportQuery, export
from orchestrator.infra.audit.search import AuditQuery, EventView
from orchestrator.infra.audit.state import ChainState, chain_state
from orchestrator.infra.audit.walk import Span

router = entry.router("audit")


@router.get("/audit")
async def list_audit_events(
    use: Use, actor: Actor, wanted: Annotated[AuditQuery, Query()]
) -> Listing[EventView]:
    actor.require(Role.AUDITOR, to="read the audit trail")
    async with use.database.reading() as tx:
        found = await search.search(tx, actor.tenant_id, wanted)
    return Listing(items=list(map(search.view, found.items)), next_cursor=found.next_cursor)


@router.get(
    "/audit/export",
    response_class=StreamingResponse,
    responses={200: {"content": {media_type: {} for media_type in MEDIA_TYPES.values()}}},
)
async def export_audit_trail(
    use: Use, actor: Actor, wanted: Annotated[ExportQuery, Query()]
) -> StreamingResponse:
    actor.require(Role.AUDITOR, to="export the audit trail")
    return StreamingResponse(
        await export(use.database.long_running, use.keyring, use.sealer, actor.tenant_id, wanted),
        media_type=MEDIA_TYPES[wanted.format],
        headers={"Content-Disposition": f'attachment; filename="audit.{wanted.format}"'},
    )


@router.get("/audit/chain")
async def check_audit_chain(use: Use, actor: Actor, span: Annotated[Span, Query()]) -> ChainState:
    """Recomputes every hash in the span, which by default is the whole trail."""
    actor.require(Role.AUDITOR, to="check the audit trail")
    database = use.database.long_running
    return await chain_state(database, use.sealer.checkpoints, actor.tenant_id, span)
