"""The outbox table."""

from datetime import datetime

from sqlalchemy.orm import Mapped, mapped_column

from orchestrator.infra.db.tables import Table


class OutboxRow(Table):
    __tablename__ = "outbox"

    id: Mapped[str] = mapped_column(primary_key=True)
    topic: Mapped[str]
    ids: Mapped[list[str]]
    due_at: Mapped[datetime] = mapped_column(index=True)
