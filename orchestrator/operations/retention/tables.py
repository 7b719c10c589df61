from datetime import datetime

from sqlalchemy.orm import Mapped, mapped_column

from orchestrator.infra.db.tables import Table


class Continuity(Table):
    """Its one row says that the database has seen all that happened. A backup leaves it out."""

    __tablename__ = "continuity"

    since: Mapped[datetime] = mapped_column(primary_key=True)
