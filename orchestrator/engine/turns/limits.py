"""Enforces a run's limits on time, steps and spending, including its ancestors' limits."""

import asyncio
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from sqlalchemy import select

from orchestrator.domain.flows import ONLY_CALL
from orchestrator.domain.runs import Protocol, RunOutcome
from orchestrator.engine.runs import usage
from orchestrator.engine.runs.tables import FlowRun, Run
from orchestrator.engine.turns.finisher import failure
from orchestrator.governance.budgets import enforcement
from orchestrator.governance.budgets.tables import BudgetSpec
from orchestrator.infra.db.database import Database, Tx, is_outage
from orchestrator.registry.agents.tables import AgentVersion


def exceeded(limit: str) -> RunOutcome:
    message = f"The run reached {limit}. Raise it in the agent's `limits` if that is too low."
    return failure("budget_exceeded", message)


def out_of_time(run: Run) -> RunOutcome:
    return exceeded(f"timeoutSeconds ({run.limits.timeout_seconds:g})")


async def check(tx: Tx, run: Run, budgets: Sequence[BudgetSpec]) -> RunOutcome | None:
    if run.protocol is Protocol.CALL and run.turn.segment:
        return None  # its call has settled, so the caller gets the result whatever it cost
    if run.turn.worked_seconds + run.turn.calls_seconds >= run.limits.timeout_seconds:
        return out_of_time(run)
    if _only_waits_for_steps(run):
        return None
    if run.turn.segment >= run.limits.max_steps:
        verdict: RunOutcome | None = await _out_of_steps(tx, run)
    else:
        verdict = await check_spending(tx, run, budgets)
    return None if verdict and await _has_made_its_call(tx, run) else verdict


async def _out_of_steps(tx: Tx, run: Run) -> RunOutcome:
    limit = f"maxSteps ({run.limits.max_steps})"
    spec = await tx.scalar(
        select(AgentVersion.spec).filter_by(
            tenant_id=run.tenant_id, agent_id=run.agent_id, version=run.agent_version
        )
    )
    if run.parent_run_id or spec is None or run.limits.max_steps >= spec.limits.max_steps:
        return exceeded(limit)
    remedy = "Its caller set that, as `maxSteps` or a flow's `max_turns`. Raise it there."
    return failure("budget_exceeded", f"The run reached {limit}. {remedy}")


async def _has_made_its_call(tx: Tx, run: Run) -> bool:
    """Returns whether the run has made its only call.

    Failing it then would just lose the result.
    """
    progress = await tx.scalar(select(FlowRun.progress).filter_by(run_id=run.id))
    return run.protocol is Protocol.MANIFEST and ONLY_CALL in (progress or {})


def _only_waits_for_steps(run: Run) -> bool:
    """Returns whether the run only waits for steps, each of which checks the budgets itself."""
    asks_no_model = run.turn.awaits_children or (run.assignment and run.assignment.shows != "all")
    return run.protocol is Protocol.MANIFEST and run.turn.segment > 0 and bool(asks_no_model)


async def check_spending(
    tx: Tx, run: Run, budgets: Sequence[BudgetSpec], *, is_done: bool = False
) -> RunOutcome | None:
    """Returns a failure if a budget is exhausted or the cost is unknown.

    A final answer (`is_done`) is already paid for, so it fails only if its cost is unknown.
    """
    spending = await usage.spending(tx, run)
    cause = enforcement.missing_price_error(run.origin, spending, budgets)
    if not cause and not is_done:
        cause = await enforcement.exhausted_limit_error(tx, run.origin, spending, budgets)
    return failure("budget_exceeded", cause) if cause else None


class Stopwatch:
    """Times one attempt, excluding the time that the agent's calls wait for a person."""

    def __init__(self, run: Run):
        self._run_id = run.id
        self._started = time.monotonic() - run.waited_seconds()

    def worked(self, run: Run) -> float:
        return max(0, time.monotonic() - run.waited_seconds() - self._started)

    @asynccontextmanager
    async def limit(self, database: Database, seconds: float) -> AsyncIterator[None]:
        """Raises TimeoutError after that many seconds of working time."""

        async def expire(scope: asyncio.Timeout) -> None:
            try:
                await asyncio.sleep(seconds)
                while (left := seconds - await self._worked_so_far(database)) > 0:  # noqa: ASYNC110
                    await asyncio.sleep(max(left, 0.1))
            finally:
                if not done:
                    scope.reschedule(0)

        async with asyncio.timeout(None) as timeout:
            done, timer = False, asyncio.create_task(expire(timeout))
            try:
                yield
            finally:
                done = True
                timer.cancel()

    async def _worked_so_far(self, database: Database) -> float:
        try:
            async with database.reading() as tx:
                return self.worked(await tx.get_one(Run, self._run_id))
        except Exception as error:
            if is_outage(error):
                return 0
            raise
