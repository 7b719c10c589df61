from datetime import datetime
from typing import Literal

from pydantic import Field
from sqlalchemy.orm import Mapped, mapped_column

from orchestrator.domain.model import Name
from orchestrator.infra.db.tables import Table, Typed
from orchestrator.infra.resources.fields import Headers, Url
from orchestrator.infra.resources.resource import Spec
from orchestrator.operations.audit_positions import FollowerRow


class AuditStreamSpec(Spec):
    """An audit stream sends every audit event to a SIEM or a log collector."""

    name: Name = Field(description="A name for the stream.")
    url: Url | None = Field(
        None,
        description="Required. Where events are sent. It is kept secret, apart from its origin.",
    )
    format: Literal["otlp", "splunk", "jsonl"] = Field(
        description="OTLP logs over HTTP, Splunk's HTTP Event Collector, or JSON Lines."
    )
    headers: Headers | None = Field(
        None, description="Sent with each request, such as for authorization. They are kept secret."
    )
    start_at: Literal["beginning", "now"] = Field(
        "beginning", description="Whether the events from before its creation are sent too."
    )


class AuditStream(FollowerRow):
    """Its `position` moves only once the receiver has answered for the events up to there."""

    __tablename__ = "audit_streams"

    spec: Mapped[AuditStreamSpec] = mapped_column(Typed(AuditStreamSpec))
    origin: Mapped[str]
    lease_id: Mapped[str | None]
    leased_until: Mapped[datetime | None]
    """Set while a worker sends a batch, so that no other sends the same."""
    failures: Mapped[int]
    """How many attempts in a row have failed."""
    next_attempt_at: Mapped[datetime | None]
    last_delivered_at: Mapped[datetime | None]
    last_error: Mapped[str | None]
    last_error_at: Mapped[datetime | None]
    rejected: Mapped[int]
    """How many events an OTLP receiver has dropped from batches that it accepted in part."""
    rejected_from: Mapped[int | None]
    """The first position of the earliest such batch."""


class Notice(Table):
    """The event that deleted or redirected a stream, queued for the stream's former receiver."""

    __tablename__ = "audit_stream_notices"

    event_id: Mapped[str] = mapped_column(primary_key=True)
    tenant_id: Mapped[str]
    spec: Mapped[AuditStreamSpec] = mapped_column(Typed(AuditStreamSpec))
    secrets: Mapped[bytes | None]
    attempts: Mapped[int]
    next_attempt_at: Mapped[datetime]
