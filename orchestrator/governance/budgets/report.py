"""Builds the usage report for a range of days."""

from datetime import date
from typing import Any, Literal, TypeAlias

from sqlalchemy import ColumnElement, Row, Text, cast, func, select

from orchestrator.domain.model import Model
from orchestrator.governance.budgets import payers, totals
from orchestrator.identity.user_names import resolve_owners
from orchestrator.infra.db.database import Tx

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
    account_id: str | None = None
    """By user: their own account, or the service that acts for them."""


class UsageReport(Model):
    first_day: date
    last_day: date
    total: Spend
    items: list[SpendOf]
    """Days in order; all else with the dearest first."""
    has_more: bool


async def report(
    tx: Tx, tenant_id: str, paying: list[str], by: Grouping, first: date, last: date, limit: int
) -> UsageReport:
    """When grouping by agent or by user, `paying` must contain only the tenant."""
    rows = totals.spending_rows(tenant_id, first, last).c
    sums = [func.coalesce(func.sum(rows[name]), 0).label(name) for name in totals.AMOUNTS]
    total = (await tx.execute(select(*sums).where(rows.payer.in_(paying)))).one()

    key: ColumnElement[str]
    if prefix := {"agent": payers.AGENT, "user": payers.USER}.get(by):
        key, among = func.substr(rows.payer, len(prefix) + 1), rows.payer.startswith(prefix)
    else:
        model = func.concat_ws("/", func.nullif(rows.provider, ""), func.nullif(rows.model, ""))
        key, among = cast(rows.day, Text) if by == "day" else model, rows.payer.in_(paying)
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
        items=[_item(row, by) for row in found[:limit]],
        has_more=len(found) > limit,
    )


async def payers_of_user(
    tx: Tx, tenant_id: str, user_id: str, first: date, last: date
) -> list[str]:
    """Finds the payer keys for a user id that was given without its account."""
    rows = totals.spending_rows(tenant_id, first, last).c
    alike = select(rows.payer).where(
        rows.payer.startswith(payers.USER), rows.payer.endswith(user_id, autoescape=True)
    )
    found = map(payers.split_user, await tx.scalars(alike.distinct()))
    accounts = {account_id for account_id, name in found if name == user_id}
    meant = await resolve_owners(tx, tenant_id, user_id, accounts, parameter="accountId")
    return [payers.of_user(account_id, user_id) for account_id in meant]


def _item(row: Row[*tuple[Any, ...]], by: Grouping) -> SpendOf:
    fields = _fields(row)
    if by == "user":
        fields["account_id"], fields["key"] = payers.split_user(payers.USER + row.key)
    return SpendOf(**fields)


def _fields(row: Row[*tuple[Any, ...]]) -> dict[str, Any]:
    return row._asdict() | {"cost_usd": None if row.unpriced_tokens else row.known_cost_usd}
