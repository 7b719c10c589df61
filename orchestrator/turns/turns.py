"""Getting a run's next segment, from wherever its record says that it stands."""

import asyncio
import time
from dataclasses import dataclass, replace

from orchestrator import tracing
from orchestrator.agents.tables import AgentVersion
from orchestrator.calls import ledger
from orchestrator.db.database import Database, Tx
from orchestrator.db.notifications import Notifications
from orchestrator.domain.runs import Limits
from orchestrator.domain.segments import AgentFault, Driver, Segment, SegmentRequest
from orchestrator.domain.temporal import SegmentKey, Step, Wait
from orchestrator.runs import cancellation, records
from orchestrator.runs.cancellation import CancelWatch, RunCancelled
from orchestrator.runs.tables import Run
from orchestrator.surfaces.surfaces import Surfaces, questions_of
from orchestrator.surfaces.tables import SurfaceStatus
from orchestrator.turns import draft
from orchestrator.turns.commit import Commit, charge
from orchestrator.turns.draft import Draft, Superseded
from orchestrator.turns.ending import Ending
from orchestrator.turns.requests import Requests

# An agent that is away gets long enough to restart. One that answers badly will hardly improve.
RETRY_AFTER_SECONDS: dict[str, tuple[float, ...]] = {
    "agent_unreachable": (0.5, 1, 2, 4, 8),
    "agent_protocol_error": (0.25, 0.5),
}
_ENDED = Step(run_ended=True)


@dataclass(frozen=True)
class _Attempt:
    run: Run
    request: SegmentRequest
    limits: Limits
    calls_seconds: float
    """What the calls before it took. They are charged once it commits."""


class Turns:
    def __init__(
        self,
        database: Database,
        notifications: Notifications,
        requests: Requests,
        driver: Driver,
        surfaces: Surfaces,
        commit: Commit,
        ending: Ending,
    ):
        self._database = database
        self._notifications = notifications
        self._requests = requests
        self._driver = driver
        self._surfaces = surfaces
        self._commit = commit
        self._ending = ending

    async def next_segment(self, key: SegmentKey) -> Step:
        with cancellation.watch(self._database, self._notifications, key.run_id) as watch:
            async with self._database.transaction() as tx:
                attempt = await self._begin(tx, await records.lock(tx, key.run_id), key.segment)
            if isinstance(attempt, Step):
                return attempt
            try:
                return await self._drive(attempt, watch)
            except Superseded:
                return Step(wait=Wait(seconds=0))

    async def abandon(self, run_id: str, code: str, message: str) -> None:
        """For a run that no workflow will take further."""
        async with self._database.transaction() as tx:
            run = await records.lock(tx, run_id)
            if not run.finished_at:
                await self._ending.failed(tx, run, code, message)

    async def _begin(self, tx: Tx, run: Run, number: int) -> _Attempt | Step:
        if run.finished_at:
            return _ENDED
        if run.segment >= number:
            return Step(calls=run.declared_calls)
        if run.cancelled_by:
            await self._ending.cancelled(tx, run)
            return _ENDED

        questions = await questions_of(tx, run) if run.asked_questions else []
        waits = [wait for q in questions if (wait := await self._surfaces.keep_time(tx, run, q))]
        if any(question.status is SurfaceStatus.EXPIRED for question in questions):
            await self._ending.failed(tx, run, "expired", "Nobody answered the agent in time.")
            return _ENDED
        if waits or run.paused:
            return Step(wait=min(waits, key=lambda wait: wait.seconds or 0, default=Wait()))

        agent = await tx.get_one(AgentVersion, (run.tenant_id, run.agent_id, run.agent_version))
        calls_seconds = await ledger.worked_seconds(tx, run) if run.declared_calls else 0
        if limit := _limit_reached(run, agent.spec.limits, calls_seconds):
            return await self._exceeded(tx, run, limit)
        await draft.discard(tx, run)
        run.attempt += 1
        request = await self._requests.for_next_segment(tx, run, agent, questions)
        return _Attempt(run, request, agent.spec.limits, calls_seconds)

    async def _drive(self, attempt: _Attempt, watch: CancelWatch) -> Step:
        shown = Draft(self._database, attempt.run)
        started = time.monotonic()
        outcome = await shown.during(self._ask_agent(attempt, shown, watch))
        async with self._database.transaction() as tx:
            run = await draft.lock_attempt(tx, attempt.run.id, attempt.run.attempt)
            run.worked_seconds += time.monotonic() - started
            shown.write(tx, run)
            if isinstance(outcome, Segment | AgentFault):
                charge(run, outcome.usage)
            if run.cancelled_by:
                await self._ending.cancelled(tx, run)
                return _ENDED
            if isinstance(outcome, AgentFault):
                return await self._retry_or_fail(tx, run, outcome)
            if outcome is None:
                return await self._exceeded(tx, run, _time_limit(attempt.limits))
            run.worked_seconds += attempt.calls_seconds
            await self._commit.segment(tx, run, outcome)
            return Step(calls=run.declared_calls, run_ended=run.finished_at is not None)

    async def _ask_agent(
        self, attempt: _Attempt, shown: Draft, watch: CancelWatch
    ) -> Segment | AgentFault | None:
        """None if the run was cancelled or ran out of time."""
        run, request = attempt.run, attempt.request
        left = attempt.limits.timeout_seconds - run.worked_seconds - attempt.calls_seconds
        attributes = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.id": run.agent_id}
        with tracing.span(f"invoke_agent {run.agent_id}", run.traceparent, attributes) as trace:
            traced = replace(request, headers=request.headers | trace)
            try:
                async with asyncio.timeout(left):
                    return await watch.unless_cancelled(
                        self._driver.next_segment(traced, shown.show)
                    )
            except AgentFault as fault:
                return fault
            except (RunCancelled, TimeoutError):
                return None

    async def _retry_or_fail(self, tx: Tx, run: Run, fault: AgentFault) -> Step:
        delays = RETRY_AFTER_SECONDS.get(fault.code, ())
        if run.faults >= len(delays):
            await self._ending.failed(tx, run, fault.code, fault.message)
            return _ENDED
        await draft.discard(tx, run)
        run.faults += 1
        return Step(wait=Wait(seconds=delays[run.faults - 1]))

    async def _exceeded(self, tx: Tx, run: Run, limit: str) -> Step:
        message = f"The run reached {limit}. Raise it in the agent's `limits` if that is too low."
        await self._ending.failed(tx, run, "budget_exceeded", message)
        return _ENDED


def _limit_reached(run: Run, limits: Limits, calls_seconds: float) -> str | None:
    if run.segment >= limits.max_steps:
        return f"maxSteps ({limits.max_steps})"
    if run.worked_seconds + calls_seconds >= limits.timeout_seconds:
        return _time_limit(limits)
    if limits.max_tokens and run.total_tokens >= limits.max_tokens:
        return f"maxTokens ({limits.max_tokens})"
    return None


def _time_limit(limits: Limits) -> str:
    return f"timeoutSeconds ({limits.timeout_seconds:g})"
