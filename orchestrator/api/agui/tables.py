"""The tables that map AG-UI threads to sessions and make requests safe to repeat."""

from datetime import datetime

from sqlalchemy import Index
from sqlalchemy.orm import Mapped, mapped_column

from orchestrator.domain.json import JsonObject
from orchestrator.domain.model import Model
from orchestrator.infra.db.tables import Table, Typed


class Position(Model):
    """A position in the events of a session's runs."""

    run_number: int
    after: int = 0
    open: list[JsonObject] = []
    """The start events of the sub-agents and messages that are unfinished at this position."""
    told_end: bool = False
    """Whether the next event ends the run and the client has already received it."""


class Thread(Table):
    """Maps an AG-UI thread to a session. Clients choose thread ids, so they are per account."""

    __tablename__ = "agui_threads"
    __table_args__ = (Index(None, "tenant_id", "session_id"),)

    key: Mapped[str] = mapped_column(primary_key=True)
    """A digest of the tenant, the account, the agent and the `threadId`."""
    tenant_id: Mapped[str]
    session_id: Mapped[str]
    position: Mapped[Position] = mapped_column(Typed(Position))
    """The position at which the last complete response ended."""
    is_streaming: Mapped[bool] = mapped_column(default=False)
    """Whether another response has started since, so the client may be ahead of `position`."""
    created_at: Mapped[datetime] = mapped_column(index=True)


class Exchange(Table):
    """A request that has taken effect. A repeat of it is streamed from the same position."""

    __tablename__ = "agui_exchanges"

    thread_key: Mapped[str] = mapped_column(primary_key=True)
    key: Mapped[str] = mapped_column(primary_key=True)
    """A digest of the `runId`."""
    answers_digest: Mapped[str]
    since: Mapped[Position] = mapped_column(Typed(Position))
    created_at: Mapped[datetime] = mapped_column(index=True)
