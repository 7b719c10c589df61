from datetime import datetime

from sqlalchemy.orm import Mapped, mapped_column

from orchestrator.infra.db.tables import Table


class Charge(Table):
    """One call or request that a rate limit let through."""

    __tablename__ = "rate_charges"

    meter: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    number: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    at: Mapped[datetime]
    expires_at: Mapped[datetime] = mapped_column(index=True)


class Circuit(Table):
    """A server whose latest calls failed to reach it. A healthy server has no row."""

    __tablename__ = "circuits"

    tenant_id: Mapped[str] = mapped_column(primary_key=True)
    server: Mapped[str] = mapped_column(primary_key=True)
    failures: Mapped[int]
    tried_at: Mapped[datetime]
