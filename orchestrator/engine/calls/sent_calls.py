"""Lists the calls that a run and its children sent, so that nobody repeats them unknowingly."""

from collections.abc import Sequence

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


async def latest(tx: Tx, run_ids: Sequence[str], *conditions: ColumnElement[bool]) -> Call | None:
    """Returns the last call that any of the runs declared."""
    query = select(Call).where(Call.run_id.in_(run_ids), *conditions)
    return await tx.scalar(query.order_by(Call.created_at.desc()).limit(1))


async def has_result(tx: Tx, step: Run) -> bool:
    """Whether a step's only call has succeeded, in its run or in one that it retries."""
    call = await latest(tx, [*step.retried, step.id])
    return call is not None and call.error is None


async def last_delegated(tx: Tx, run_ids: Sequence[str]) -> Run | None:
    """Returns the child run of the last delegation that any of the runs made."""
    call = await latest(tx, run_ids, Call.child_run_id.is_not(None))
    return await tx.get_one(Run, call.child_run_id) if call else None


async def _listed(tx: Tx, run: Run, *conditions: ColumnElement[bool]) -> str:
    query = (
        select(Call.tool_name, Call.error)
        .join(Run, Run.id == Call.run_id)
        .where(await queries.in_subtrees_with_retried(tx, run), *conditions)
        .where(Call.attempt > 0, Call.child_run_id.is_(None))
        .where(Call.tool_name.not_in([APPROVE_STEP, APPROVE_RELEASE]))
        .where(Call.error.is_distinct_from(CallError.TOOL_UNAVAILABLE))
        .order_by(Call.read_only, Call.created_at)
    )
    sent = [f"{name} ({error or 'succeeded'})" for name, error in await tx.execute(query)]
    more = f" and {len(sent) - _MOST_LISTED} more" if len(sent) > _MOST_LISTED else ""
    return ", ".join(sent[:_MOST_LISTED]) + more
