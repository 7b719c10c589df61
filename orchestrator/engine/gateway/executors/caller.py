"""Executes a call in the program that made it: tells that program to run it, and takes its report.

The caller's own requests admit the call and settle it. The run's workflow keeps the deadlines, and
does whatever needs no caller, so a call that ends quickly never gets one.
"""

from datetime import datetime, timedelta

from orchestrator.domain.calls import CallError, CallStatus, ResultLost
from orchestrator.domain.clock import now, seconds_until
from orchestrator.domain.temporal import Wait
from orchestrator.engine.calls import caller_calls, ledger, transitions
from orchestrator.engine.calls.tables import Call, CallerCall
from orchestrator.engine.gateway.admit import Admitted
from orchestrator.engine.gateway.outcomes import Outcomes, Report
from orchestrator.engine.runs import queries
from orchestrator.engine.runs.tables import Run
from orchestrator.engine.surfaces.tables import Surface
from orchestrator.infra.db.database import Tx
from orchestrator.infra.outbox.outbox import Outbox, Topic

COLLECT_WITHIN = timedelta(minutes=10)
"""For a call that was free to run without a person's answer."""
GRACE_AFTER_ANSWER = timedelta(minutes=1)


class CallerExecutor:
    def __init__(self, outcomes: Outcomes, outbox: Outbox):
        self._outcomes = outcomes
        self._outbox = outbox

    async def hold(self, tx: Tx, run: Run, call: Call, *, is_asking: bool) -> Wait | None:
        """Keeps a declared call from admission until its caller asks, or settles it as expired."""
        row = await tx.get_one(CallerCall, run.id)
        if run.cancelled_by or run.paused:  # Admission deals with both.
            row.collect_by = None
            return None
        if row.collect_by is None:
            row.collect_by = await _collection_deadline(tx, call)
            if not is_asking:
                tx.notify(queries.status_topic(run.id))
        if (left := seconds_until(row.collect_by)) <= 0:
            message = "The call was free to run, and its caller did not ask again in time."
            ledger.fail(tx, run, call, CallError.EXPIRED, message)
            return None
        return None if is_asking else Wait(seconds=left)

    async def begin(self, tx: Tx, admitted: Admitted) -> None:
        row, call = await tx.get_one(CallerCall, admitted.run.id), admitted.call
        row.report_by = now() + timedelta(seconds=admitted.tool.spec.timeout_seconds)
        row.admitted_under = admitted.snapshot.version
        if row.is_hook:  # The report names the arguments that ran.
            row.open_digest = caller_calls.call_digest(row.place_digest, call.arguments)
        transitions.hand_to_caller(call)

    async def await_report(self, tx: Tx, run: Run, call: Call) -> Wait | None:
        row = await tx.get_one(CallerCall, run.id)
        assert row.report_by
        if (left := seconds_until(row.report_by)) > 0:
            return Wait(seconds=left)
        cause = "the caller was told to run it, and did not report within the tool's timeout"
        if row.is_hook:  # Its user may have declined the assistant's own prompt.
            ledger.fail(tx, run, call, CallError.OUTCOME_UNKNOWN, f"It may have run: {cause}.")
            return None
        return await self._outcomes.lost(tx, run, call, ResultLost(cause))

    async def record(self, tx: Tx, run: Run, call: Call, attempt: int, report: Report) -> None:
        """Only the first report of an attempt counts."""
        row = await tx.get_one(CallerCall, run.id)
        if attempt in row.reported:
            return
        row.reported = [*row.reported, attempt]
        if attempt == call.attempt:
            row.report_by = None
        await self._outcomes.record_report(tx, run, call, attempt, report, row.admitted_under)

    async def note_workflow(self, tx: Tx, run: Run) -> None:
        (await tx.get_one(CallerCall, run.id)).has_workflow = True

    async def announce(self, tx: Tx, run: Run, call: Call, *, by_caller: bool) -> None:
        """Tells those who wait, the workflow included, that the call has moved on."""
        row = await tx.get_one(CallerCall, run.id)
        if call.status is not CallStatus.DECLARED:
            row.collect_by = None
        if call.status is CallStatus.SETTLED:
            row.open_digest = None
        # An allowed call's first attempt is nobody's news, and a notification slows its commit.
        if row.has_workflow or call.surface_id or call.status is not CallStatus.EXECUTING:
            tx.notify(queries.status_topic(run.id))
        if not by_caller:
            return
        if row.has_workflow:
            self._outbox.send(tx, Topic.RUN_STEERED, run.id)
        elif run.finished_at:
            self._outbox.withdraw(tx, run.id)
        elif call.status in (CallStatus.SCREENING, CallStatus.SETTLED):
            self._outbox.send(tx, Topic.START_RUN, run.id, run.tenant_id)


async def _collection_deadline(tx: Tx, call: Call) -> datetime:
    """Returns the time by which the caller must collect the call.

    An approval lasts until its surface would have expired, or a little longer if it came just
    before that.
    """
    if call.faults or not call.surface_id:
        return now() + COLLECT_WITHIN
    asked = await tx.get_one(Surface, call.surface_id)
    grace = min(GRACE_AFTER_ANSWER, asked.expires_at - asked.created_at)
    return max(asked.expires_at, (asked.settled_at or now()) + grace)
