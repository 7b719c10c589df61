from datetime import datetime

from sqlalchemy.orm import Mapped, mapped_column

from orchestrator.domain.model import Model
from orchestrator.infra.db.tables import Table


class Figures(Model):
    runs: int
    """Delegations too, but not single calls through `/mcp`."""
    failed_runs: int
    calls: int
    denied_calls: int
    rejected_calls: int
    approved_calls: int
    approval_seconds: float
    """The sum over the approved calls, from being declared until the deciding vote."""
    tokens: float
    """Each is counted once, for the agent that reported it."""
    unpriced_tokens: float
    known_cost_usd: float


class AgentHour(Table):
    """One agent's totals for one hour, with a column for each field of `Figures`."""

    __tablename__ = "overview_hours"

    tenant_id: Mapped[str] = mapped_column(primary_key=True)
    hour: Mapped[datetime] = mapped_column(primary_key=True)
    agent_id: Mapped[str] = mapped_column(primary_key=True)
    runs: Mapped[int]
    failed_runs: Mapped[int]
    calls: Mapped[int]
    denied_calls: Mapped[int]
    rejected_calls: Mapped[int]
    approved_calls: Mapped[int]
    approval_seconds: Mapped[float]
    tokens: Mapped[float]
    """A float, so that no count that an agent reports can overflow it and stop the counting."""
    unpriced_tokens: Mapped[float]
    known_cost_usd: Mapped[float]


class OverviewPosition(Table):
    """The position up to which a tenant's audit chain has been counted."""

    __tablename__ = "overview_positions"

    tenant_id: Mapped[str] = mapped_column(primary_key=True)
    position: Mapped[int]
