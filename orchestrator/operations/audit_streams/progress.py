"""Reports how far an audit stream has come, and moves it back."""

from datetime import datetime

from pydantic import Field
from sqlalchemy import func, select

from orchestrator.domain.clock import seconds_until
from orchestrator.domain.errors import Invalid
from orchestrator.domain.model import Model
from orchestrator.infra.audit import trail
from orchestrator.infra.audit.tables import AuditEvent, UnsealedEvent
from orchestrator.infra.db.database import Tx
from orchestrator.infra.resources.change import Change
from orchestrator.operations.audit_positions import events_after, sealed_head
from orchestrator.operations.audit_streams.tables import AuditStream


class AuditStreamProgress(Model):
    position: int = Field(description="The receiver has answered for the chain up to here.")
    lag_events: int = Field(description="How many events wait, sealed or not.")
    lag_seconds: float = Field(description="The age of the next event to be sent, or 0.")
    last_delivered_at: datetime | None
    failures: int = Field(description="How many attempts in a row have failed.")
    next_attempt_at: datetime | None
    last_error: str | None = Field(description="It stays after the stream has recovered.")
    last_error_at: datetime | None
    rejected: int = Field(description="How many events an OTLP receiver has dropped.")
    rejected_from: int | None = Field(description="Resending from here covers all of those.")


async def progress_of(tx: Tx, stream: AuditStream) -> AuditStreamProgress:
    # Unsealed events count, or a stream would look up to date while sealing has stopped.
    is_unsealed = UnsealedEvent.tenant_id == stream.tenant_id
    unsealed = await tx.scalar(select(func.count()).where(is_unsealed)) or 0
    head = await sealed_head(tx, stream.tenant_id)
    oldest = select(UnsealedEvent.event_id).where(is_unsealed).order_by(UnsealedEvent.seq).limit(1)
    waits_since = await tx.scalar(
        events_after(stream, stream.position + 1).with_only_columns(AuditEvent.at)
    ) or await tx.scalar(select(AuditEvent.at).where(AuditEvent.id == oldest.scalar_subquery()))
    return AuditStreamProgress(
        position=stream.position,
        lag_events=head - stream.position + unsealed,
        lag_seconds=round(max(0, -seconds_until(waits_since)), 3) if waits_since else 0,
        last_delivered_at=stream.last_delivered_at,
        failures=stream.failures,
        next_attempt_at=stream.next_attempt_at,
        last_error=stream.last_error,
        last_error_at=stream.last_error_at,
        rejected=stream.rejected,
        rejected_from=stream.rejected_from,
    )


async def resend(change: Change, stream: AuditStream, first: int) -> None:
    """Makes `first` the next position to be sent. It never moves a stream forward."""
    await change.tx.refresh(stream, with_for_update=True)
    if first > stream.position + 1:
        raise Invalid(
            f"`fromPosition` must be at most {stream.position + 1}, or events would be skipped.",
            place=["fromPosition"],
        )
    stream.position, stream.next_attempt_at = first - 1, None
    if stream.rejected_from and first <= stream.rejected_from:
        stream.rejected, stream.rejected_from = 0, None
    data = {"resource": "auditStreams", "id": stream.id, "action": "resent", "fromPosition": first}
    trail.record_change(change.tx, change.tenant_id, change.actor.id, data)
