"""Builds the overview. It reads only one row for each agent and hour of the period."""

from datetime import datetime, timedelta

from sqlalchemy import func, select

from orchestrator.domain.clock import now
from orchestrator.domain.model import Model
from orchestrator.infra.db.database import Tx
from orchestrator.operations.overview.counting import hour_of
from orchestrator.operations.overview.tables import AgentHour, Figures

MAX_HOURS = 92 * 24
MAX_AGENTS = 50


class HourFigures(Figures):
    hour: datetime


class AgentFigures(Figures):
    agent_id: str


class Overview(Model):
    since: datetime
    total: Figures
    hours: list[HourFigures]
    """Oldest first. Hours in which nothing happened are left out."""
    agents: list[AgentFigures]
    """The busiest first."""


async def overview_of(tx: Tx, tenant_id: str, hours: int) -> Overview:
    since = hour_of(now()) - timedelta(hours=hours - 1)
    sums = {name: func.sum(getattr(AgentHour, name)).label(name) for name in Figures.model_fields}
    period = select(*sums.values()).where(AgentHour.tenant_id == tenant_id, AgentHour.hour >= since)
    hourly = period.add_columns(AgentHour.hour).group_by(AgentHour.hour).order_by(AgentHour.hour)
    busiest = (
        period.add_columns(AgentHour.agent_id)
        .group_by(AgentHour.agent_id)
        .order_by(func.sum(AgentHour.runs + AgentHour.calls).desc(), AgentHour.agent_id)
        .limit(MAX_AGENTS)
    )
    each_hour = [HourFigures.model_validate(row._asdict()) for row in await tx.execute(hourly)]
    total = {name: sum(getattr(hour, name) for hour in each_hour) for name in sums}
    return Overview(
        since=since,
        total=Figures.model_validate(total),
        hours=each_hour,
        agents=[AgentFigures.model_validate(row._asdict()) for row in await tx.execute(busiest)],
    )
