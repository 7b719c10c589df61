"""Routes that show how far an audit stream has come, and send its events again."""

from pydantic import Field

from orchestrator.api import routing
from orchestrator.api.routing import Actor
from orchestrator.api.services import ServicesDep
from orchestrator.domain.model import Model
from orchestrator.infra.resources.change import Change
from orchestrator.operations.audit_streams.progress import AuditStreamProgress, progress_of, resend

router = routing.router("auditStreams")


class Resend(Model):
    from_position: int = Field(ge=1, description="The first position in the chain to send again.")


@router.get("/audit-streams/{id}/progress")
async def get_audit_stream_progress(
    services: ServicesDep, actor: Actor, id: str
) -> AuditStreamProgress:
    async with services.database.reading() as tx:
        stream = await services.configuration.stores["auditStreams"].get(tx, actor, id)
        return await progress_of(tx, stream)


@router.post("/audit-streams/{id}/resend", status_code=202)
async def resend_audit_events(
    services: ServicesDep, actor: Actor, id: str, body: Resend
) -> AuditStreamProgress:
    """Moves the stream back, and ends any wait after a failure. The events keep their ids."""
    actor.require(to="resend audit events")

    async def write(change: Change) -> AuditStreamProgress:
        stream = await services.configuration.stores["auditStreams"].get(change.tx, actor, id)
        await resend(change, stream, body.from_position)
        return await progress_of(change.tx, stream)

    progress, _ = await services.configuration.change(actor, write)
    return progress
