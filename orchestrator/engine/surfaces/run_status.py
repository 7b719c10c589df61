"""Derives a live run's status (running, paused or awaiting input) from its surfaces."""

from orchestrator.domain.runs import RunStatus
from orchestrator.engine.calls import ledger
from orchestrator.engine.runs import queries, transitions
from orchestrator.engine.runs.tables import Run
from orchestrator.infra.db.database import Tx


async def refresh(tx: Tx, run: Run) -> None:
    """Call this before committing any change to the run's surfaces or calls."""
    # Wait until every call is decided, so that whoever is notified sees all the surfaces at once.
    asking = run.pending_surfaces > 0 and not await ledger.any_undecided(tx, run)
    if asking != run.asking:
        transitions.set_asking(run, asking)
        await refresh_tree(tx, run)


async def refresh_tree(tx: Tx, member: Run) -> None:
    is_alone = not (member.parent_run_id or member.live_children or member.finished_at)
    tree = [member] if is_alone else await queries.live_tree(tx, member)
    awaiting: set[str | None] = set()
    for run in reversed(tree):  # children before their parents
        if run.asking or run.id in awaiting:
            awaiting |= {run.id, run.parent_run_id}
        if run.status is RunStatus.QUEUED:
            continue
        if run.paused and not run.cancelled_by:
            queries.set_status(tx, run, RunStatus.PAUSED)
        elif run.id in awaiting:
            queries.set_status(tx, run, RunStatus.AWAITING_INPUT)
        else:
            queries.set_status(tx, run, RunStatus.RUNNING)
