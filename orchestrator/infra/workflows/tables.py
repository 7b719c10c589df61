from datetime import datetime

from sqlalchemy.orm import Mapped, mapped_column

from orchestrator.infra.db.tables import Table


class Generation(Table):
    """How often a subject's workflow was replaced. A subject with no row is at generation 0."""

    __tablename__ = "workflow_generations"

    subject_id: Mapped[str] = mapped_column(primary_key=True)
    """The id of a run, a release, an evaluation or a webhook's delivery."""
    number: Mapped[int]
    window_began_at: Mapped[datetime]
    in_window: Mapped[int]
    """The replacements since `window_began_at`."""


class Lease(Table):
    """A slow step that some worker is still running."""

    __tablename__ = "leases"

    key: Mapped[str] = mapped_column(primary_key=True)
    renewed_at: Mapped[datetime]
