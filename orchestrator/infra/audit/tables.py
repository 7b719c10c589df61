"""Tables for audit events, their arguments, the hash chain and its checkpoints."""

from datetime import datetime

from sqlalchemy import Identity, Index
from sqlalchemy.orm import Mapped, mapped_column

from orchestrator.domain.json import JsonObject
from orchestrator.infra.db.tables import JsonText, Table


class AuditEvent(Table):
    """An audit event. It holds only ids, codes and salted digests."""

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
    """A call's arguments. The event holds only their digest, so these can be erased."""

    __tablename__ = "audit_arguments"

    event_id: Mapped[str] = mapped_column(primary_key=True)
    is_first: Mapped[bool]
    """Every attempt of a call is decided. True for the first decision on these arguments."""
    salt: Mapped[str]
    arguments: Mapped[JsonObject] = mapped_column(JsonText)
    facts: Mapped[JsonObject | None] = mapped_column(JsonText)
    """What policies read about the call. It may quote the arguments."""


class AuditLink(Table):
    """An event's place in its tenant's chain. Positions count from 1, and commit in order."""

    __tablename__ = "audit_chain"

    tenant_id: Mapped[str] = mapped_column(primary_key=True)
    position: Mapped[int] = mapped_column(primary_key=True)
    event_id: Mapped[str] = mapped_column(unique=True)
    hash: Mapped[str]
    sealed_at: Mapped[datetime]


class UnsealedEvent(Table):
    """An event waiting to be sealed.

    A trigger adds the row, so it appears exactly when the event commits, whatever the commit order.
    """

    __tablename__ = "audit_unsealed"

    tenant_id: Mapped[str] = mapped_column(primary_key=True)
    seq: Mapped[int] = mapped_column(primary_key=True)
    event_id: Mapped[str]


class AuditCheckpoint(Table):
    """Commits with each batch of links. Only the signature is trusted; the rest is for lookup."""

    __tablename__ = "audit_checkpoints"
    __table_args__ = (Index(None, "tenant_id", "latest_at", "position"),)

    tenant_id: Mapped[str] = mapped_column(primary_key=True)
    position: Mapped[int] = mapped_column(primary_key=True)
    hash: Mapped[str]
    latest_at: Mapped[datetime]
    signature: Mapped[str]
