"""Charges token usage to a run, its ancestors and their budgets."""

from collections.abc import Sequence

from orchestrator.domain.segments import Usage
from orchestrator.domain.usage import by_model
from orchestrator.engine.runs import queries
from orchestrator.engine.runs.tables import Run
from orchestrator.governance.budgets import totals
from orchestrator.governance.budgets.enforcement import Spending
from orchestrator.infra.db.database import Tx


async def charge(tx: Tx, run: Run, usage: Sequence[Usage]) -> None:
    """The usage must be priced, and the run locked."""
    if not usage:
        return
    for each in [*await queries.ancestors(tx, run), run]:
        each.input_tokens += sum(used.input_tokens for used in usage)
        each.output_tokens += sum(used.output_tokens for used in usage)
        each.total_tokens += sum(used.total_tokens for used in usage)
        each.usage_by_model = by_model([*each.usage_by_model, *usage])
    totals.charge(tx, run.origin, usage)


async def spending(tx: Tx, run: Run) -> list[Spending]:
    """Returns what each ancestor has spent, from the root down, and then what the run has."""
    return [
        Spending(
            each.agent_id,
            each.limits,
            each.total_tokens + sum(used.total_tokens for used in each.usage_before),
            [*each.usage_before, *each.usage_by_model],
        )
        for each in [*await queries.ancestors(tx, run), run]
    ]
