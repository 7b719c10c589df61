from datetime import datetime

from sqlalchemy import func, select
from sqlalchemy.orm import Mapped, mapped_column

from orchestrator.infra.db.tables import Table


class Continuity(Table):
    """Backups leave out this table's one row, so its absence shows that the data was restored."""

    __tablename__ = "continuity"

    since: Mapped[datetime] = mapped_column(primary_key=True)


LAST_RESTORE = select(func.max(Continuity.since)).scalar_subquery()
"""Work that began earlier came from a backup. It may have gone on since, so it is not resumed."""
