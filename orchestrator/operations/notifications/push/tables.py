from datetime import datetime

from sqlalchemy import Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from orchestrator.infra.db.tables import Table, belongs_to


class PushConfig(Table):
    """Where to send a task's changes. It belongs to the owner of the run."""

    __tablename__ = "push_configs"
    __table_args__ = (
        UniqueConstraint("run_id", "id"),
        Index(None, "run_id", postgresql_where="ended_at is null"),
        Index(None, "ended_at", postgresql_where="ended_at is not null"),
    )

    key: Mapped[str] = mapped_column(primary_key=True)
    """Names the row in deliveries. Unlike `id`, it is not reused after a deletion."""
    run_id: Mapped[str] = mapped_column(belongs_to("runs.id"))
    id: Mapped[str]
    version: Mapped[str]
    """The version of A2A in which it was set, and in which its receiver is told."""
    secrets: Mapped[bytes | None]
    """A sealed `Receiver`."""
    seen: Mapped[str | None]
    """The run's `states.MARKER` when the planner last looked."""
    told: Mapped[str | None]
    """The task's state, from `states.state_of`, that the latest delivery reports."""
    delivery_id: Mapped[str | None]
    ended_at: Mapped[datetime | None]
    """When the delivery about the run's end was made ready."""
