"""Gets a run's next segment from its driver and commits it, resuming from the stored state."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

from orchestrator.domain.runs import Protocol
from orchestrator.domain.segments import AgentFault, Driver, EmitEvent, Segment, SegmentRequest
from orchestrator.domain.temporal import ActivityResult, SegmentKey, Wait
from orchestrator.engine.runs import cancellation, queries, transitions
from orchestrator.engine.runs.cancellation import CancelWatch, RunCancelled
from orchestrator.engine.runs.stream_writer import StreamWriter
from orchestrator.engine.runs.tables import Run
from orchestrator.engine.runs.usage import charge
from orchestrator.engine.surfaces.surfaces import Surfaces
from orchestrator.engine.surfaces.tables import SurfaceStatus
from orchestrator.engine.turns import draft, limits, open_questions, retries
from orchestrator.engine.turns.draft import Draft, Superseded
from orchestrator.engine.turns.finisher import CANCELLED, ENDED, RunFinisher, failure
from orchestrator.engine.turns.limits import Stopwatch
from orchestrator.engine.turns.requests import RequestBuilder
from orchestrator.engine.turns.screening import (
    ApprovedFiles,
    TurnScreening,
    UnscreenedInput,
    stream_filter_for,
)
from orchestrator.governance.budgets import prices
from orchestrator.governance.guardrails import screener
from orchestrator.governance.policy.snapshot import PolicyCache, PolicySnapshot
from orchestrator.infra import tracing
from orchestrator.infra.clients.address_guard import public_only
from orchestrator.infra.db.database import Database, Tx
from orchestrator.infra.db.notifications import Notifications
from orchestrator.infra.workflows import leases
from orchestrator.registry.agents import address_review


@dataclass(frozen=True)
class _Attempt:
    run: Run
    snapshot: PolicySnapshot
    request: SegmentRequest
    stopwatch: Stopwatch
    unreviewed_addresses: list[str]


class TurnRunner:
    def __init__(
        self,
        database: Database,
        notifications: Notifications,
        policy_cache: PolicyCache,
        requests: RequestBuilder,
        drivers: Mapping[Protocol, Driver],
        surfaces: Surfaces,
        screening: TurnScreening,
        finisher: RunFinisher,
    ):
        self._database = database
        self._notifications = notifications
        self._policy_cache = policy_cache
        self._requests = requests
        self._drivers = drivers
        self._surfaces = surfaces
        self._screening = screening
        self._finisher = finisher
        self._stream_writer = StreamWriter(database, notifications)

    async def next_segment(self, key: SegmentKey) -> ActivityResult:
        with cancellation.watch(self._database, self._notifications, key.run_id) as watch:
            attempt = await self._database.step(partial(self._begin, key), queue=key.run_id)
            if isinstance(attempt, ActivityResult):
                return attempt
            if isinstance(attempt, UnscreenedInput):
                return await self._screening.screen_input(attempt)
            if isinstance(attempt, ApprovedFiles):
                return await self._screening.commit_approved(attempt)
            try:
                return await self._drive(attempt, watch)
            except Superseded:
                return ActivityResult(wait=Wait(seconds=0))

    async def abandon(self, run_id: str, code: str, message: str) -> None:
        async with self._database.transaction() as tx:
            run = await queries.lock(tx, run_id)
            if not run.finished_at:
                await self._finisher.abandon(tx, run, failure(code, message))

    async def _begin(
        self, key: SegmentKey, tx: Tx
    ) -> _Attempt | UnscreenedInput | ApprovedFiles | ActivityResult:
        run = await queries.lock(tx, key.run_id)
        if run.assignment:  # A flow's steps all write to its row and its stream.
            self._database.share_queue(run.id, run.root_run_id)
        if run.finished_at:
            return ENDED
        if run.verdict:
            return await self._finisher.finish(tx, run, run.verdict)
        if run.turn.segment >= key.segment:
            # Local activities repeat after a crash, so the run may be several segments ahead.
            return ActivityResult(
                calls=run.turn.declared_calls if run.turn.segment == key.segment else 0
            )
        if run.cancelled_by:
            # A cancelled run's input stays in the session's history, so it is still screened.
            snapshot = await self._policy_cache.current(tx, run.tenant_id)
            unscreened = (
                None
                if run.turn.review_id
                else await self._screening.unscreened_input(tx, run, snapshot)
            )
            return unscreened or await self._finisher.finish(tx, run, CANCELLED)

        questions = await open_questions.current(tx, self._surfaces, run)
        waits = [
            wait for q in questions if (wait := await self._surfaces.apply_deadlines(tx, run, q))
        ]
        if any(question.status is SurfaceStatus.EXPIRED for question in questions):
            expired = failure("expired", "Nobody answered the agent in time.")
            return await self._finisher.finish(tx, run, expired)
        if waits or run.paused or run.waits_for_children:
            return ActivityResult(
                wait=min(waits, key=lambda wait: wait.seconds or 0, default=Wait())
            )
        if result := await self._screening.apply_review(tx, run):
            return result
        if seconds := retries.seconds_until_due(run):
            return ActivityResult(wait=Wait(seconds=seconds))

        snapshot = await self._policy_cache.current(tx, run.tenant_id)
        if unscreened := await self._screening.unscreened_input(tx, run, snapshot):
            return unscreened
        if verdict := await limits.check(tx, run, snapshot.budgets):
            return await self._finisher.finish(tx, run, verdict)
        if run.turn.attempt_began_at:
            await leases.require_ended(tx, key.lease, run.turn.attempt_began_at)
        await draft.discard(tx, run)
        request = await self._requests.for_next_segment(tx, run, snapshot, questions)
        transitions.begin_attempt(tx, run)
        transitions.mark_screened(run)
        unreviewed = await address_review.unreviewed(
            tx, run.tenant_id, run.agent_id, run.agent_version, snapshot.agents.get(run.agent_id)
        )
        return _Attempt(run, snapshot, request, Stopwatch(run), unreviewed)

    async def _drive(self, attempt: _Attempt, watch: CancelWatch) -> ActivityResult:
        shown = Draft(self._database, self._stream_writer, attempt.run)
        snapshot = attempt.snapshot
        stream_filter = stream_filter_for(shown.show, attempt.run, snapshot)
        show = stream_filter.show if stream_filter else shown.show
        with public_only(attempt.unreviewed_addresses):
            outcome = await shown.stream_during(self._ask_agent(attempt, show, watch))
        screened, hits = None, []
        if isinstance(outcome, Segment):
            screened = await self._screening.screen_segment(
                attempt.run, snapshot, outcome, stream_filter
            )
        elif outcome:
            hits = await self._screening.screen_fault(attempt.run, snapshot, outcome)
        usage = await prices.with_costs(attempt.snapshot.prices, outcome.usage if outcome else ())

        async def commit(tx: Tx) -> ActivityResult:
            run = await draft.lock_attempt(tx, attempt.run.id, attempt.run.turn.attempt)
            worked = attempt.stopwatch.worked(run)
            transitions.add_agent_time(run, worked)
            shown.write(tx, run)
            await charge(tx, run, usage)
            transitions.end_attempt(tx, run, usage, _error_of(run, outcome))
            if run.cancelled_by:
                return await self._finisher.finish(tx, run, CANCELLED)
            if isinstance(outcome, AgentFault):
                screener.audit(tx, run.scope, hits)
                return await self._retry_or_fail(tx, run, outcome)
            transitions.set_outage(run, None)
            if outcome is None or screened is None:
                return await self._finisher.finish(tx, run, limits.out_of_time(run))
            budgets, is_done = attempt.snapshot.budgets, outcome.is_last
            if usage and (
                verdict := await limits.check_spending(tx, run, budgets, is_done=is_done)
            ):
                return await self._finisher.finish(tx, run, verdict)
            return await self._screening.commit(tx, run, snapshot, screened)

        return await self._database.step(commit, queue=attempt.run.id)

    async def _ask_agent(
        self, attempt: _Attempt, show: EmitEvent, watch: CancelWatch
    ) -> Segment | AgentFault | None:
        """Calls the driver. Returns None if the run was cancelled or ran out of time."""
        run, request = attempt.run, attempt.request
        left = run.limits.timeout_seconds - run.turn.worked_seconds - run.turn.calls_seconds
        trace = tracing.headers(run.traceparent, run.id, run.turn.attempt)
        traced = replace(request, headers=request.headers | trace)
        asking = self._ask_driver(run, traced, show)
        try:
            async with attempt.stopwatch.limit(self._database, max(left, 0.1)):
                return await watch.unless_cancelled(asking)
        except AgentFault as fault:
            return fault
        except (RunCancelled, TimeoutError):
            return None

    async def _ask_driver(self, run: Run, request: SegmentRequest, show: EmitEvent) -> Segment:
        whole = await self._requests.with_whole_results(run, request)
        return await self._drivers[run.protocol].next_segment(whole, show)

    async def _retry_or_fail(self, tx: Tx, run: Run, fault: AgentFault) -> ActivityResult:
        await draft.discard(tx, run)
        try:
            delay = await retries.schedule(tx, run, fault)
        except retries.GiveUp as cause:
            return await self._finisher.finish(tx, run, failure(fault.code, str(cause)))
        if fault.progress is not None:
            transitions.save_progress(run, fault.progress)
        return ActivityResult(wait=Wait(seconds=delay))


def _error_of(run: Run, outcome: Segment | AgentFault | None) -> str | None:
    if outcome is None:
        return "cancelled" if run.cancelled_by else "timeout"
    return outcome.code if isinstance(outcome, AgentFault) else None
