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
