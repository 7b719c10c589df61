"""Lists the calls that a run and its children sent, so that nobody repeats them unknowingly."""

from sqlalchemy import ColumnElement, select

from orchestrator.domain.calls import CallError
from orchestrator.engine.calls.tables import Call
from orchestrator.engine.runs import queries
from orchestrator.engine.runs.tables import Run
from orchestrator.infra.db.database import Tx
from orchestrator.registry.tools.tables import APPROVE_RELEASE, APPROVE_STEP

_MOST_LISTED = 50


async def describe_calls(tx: Tx, run: Run) -> str:
    """Returns text such as `refund (succeeded), notify (tool_error)`, writes first, or ""."""
    return await _listed(tx, run)


async def describe_writes(tx: Tx, run: Run) -> str:
    return await _listed(tx, run, ~Call.read_only)


async def _listed(tx: Tx, run: Run, *conditions: ColumnElement[bool]) -> str:
    query = (
        select(Call.tool_name, Call.error)
        .join(Run, Run.id == Call.run_id)
        .where(queries.in_subtree(run), Call.attempt > 0, Call.child_run_id.is_(None), *conditions)
        .where(Call.tool_name.not_in([APPROVE_STEP, APPROVE_RELEASE]))
        .where(Call.error.is_distinct_from(CallError.TOOL_UNAVAILABLE))
        .order_by(Call.read_only, Call.created_at)
    )
    sent = [f"{name} ({error or 'succeeded'})" for name, error in await tx.execute(query)]
    more = f" and {len(sent) - _MOST_LISTED} more" if len(sent) > _MOST_LISTED else ""
    return ", ".join(sent[:_MOST_LISTED]) + more
