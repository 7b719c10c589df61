"""What was spent between two days."""

from datetime import date
from typing import Any, Literal, TypeAlias

from sqlalchemy import ColumnElement, Row, Text, cast, func, select

from orchestrator.budgets import payers, totals
from orchestrator.db.database import Tx
from orchestrator.domain.model import Model

Grouping: TypeAlias = Literal["day", "model", "agent", "user"]


class Spend(Model):
    input_tokens: int
    output_tokens: int
    total_tokens: int
    unpriced_tokens: int
    cost_usd: float | None
    """Null if any token has no price."""
    known_cost_usd: float


class SpendOf(Spend):
    key: str
    """The day, `provider/model`, or the id. Empty for tokens that name no model."""


class UsageReport(Model):
    first_day: date
    last_day: date
    total: Spend
    items: list[SpendOf]
    """Days in order; all else with the dearest first."""
    has_more: bool


async def report(
    tx: Tx, tenant_id: str, payer: str, by: Grouping, first: date, last: date, limit: int
) -> UsageReport:
    """By agent or by user, `payer` must be the tenant."""
    rows = totals.spent(tenant_id, first, last).c
    sums = [func.coalesce(func.sum(rows[name]), 0).label(name) for name in totals.AMOUNTS]
    total = (await tx.execute(select(*sums).where(rows.payer == payer))).one()

    key: ColumnElement[str]
    if prefix := {"agent": payers.AGENT, "user": payers.USER}.get(by):
        key, among = func.substr(rows.payer, len(prefix) + 1), rows.payer.startswith(prefix)
    else:
        model = func.concat_ws("/", func.nullif(rows.provider, ""), func.nullif(rows.model, ""))
        key, among = cast(rows.day, Text) if by == "day" else model, rows.payer == payer
    query = select(key.label("key"), *sums).where(among).group_by("key")
    if by != "day":
        query = query.order_by(
            *(func.sum(n).desc() for n in (rows.known_cost_usd, rows.total_tokens))
        )
    found = (await tx.execute(query.order_by("key").limit(limit + 1))).all()
    return UsageReport(
        first_day=first,
        last_day=last,
        total=Spend(**_fields(total)),
        items=[SpendOf(**_fields(row)) for row in found[:limit]],
        has_more=len(found) > limit,
    )


def _fields(row: Row[*tuple[Any, ...]]) -> dict[str, Any]:
    return row._asdict() | {"cost_usd": None if row.unpriced_tokens else row.known_cost_usd}
