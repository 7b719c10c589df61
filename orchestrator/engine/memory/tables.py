"""The tables of memory entries and session summaries."""

from datetime import datetime

from sqlalchemy import ARRAY, REAL, Computed, Identity, Index, UniqueConstraint
from sqlalchemy.dialects.postgresql import TSVECTOR
from sqlalchemy.orm import Mapped, mapped_column

from orchestrator.infra.db.tables import JsonText, Table, belongs_to


class Entry(Table):
    """A memory entry.

    With an `entity` it is a fact about a graph node; with a `target`, an edge.
    """

    __tablename__ = "memory_entries"
    __table_args__ = (
        UniqueConstraint("tenant_id", "space", "digest"),
        Index(None, "tenant_id", "seq"),
        Index(None, "tenant_id", "owner_id", "seq"),
        Index(None, "tenant_id", "user_id"),
        Index(None, "tenant_id", "space", "entity", postgresql_where="entity is not null"),
        Index(None, "tenant_id", "space", "target", postgresql_where="target is not null"),
        Index(None, "words", postgresql_using="gin"),
    )

    id: Mapped[str] = mapped_column(primary_key=True)
    seq: Mapped[int] = mapped_column(Identity())
    tenant_id: Mapped[str]
    space: Mapped[str]
    """The scope, and the user, agent or group that shares the entry."""
    owner_id: Mapped[str]
    user_id: Mapped[str]
    """The user whose content this is, as on a run. Erasing the user erases it in any scope."""
    run_id: Mapped[str | None]
    """The run that wrote the entry. The entry may outlive it."""
    content: Mapped[str]
    entity: Mapped[str | None]
    relation: Mapped[str | None]
    target: Mapped[str | None]
    digest: Mapped[str]
    words: Mapped[str] = mapped_column(
        TSVECTOR,
        Computed("to_tsvector('english'::regconfig, content)", persisted=True),
        deferred=True,
    )
    embedding: Mapped[list[float] | None] = mapped_column(ARRAY(REAL), deferred=True)
    """A plain array that queries cast to a vector, so the table does not need pgvector."""
    embedded_by: Mapped[str | None]
    created_at: Mapped[datetime]


class Summary(Table):
    """The summary of what has left a session's window. Erasing any of its runs must erase it."""

    __tablename__ = "memory_summaries"

    tenant_id: Mapped[str] = mapped_column(primary_key=True)
    session_id: Mapped[str] = mapped_column(primary_key=True)
    run_id: Mapped[str] = mapped_column(belongs_to("runs.id"), index=True)
    """The run that last rewrote it."""
    before_run: Mapped[int]
    before_segment: Mapped[int]
    content: Mapped[str] = mapped_column(JsonText)
