"""Records the outcome of an attempt: settles the call, retries it, or asks a person."""

from dataclasses import dataclass
from typing import TypeAlias

from sqlalchemy import select

from orchestrator.domain import clock
from orchestrator.domain.calls import (
    CallError,
    CallStatus,
    InputRequired,
    NotSent,
    ResultLost,
    ResultTooLarge,
    ServerDown,
    ToolResult,
    Unsendable,
)
from orchestrator.domain.json import Json
from orchestrator.domain.json_schema import Schema
from orchestrator.domain.principals import SYSTEM
from orchestrator.domain.temporal import REPEAT_NOW, Wait
from orchestrator.engine.calls import ledger, replies, transitions
from orchestrator.engine.calls.tables import Call
from orchestrator.engine.calls.totals import CallTotals
from orchestrator.engine.gateway.admit import Admitted
from orchestrator.engine.gateway.approvals import Approvals
from orchestrator.engine.runs.cancellation import RunCancelled
from orchestrator.engine.runs.tables import Run
from orchestrator.governance.limits.circuits import CircuitBreakers
from orchestrator.infra.audit import trail
from orchestrator.infra.db.database import Tx
from orchestrator.registry.connections.errors import NotConnected
from orchestrator.registry.tools.tables import Tool


@dataclass(frozen=True)
class UnusableResult:
    """A function ran in its caller and returned something that could not be reported."""

    cause: str


Report: TypeAlias = ToolResult | UnusableResult
KnownOutcome: TypeAlias = ToolResult | InputRequired | ResultTooLarge | NotSent
"""An outcome that shows for certain whether the tool ran."""
Outcome: TypeAlias = KnownOutcome | ResultLost | RunCancelled

DEFAULT_MAX_RETRIES = 4
FIRST_BACKOFF_SECONDS = 0.25
MAX_RETRY_AFTER_SECONDS = 120
# Failing an approved call would mean asking people again, so it may wait longer.
MAX_RETRY_AFTER_SECONDS_IF_APPROVED = 3600


class Outcomes:
    def __init__(self, approvals: Approvals, circuits: CircuitBreakers, totals: CallTotals):
        self._approvals = approvals
        self._circuits = circuits
        self._totals = totals

    async def record(
        self, tx: Tx, run: Run, call: Call, admitted: Admitted, outcome: Outcome
    ) -> Wait | None:
        is_latest = call.attempt == admitted.call.attempt
        if is_latest and call.send_by is None:
            return REPEAT_NOW  # An earlier commit recorded it, but its acknowledgement was lost.
        if is_latest:
            transitions.end_attempt(call)
        if not is_latest or call.status is not CallStatus.EXECUTING:
            # This attempt was presumed dead, so its outcome is late.
            if isinstance(outcome, ResultLost | RunCancelled):
                return REPEAT_NOW
            _audit_late(tx, run, call, admitted.call.attempt, outcome)
            if not is_latest or call.status is not CallStatus.IN_DOUBT:
                return REPEAT_NOW
            await self._approvals.withdraw_outcome_question(tx, run, call)
            transitions.restore_outcome(call, admitted.call)

        await self._approvals.questions.withdraw(tx, run, call)
        faults = call.faults
        wait = await self._follow(tx, run, call, admitted, outcome)
        await self._totals.after_attempt(tx, run, call)
        if isinstance(outcome, ToolResult | InputRequired | ResultTooLarge):
            await self._circuits.answered(tx, run.scope, admitted.tool)
        elif isinstance(outcome, ServerDown | ResultLost) and call.faults == faults:
            # A failure counts only after the last retry, so that a server restart opens no circuit.
            await self._circuits.failed(tx, run.scope, admitted.tool)
        return wait

    async def record_report(
        self,
        tx: Tx,
        run: Run,
        call: Call,
        attempt: int,
        report: Report,
        admitted_under: int | None,
    ) -> None:
        """Settles a call that ran in its caller, unless it has a result or a later attempt."""
        is_latest = attempt == call.attempt
        if not is_latest or call.status is not CallStatus.EXECUTING:
            _audit_late(tx, run, call, attempt, report)
            if not is_latest or call.status in (CallStatus.SCREENING, CallStatus.SETTLED):
                return
            if call.surface_id:
                await self._approvals.withdraw_outcome_question(tx, run, call)
        snapshot = await self._totals.snapshot(tx, run)
        if snapshot.version != admitted_under:
            await self._totals.count_in_all_limits(tx, run, call)
        if isinstance(report, UnusableResult):
            transitions.mark_outcome_known(call)
            # Guardrails read this as they would the result.
            cause = f"Its result is left out: {report.cause}"
            code = CallError.TOOL_ERROR if call.read_only else CallError.RESULT_TOO_LARGE
            ledger.settle_unusable(tx, run, call, code, cause)
            return
        tool = snapshot.tool(call.tool_name)
        schema = snapshot.schema(tool, output=True) if tool else Schema({})
        value = replies.text_of(report) if report.content else report.structured
        _settle_with(tx, run, call, schema, report, value)

    async def _follow(
        self, tx: Tx, run: Run, call: Call, admitted: Admitted, outcome: Outcome
    ) -> Wait | None:
        match outcome:
            case ToolResult():
                schema = admitted.snapshot.schema(admitted.tool, output=True)
                _settle_with(tx, run, call, schema, outcome, outcome.structured)
            case InputRequired():
                questions = self._approvals.questions
                return await questions.begin_round(tx, run, call, admitted.tool, outcome)
            case ResultTooLarge():
                cause = f"Its result is left out, since {outcome}."
                ledger.settle_unusable(tx, run, call, CallError.RESULT_TOO_LARGE, cause)
            case RunCancelled():
                ledger.cancel(tx, run, call)
            case ResultLost():
                return await self.lost(tx, run, call, outcome)
            case NotSent():
                transitions.mark_attempt_unsent(call)
                return await self.retry_or_give_up(tx, run, call, outcome)
        return None

    async def lost(self, tx: Tx, run: Run, call: Call, loss: ResultLost) -> Wait | None:
        """Handles a call that may have run. It is retried automatically only if that is safe."""
        if not call.safe_to_repeat:
            return await self._approvals.ask_outcome(tx, run, call, str(loss))
        if call.read_only and loss.timed_out:
            ledger.fail(tx, run, call, CallError.TIMEOUT, str(loss))
            return None
        transitions.mark_attempt_lost(call)
        return await self.retry_or_give_up(tx, run, call, loss)

    async def retry_or_give_up(
        self, tx: Tx, run: Run, call: Call, fault: NotSent | ResultLost
    ) -> Wait | None:
        """Schedules a retry after a backoff or `Retry-After`, or gives up if none are left."""
        cause, asked = str(fault), fault.retry_after
        if isinstance(fault, NotConnected):
            requests = self._approvals.connect_requests
            if obstacle := await requests.obstacle(tx, run, call):
                return await self._give_up(tx, run, call, f"{obstacle} {cause}")
            return await requests.ask(tx, run, call, fault.needed)
        most = MAX_RETRY_AFTER_SECONDS_IF_APPROVED if call.approval_id else MAX_RETRY_AFTER_SECONDS
        if asked:
            cause += f", and asks for a wait of {asked:.0f} s before the next try"
        is_spent = call.faults >= await _max_retries(tx, run, call)
        if isinstance(fault, Unsendable) or is_spent or asked > most:
            return await self._give_up(tx, run, call, cause)
        backoff = FIRST_BACKOFF_SECONDS * 2**call.faults
        transitions.schedule_retry(call, asked)
        if run.cancelled_by:
            return REPEAT_NOW
        return (
            ledger.delay(tx, run, call, asked, cause)
            if asked > backoff
            else Wait(seconds=max(asked, clock.delay(backoff)))
        )

    async def _give_up(self, tx: Tx, run: Run, call: Call, cause: str) -> Wait | None:
        if call.maybe_ran:
            return await self._approvals.ask_outcome(tx, run, call, cause)
        ledger.fail(tx, run, call, CallError.TOOL_UNAVAILABLE, cause)
        return None


async def _max_retries(tx: Tx, run: Run, call: Call) -> int:
    spec = await tx.scalar(select(Tool.spec).filter_by(tenant_id=run.tenant_id, key=call.tool_name))
    return DEFAULT_MAX_RETRIES if spec is None or spec.max_retries is None else spec.max_retries


def _settle_with(
    tx: Tx, run: Run, call: Call, schema: Schema, result: ToolResult, value: Json
) -> None:
    """`value` is the part of the result that the output schema describes."""
    transitions.mark_outcome_known(call)
    if result.is_error:
        message = replies.text_of(result) or "The tool failed, and gave no reason."
        ledger.fail(tx, run, call, CallError.TOOL_ERROR, message)
    elif value is not None and (complaint := schema.complaint_about(value)):
        cause = f"Its result does not fit its output schema. {' '.join(complaint.split())}"
        ledger.settle_unusable(tx, run, call, CallError.TOOL_ERROR, cause, content=result.content)
    else:
        ledger.succeed(tx, run, call, result)


def _audit_late(tx: Tx, run: Run, call: Call, attempt: int, outcome: KnownOutcome | Report) -> None:
    failed = isinstance(outcome, ToolResult) and outcome.is_error
    status = "not_sent" if isinstance(outcome, NotSent) else "failed" if failed else "succeeded"
    status = "input_required" if isinstance(outcome, InputRequired) else status
    data = {"callId": call.id, "attempt": attempt, "status": status}
    trail.record(tx, run.scope, trail.EventType.TOOL_LATE_RESULT, SYSTEM, data, tool=call.tool_name)
