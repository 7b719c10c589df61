from datetime import datetime

from sqlalchemy import Identity, Index
from sqlalchemy.orm import Mapped, mapped_column

from orchestrator.infra.db.tables import Table, belongs_to


class StandingApproval(Table):
    """An approval that was extended to the same tool's later calls in a session."""

    __tablename__ = "standing_approvals"
    __table_args__ = (Index(None, "conversation"), Index(None, "tenant_id", "seq"))

    id: Mapped[str] = mapped_column(belongs_to("surfaces.id"), primary_key=True)
    """The id of the surface on which the approval was given."""
    seq: Mapped[int] = mapped_column(Identity())
    tenant_id: Mapped[str]
    conversation: Mapped[int]
    session_id: Mapped[str]
    tool_name: Mapped[str]
    terms: Mapped[str]
    granted_by: Mapped[list[str]]
    created_at: Mapped[datetime]
    expires_at: Mapped[datetime | None]


class McpSession(Table):
    __tablename__ = "mcp_sessions"
    __table_args__ = (
        Index(None, "run_id"),
        Index(None, "check_at", postgresql_where="check_at is not null"),
    )

    id: Mapped[str] = mapped_column(primary_key=True)
    key: Mapped[str | None] = mapped_column(unique=True)
    """A digest of the conversation and the server. Null once erased, until it has been ended."""
    tenant_id: Mapped[str]
    server_name: Mapped[str]
    run_id: Mapped[str] = mapped_column(belongs_to("runs.id"))
    """The last run that used it, whose credentials keep it alive and end it."""
    secrets: Mapped[bytes | None]
    """The sealed session and its server's URL. Null once it is lost or ended."""
    used_at: Mapped[datetime]
    check_at: Mapped[datetime | None]
    """When to next keep it alive or end it."""
    lost_at: Mapped[datetime | None]
    """When a call last found the session lost. Calls made before then relied on its state."""
