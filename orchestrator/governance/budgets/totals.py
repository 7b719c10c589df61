"""Records charges and rolls them up into daily totals by payer and model."""

from collections.abc import Sequence
from datetime import date

from sqlalchemy import BindParameter, FromClause, Subquery, delete, func, select, union_all, update
from sqlalchemy.dialects.postgresql import insert

from orchestrator.domain.clock import now
from orchestrator.domain.principals import Origin
from orchestrator.domain.segments import Usage
from orchestrator.domain.usage import unpriced_tokens
from orchestrator.governance.budgets import payers
from orchestrator.governance.budgets.tables import Charge, DailyTotal
from orchestrator.infra.db.database import Database, Tx
from orchestrator.infra.db.tables import new_id

KEYS = ("tenant_id", "payer", "day", "provider", "model")
AMOUNTS = ("input_tokens", "output_tokens", "total_tokens", "unpriced_tokens", "known_cost_usd")
_ROLL_UP_BATCH = 20_000
# A longer provider or model name might not fit in the index.
_LABEL_LENGTH = 128


def charge(tx: Tx, origin: Origin, usage: Sequence[Usage]) -> None:
    """Charges priced usage to each of the origin's payers."""
    tx.add_all(
        Charge(
            id=new_id(),
            tenant_id=origin.tenant_id,
            payers=payers.of(origin),
            day=now().date(),
            provider=(used.provider or "")[:_LABEL_LENGTH],
            model=(used.model or "")[:_LABEL_LENGTH],
            input_tokens=used.input_tokens,
            output_tokens=used.output_tokens,
            total_tokens=used.total_tokens,
            unpriced_tokens=unpriced_tokens(used),
            known_cost_usd=used.cost_usd or 0,
        )
        for used in usage
    )


def spending_rows(
    tenant_id: str | BindParameter[str],
    first: date | BindParameter[date],
    last: date | BindParameter[date],
) -> Subquery:
    """Selects totals and pending charges in one query, so that each token counts exactly once."""
    sources = (DailyTotal.__table__, _for_each_payer(Charge.__table__))
    return union_all(
        *(
            select(*(rows.c[name] for name in KEYS + AMOUNTS)).where(
                rows.c.tenant_id == tenant_id, rows.c.day.between(first, last)
            )
            for rows in sources
        )
    ).subquery()


async def roll_up(database: Database) -> None:
    """Moves a batch of charges into the daily totals."""
    batch = select(Charge.id).limit(_ROLL_UP_BATCH).with_for_update(skip_locked=True)
    taken = delete(Charge).where(Charge.id.in_(batch)).returning(*Charge.__table__.c).cte()
    rows = _for_each_payer(taken)
    keys = [rows.c[name] for name in KEYS]
    # Rows are locked in a fixed order, so that two workers cannot deadlock.
    sums = select(*keys, *(func.sum(rows.c[n]) for n in AMOUNTS)).group_by(*keys).order_by(*keys)
    adding = insert(DailyTotal).from_select(KEYS + AMOUNTS, sums).add_cte(taken)
    added = {name: DailyTotal.__table__.c[name] + adding.excluded[name] for name in AMOUNTS}
    async with database.transaction() as tx:
        await tx.execute(adding.on_conflict_do_update(index_elements=KEYS, set_=added))


async def reassign(
    tx: Tx, tenant_id: str, last: date, old: str, new: str, *, is_prefix: bool = False
) -> None:
    """Reassigns a payer's spending up to the day `last` to a payer that has spent nothing."""

    def moved(payer: str) -> str:
        is_theirs = payer.startswith(old) if is_prefix else payer == old
        return new + payer.removeprefix(old) if is_theirs else payer

    # Locking the charges first waits for any roll-up in progress, so its totals move too.
    charges = select(Charge).where(Charge.tenant_id == tenant_id, Charge.day <= last)
    for each in await tx.scalars(charges.with_for_update()):
        each.payers = list(map(moved, each.payers))
    payer = DailyTotal.payer
    theirs = update(DailyTotal).where(
        DailyTotal.tenant_id == tenant_id,
        DailyTotal.day <= last,
        payer.startswith(old, autoescape=True) if is_prefix else payer == old,
    )
    await tx.execute(theirs.values(payer=func.concat(new, func.substr(payer, len(old) + 1))))


def _for_each_payer(charges: FromClause) -> Subquery:
    return select(charges, func.unnest(charges.c.payers).label("payer")).subquery()
