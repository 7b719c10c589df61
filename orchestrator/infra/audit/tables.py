from datetime import datetime

from sqlalchemy import Identity, Index
from sqlalchemy.orm import Mapped, mapped_column

from orchestrator.domain.json import JsonObject
from orchestrator.infra.db.tables import JsonText, Table


class AuditEvent(Table):
    """Ids, codes and salted digests only."""

    __tablename__ = "audit_events"
    __table_args__ = (
        Index(None, "tenant_id", "seq"),
        Index(None, "tenant_id", "at"),
        Index(None, "tenant_id", "type", "seq"),
        Index(None, "tenant_id", "actor", "seq"),
        Index(None, "tenant_id", "tool", "seq", postgresql_where="tool is not null"),
        Index(None, "root_run_id", "seq", postgresql_where="root_run_id is not null"),
        Index(None, "run_id", "seq", postgresql_where="run_id <> root_run_id"),
    )

    id: Mapped[str] = mapped_column(primary_key=True)
    seq: Mapped[int] = mapped_column(Identity())
    tenant_id: Mapped[str]
    type: Mapped[str]
    run_id: Mapped[str | None]
    root_run_id: Mapped[str | None]
    actor: Mapped[str]
    tool: Mapped[str | None]
    at: Mapped[datetime]
    data: Mapped[JsonObject] = mapped_column(JsonText)


class AuditArguments(Table):
    """A call's arguments, beside the event that holds their digest. They can be erased."""

    __tablename__ = "audit_arguments"

    event_id: Mapped[str] = mapped_column(primary_key=True)
    is_first: Mapped[bool]
    """A call is decided on every attempt. This is the first time with these arguments."""
    salt: Mapped[str]
    arguments: Mapped[JsonObject] = mapped_column(JsonText)


class AuditLink(Table):
    """An event's place in its tenant's chain. Positions count from 1, and commit in order."""

    __tablename__ = "audit_chain"

    tenant_id: Mapped[str] = mapped_column(primary_key=True)
    position: Mapped[int] = mapped_column(primary_key=True)
    event_id: Mapped[str] = mapped_column(unique=True)
    hash: Mapped[str]
    sealed_at: Mapped[datetime]


class UnsealedEvent(Table):
    """Filled by a trigger, so a row appears exactly when its event commits, in whatever order."""

    __tablename__ = "audit_unsealed"

    tenant_id: Mapped[str] = mapped_column(primary_key=True)
    seq: Mapped[int] = mapped_column(primary_key=True)
    event_id: Mapped[str]


class AuditCheckpoint(Table):
    """Commits with each batch of links. Only the signature is trusted; the rest finds it."""

    __tablename__ = "audit_checkpoints"
    __table_args__ = (Index(None, "tenant_id", "latest_at", "position"),)

    tenant_id: Mapped[str] = mapped_column(primary_key=True)
    position: Mapped[int] = mapped_column(primary_key=True)
    hash: Mapped[str]
    latest_at: Mapped[datetime]
    signature: Mapped[str]
