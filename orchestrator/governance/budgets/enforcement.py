"""Checks a run's spending against its own limits, its ancestors' limits and the budgets."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import bindparam, func, select

from orchestrator.domain.clock import now
from orchestrator.domain.principals import Origin
from orchestrator.domain.runs import Limits
from orchestrator.domain.segments import Usage
from orchestrator.domain.usage import known_cost
from orchestrator.governance.budgets import payers, totals
from orchestrator.governance.budgets.resources import first_day, payer_of
from orchestrator.governance.budgets.tables import BudgetSpec
from orchestrator.infra.db.database import Tx
from orchestrator.infra.db.prepared import Query

_ROWS = totals.spending_rows(bindparam("tenant"), bindparam("first"), bindparam("last")).c
_SPENT = Query(
    select(func.sum(_ROWS.total_tokens), func.sum(_ROWS.known_cost_usd)).where(
        _ROWS.payer == bindparam("payer")
    )
)


@dataclass(frozen=True)
class Spending:
    """The usage of one run and its descendants, with that run's limits."""

    agent_id: str
    limits: Limits
    total_tokens: int
    usage_by_model: Sequence[Usage]


def missing_price_error(
    origin: Origin, spending: Sequence[Spending], budgets: Sequence[BudgetSpec]
) -> str | None:
    """Returns an error message if a dollar limit applies and a model that was used has no price.

    This stops only the run's own tree, not everyone who shares the budget.
    """
    limited = [
        (each, f"maxCostUsd of {each.agent_id}") for each in spending if each.limits.max_cost_usd
    ]
    limited += [
        (spending[-1], f"the budget {b.name!r}")
        for b in _applicable_budgets(budgets, origin)
        if b.max_cost_usd
    ]
    for each, limit in limited:
        for used in each.usage_by_model:
            if used.cost_usd is None:
                what = repr(used.model) if used.model else "tokens that name no model (`*`)"
                remedy = "An administrator can add it under `prices`."
                return f"No price is known for {what}, so {limit} cannot be kept. {remedy}"
    return None


async def exhausted_limit_error(
    tx: Tx, origin: Origin, spending: Sequence[Spending], budgets: Sequence[BudgetSpec]
) -> str | None:
    """Returns an error message if a limit or a budget is used up."""
    for each in spending:
        if limit := _reached_limit(each.limits, each.total_tokens, known_cost(each.usage_by_model)):
            remedy = "Raise it in the agent's `limits` if that is too low."
            return f"The run reached {limit} of {each.agent_id}. {remedy}"
    today = now().date()
    for budget in _applicable_budgets(budgets, origin):
        ((tokens, cost),) = await tx.rows(
            _SPENT,
            tenant=origin.tenant_id,
            first=first_day(budget, today),
            last=today,
            payer=payer_of(budget, origin),
        )
        if limit := _reached_limit(budget, tokens or 0, cost or 0):
            remedy = f"Wait for the next {budget.period} (UTC), or ask an administrator for more."
            return f"The budget {budget.name!r} has reached {limit}. {remedy}"
    return None


def _applicable_budgets(budgets: Sequence[BudgetSpec], origin: Origin) -> list[BudgetSpec]:
    paying = payers.of(origin)
    return [budget for budget in budgets if payer_of(budget, origin) in paying]


def _reached_limit(limits: Limits | BudgetSpec, tokens: int, cost: float) -> str | None:
    if limits.max_tokens and tokens >= limits.max_tokens:
        return f"maxTokens ({limits.max_tokens})"
    if limits.max_cost_usd and cost >= limits.max_cost_usd:
        return f"maxCostUsd ({limits.max_cost_usd:.12g})"
    return None
