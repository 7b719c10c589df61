from datetime import datetime
from enum import StrEnum
from typing import Annotated, Literal

from pydantic import Field
from sqlalchemy import Identity, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from orchestrator.domain.approvals import DAY, LONGEST_WAIT_SECONDS
from orchestrator.domain.model import Name
from orchestrator.infra.db.tables import Table, Typed, belongs_to, deleted_with
from orchestrator.infra.resources.fields import Headers, SigningSecret, Url
from orchestrator.infra.resources.resource import Spec
from orchestrator.operations.audit_positions import FollowerRow
from orchestrator.operations.notifications.notices import CHANNEL_TEST, TEST, Notice, Occasion


class WebhookSpec(Spec):
    """A webhook tells your own service when a request opens or settles, or a run ends."""

    name: Name = Field(description="A name for the webhook.")
    url: Url | None = Field(
        None,
        description="Required. Where events are sent. It is kept secret, apart from its origin.",
    )
    events: list[Occasion] = Field(
        list(Occasion), min_length=1, max_length=32, description="The events to send."
    )
    format: Literal["standard", "slack"] = Field(
        "standard",
        description="Standard Webhooks, or a message for one of Slack's incoming webhooks.",
    )
    secret: SigningSecret | None = Field(
        None,
        description="Signs each request: 24 to 64 bytes in Base64. Without one, a secret is "
        "generated and shown once.",
    )
    headers: Headers | None = Field(
        None, description="Sent with each request. They are kept secret."
    )


class Webhook(FollowerRow):
    __tablename__ = "webhooks"

    spec: Mapped[WebhookSpec] = mapped_column(Typed(WebhookSpec))
    origin: Mapped[str]
    generated_secret: Mapped[bytes | None]
    """Encrypted, and kept out of the spec so that a file without a secret still matches the row."""
    gone_at: Mapped[datetime | None]
    """When its receiver answered 410."""


class ChannelSpec(Spec):
    name: Name = Field(description="A name for it.")
    remind_before_seconds: list[Annotated[float, Field(gt=0, le=LONGEST_WAIT_SECONDS)]] = Field(
        [float(DAY), 3600.0],
        max_length=10,
        description="How long before a request expires those who have not voted are reminded.",
    )


class ChannelRow(FollowerRow):
    __abstract__ = True


class Reason(StrEnum):
    OPENED = "opened"
    ESCALATED = "escalated"
    REMINDER = "reminder"
    CHANGED = "changed"
    """A surface that the recipient was told of has had a vote, escalated or settled."""


class PlannedMessage(Table):
    """What a channel is to tell a recipient of a surface. It is kept until the surface settles."""

    __tablename__ = "planned_messages"
    __table_args__ = (
        Index(None, "channel", "due_at", postgresql_where="due_at is not null"),
        Index(None, "channel", "recipient", "seq", postgresql_where="due_at is not null"),
    )

    surface_id: Mapped[str] = mapped_column(belongs_to("surfaces.id"), primary_key=True)
    channel: Mapped[str] = mapped_column(primary_key=True)
    recipient: Mapped[str] = mapped_column(primary_key=True)
    reason: Mapped[Reason] = mapped_column(primary_key=True)
    seq: Mapped[int] = mapped_column(Identity())
    due_at: Mapped[datetime | None]
    """Null once a delivery has taken it."""


class DeliveryStatus(StrEnum):
    PENDING = "pending"
    DELIVERED = "delivered"
    FAILED = "failed"
    SKIPPED = "skipped"
    """When its turn came, nothing in it waited for its recipient."""


class Delivery(Table):
    __tablename__ = "webhook_deliveries"
    __table_args__ = (
        deleted_with("webhooks", "webhook_id"),
        UniqueConstraint("tenant_id", "webhook_id", "key"),
        Index(None, "tenant_id", "webhook_id", "seq"),
        Index(
            None,
            "tenant_id",
            "webhook_id",
            "next_attempt_at",
            postgresql_where="next_attempt_at is not null",
        ),
        Index(None, "channel", "seq"),
        Index(None, "channel", "recipient", "seq"),
        Index(None, "channel", "next_attempt_at", postgresql_where="next_attempt_at is not null"),
    )

    id: Mapped[str] = mapped_column(primary_key=True)
    """The `webhook-id` of every attempt, and the id of its workflow."""
    seq: Mapped[int] = mapped_column(Identity())
    tenant_id: Mapped[str]
    webhook_id: Mapped[str | None]
    channel: Mapped[str | None]
    """Set instead of `webhook_id` for people (see `Channel.key_of`) and for A2A callers."""
    recipient: Mapped[str | None]
    """Deliveries to one recipient are sent in order. A test has none, so it waits for no other."""
    key: Mapped[str]
    notice: Mapped[Notice] = mapped_column(Typed(Notice))
    status: Mapped[DeliveryStatus]
    attempts: Mapped[int]
    last_status_code: Mapped[int | None]
    last_error: Mapped[str | None]
    last_attempt_at: Mapped[datetime | None]
    next_attempt_at: Mapped[datetime | None]
    """Null once it is delivered or given up."""
    created_at: Mapped[datetime] = mapped_column(index=True)

    @property
    def is_test(self) -> bool:
        return self.notice.type in (TEST, CHANNEL_TEST)
