from datetime import datetime
from enum import StrEnum
from typing import Literal

from pydantic import Field
from sqlalchemy import ForeignKeyConstraint, Identity, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from orchestrator.domain.model import Name
from orchestrator.infra.db.tables import Table, Typed
from orchestrator.infra.resources.fields import Headers, SigningSecret, Url
from orchestrator.infra.resources.resource import Spec
from orchestrator.infra.resources.tables import ResourceRow
from orchestrator.operations.notifications.notices import Notice, Occasion


class WebhookSpec(Spec):
    name: Name
    url: Url | None = Field(None, description="Required. It is kept secret, apart from its origin.")
    events: list[Occasion] = Field(list(Occasion), min_length=1, max_length=32)
    format: Literal["standard", "slack"] = "standard"
    secret: SigningSecret | None = None
    headers: Headers | None = None


class Webhook(ResourceRow):
    __tablename__ = "webhooks"

    spec: Mapped[WebhookSpec] = mapped_column(Typed(WebhookSpec))
    origin: Mapped[str]
    generated_secret: Mapped[bytes | None]
    """Encrypted, and kept out of the spec so that a file without a secret still matches the row."""
    gone_at: Mapped[datetime | None]
    """When its receiver answered 410."""
    position: Mapped[int]
    """The last position in the tenant's audit chain that has been processed."""
    after_seq: Mapped[int]
    """Events up to this `seq` predate the webhook, even if they are sealed later."""


class DeliveryStatus(StrEnum):
    PENDING = "pending"
    DELIVERED = "delivered"
    FAILED = "failed"


class Delivery(Table):
    __tablename__ = "webhook_deliveries"
    __table_args__ = (
        ForeignKeyConstraint(
            ["tenant_id", "webhook_id"], ["webhooks.tenant_id", "webhooks.id"], ondelete="CASCADE"
        ),
        UniqueConstraint("tenant_id", "webhook_id", "key"),
        Index(None, "tenant_id", "webhook_id", "seq"),
        Index(
            None,
            "tenant_id",
            "webhook_id",
            "next_attempt_at",
            postgresql_where="next_attempt_at is not null",
        ),
    )

    id: Mapped[str] = mapped_column(primary_key=True)
    """The `webhook-id` of every attempt, and the id of its workflow."""
    seq: Mapped[int] = mapped_column(Identity())
    tenant_id: Mapped[str]
    webhook_id: Mapped[str]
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
