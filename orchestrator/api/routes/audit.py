"""Routes that search, export and check the audit trail."""

from typing import Annotated

from fastapi import Query
from fastapi.responses import StreamingResponse

from orchestrator.api import routing
from orchestrator.api.pagination import Listing
from orchestrator.api.routing import Actor
from orchestrator.api.services import ServicesDep
from orchestrator.domain.principals import Role
from orchestrator.infra.audit import search
from orchestrator.infra.audit.chain_reader import Span
from orchestrator.infra.audit.chain_status import ChainState, chain_state
from orchestrator.infra.audit.export import MEDIA_TYPES, ExportQuery, export
from orchestrator.infra.audit.search import AuditQuery, EventView

router = routing.router("audit")


@router.get("/audit")
async def list_audit_events(
    services: ServicesDep, actor: Actor, params: Annotated[AuditQuery, Query()]
) -> Listing[EventView]:
    actor.require(Role.AUDITOR, to="read the audit trail")
    async with services.database.reading() as tx:
        found = await search.search(tx, actor.tenant_id, params)
    return Listing(items=list(map(search.view, found.items)), next_cursor=found.next_cursor)


@router.get(
    "/audit/export",
    response_class=StreamingResponse,
    responses={200: {"content": {media_type: {} for media_type in MEDIA_TYPES.values()}}},
)
async def export_audit_trail(
    services: ServicesDep, actor: Actor, params: Annotated[ExportQuery, Query()]
) -> StreamingResponse:
    actor.require(Role.AUDITOR, to="export the audit trail")
    return StreamingResponse(
        await export(
            services.database.long_running,
            services.keyring,
            services.sealer,
            actor.tenant_id,
            params,
        ),
        media_type=MEDIA_TYPES[params.format],
        headers={"Content-Disposition": f'attachment; filename="audit.{params.format}"'},
    )


@router.get("/audit/chain")
async def check_audit_chain(
    services: ServicesDep, actor: Actor, span: Annotated[Span, Query()]
) -> ChainState:
    """Recomputes every hash in the span, which by default is the whole trail."""
    actor.require(Role.AUDITOR, to="check the audit trail")
    database = services.database.long_running
    return await chain_state(database, services.sealer.checkpoints, actor.tenant_id, span)
