from datetime import datetime

from sqlalchemy import Index
from sqlalchemy.orm import Mapped, mapped_column

from orchestrator.domain.json import JsonObject
from orchestrator.domain.model import Model
from orchestrator.infra.db.tables import Table, Typed


class Position(Model):
    """A place among the events of a session's runs."""

    run_number: int
    after: int = 0
    open: list[JsonObject] = []
    """The events that began the sub-agents and messages that are unfinished there."""
    told_end: bool = False
    """The next event ends the run, and the client has had it."""


class Thread(Table):
    """Clients choose thread ids, so each account has its own, and none can meet another's."""

    __tablename__ = "agui_threads"
    __table_args__ = (Index(None, "tenant_id", "session_id"),)

    key: Mapped[str] = mapped_column(primary_key=True)
    """A digest of the tenant, the account, the agent and the `threadId`."""
    tenant_id: Mapped[str]
    session_id: Mapped[str]
    position: Mapped[Position] = mapped_column(Typed(Position))
    """Where the last complete response ended."""
    is_streaming: Mapped[bool] = mapped_column(default=False)
    """A response has begun since, so the client may hold more than `position` says."""
    created_at: Mapped[datetime] = mapped_column(index=True)


class Exchange(Table):
    """A request that has had its effect. A repeat is answered from the same place."""

    __tablename__ = "agui_exchanges"

    thread_key: Mapped[str] = mapped_column(primary_key=True)
    key: Mapped[str] = mapped_column(primary_key=True)
    """A digest of the `runId`."""
    answers_digest: Mapped[str]
    since: Mapped[Position] = mapped_column(Typed(Position))
    created_at: Mapped[datetime] = mapped_column(index=True)
