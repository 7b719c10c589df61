"""Makes one attempt at a tool call: admits it, executes it and records the outcome."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Coroutine
from datetime import timedelta
from functools import partial
from typing import Any

from sqlalchemy.exc import NoResultFound

from orchestrator.domain.calls import CallStatus, NotSent, ResultLost, ResultTooLarge, ToolResult
from orchestrator.domain.temporal import REPEAT_NOW, ActivityResult, CallKey, Wait
from orchestrator.engine.calls import ledger
from orchestrator.engine.calls.tables import Call
from orchestrator.engine.gateway import progress
from orchestrator.engine.gateway.admit import SEND_WITHIN_SECONDS, Admission, Admitted
from orchestrator.engine.gateway.approvals import Approvals
from orchestrator.engine.gateway.executors.base import Delegator
from orchestrator.engine.gateway.executors.caller import CallerExecutor
from orchestrator.engine.gateway.executors.dispatch import Executors
from orchestrator.engine.gateway.live_elicitations import LiveElicitations
from orchestrator.engine.gateway.outcomes import Outcome, Outcomes, Report
from orchestrator.engine.gateway.screening import CallScreening, Unscreened
from orchestrator.engine.gateway.service_requests import ServiceReplies, ServiceRequest
from orchestrator.engine.gateway.tool_changes import Listing, NeedsListing
from orchestrator.engine.runs import cancellation
from orchestrator.engine.runs.cancellation import CancelWatch, RunCancelled
from orchestrator.engine.runs.tables import Run
from orchestrator.engine.surfaces import run_status
from orchestrator.infra import tracing
from orchestrator.infra.db.database import Database, Tx, is_outage
from orchestrator.infra.db.notifications import Notifications
from orchestrator.infra.outbox.outbox import Outbox
from orchestrator.infra.workflows import leases
from orchestrator.registry.credentials.resolver import CredentialResolver
from orchestrator.registry.credentials.secrets import Secrets
from orchestrator.registry.tools.catalogue import Catalogue
from orchestrator.registry.tools.tables import ToolKind

_HOLD_RESULT_SECONDS = 600


class Gateway:
    def __init__(
        self,
        database: Database,
        notifications: Notifications,
        admission: Admission,
        approvals: Approvals,
        executors: Executors,
        delegator: Delegator,
        screening: CallScreening,
        credential_resolver: CredentialResolver,
        catalogue: Catalogue,
        outbox: Outbox,
        after_settling: Callable[[Tx, Run], Awaitable[None]],
    ):
        self._after_settling = after_settling
        self._database = database
        self._notifications = notifications
        self._admission = admission
        self._approvals = approvals
        self._outcomes = Outcomes(approvals, admission.circuits, admission.totals)
        self._executors = executors
        self._caller = CallerExecutor(self._outcomes, outbox)
        self._delegator = delegator
        self._screening = screening
        self._credential_resolver = credential_resolver
        self._catalogue = catalogue

    async def attempt(self, key: CallKey) -> ActivityResult:
        """Advances the call from its status in the ledger, until it settles or must wait."""
        with cancellation.watch(self._database, self._notifications, key.run_id) as watch:
            next_step = await self._prepare(key)
            if isinstance(next_step, Unscreened):
                return ActivityResult(wait=await self._screening.screen(key, next_step))
            if not isinstance(next_step, Admitted):
                return ActivityResult(wait=next_step)
            return await self._execute(key, next_step, watch)

    async def advance_for_caller(
        self, tx: Tx, run: Run, call: Call, replies: ServiceReplies | None
    ) -> Admitted | Unscreened | ServiceRequest | Wait | None:
        """Advances a locked call while its caller asks. Once `Admitted` commits, it may run."""
        next_step = await self._advance_and_update(tx, run, call, None, replies, is_asking=True)
        assert not isinstance(next_step, NeedsListing)
        return next_step

    async def record_report(
        self, tx: Tx, run: Run, call: Call, attempt: int, report: Report
    ) -> None:
        """Records what a locked call returned in its caller."""
        status = call.status
        await self._caller.record(tx, run, call, attempt, report)
        if call.status is not status:
            await self._update_run(tx, run, call)
            await self._caller.announce(tx, run, call, by_caller=True)

    async def _prepare(self, key: CallKey) -> Admitted | Unscreened | Wait | None:
        """Advances the call until it can be sent.

        Between transactions, it lists the tool and asks outside services if needed. Their answers
        are used for one attempt only, so they are fresh when the call is admitted.
        """
        listing, replies = None, None
        while True:
            work = partial(self._lock_and_advance, key, listing, replies)
            next_step = await self._database.step(work, queue=key.run_id)
            if isinstance(next_step, ServiceRequest):
                replies = await self._screening.ask_services(next_step)
            elif isinstance(next_step, NeedsListing):
                found = await self._catalogue.current_definition(
                    next_step.server, next_step.tool, next_step.run
                )
                listing = Listing(next_step, found)
            else:
                return next_step

    async def _lock_and_advance(
        self, key: CallKey, listing: Listing | None, replies: ServiceReplies | None, tx: Tx
    ) -> Admitted | Unscreened | ServiceRequest | NeedsListing | Wait | None:
        try:
            run, call = await ledger.lock(tx, key)
        except NoResultFound:
            # A cancelled run can end, and be erased, before its workflow asks about each call.
            if (await tx.get_one(Run, key.run_id)).erased:
                return None
            raise
        if call.status is CallStatus.SETTLED:
            return None
        if run.runs_in_caller:
            await self._caller.note_workflow(tx, run)
        if call.status is CallStatus.EXECUTING and call.send_by:
            admitted_at = call.send_by - timedelta(seconds=SEND_WITHIN_SECONDS)
            await leases.require_ended(tx, key.lease, admitted_at)
        return await self._advance_and_update(tx, run, call, listing, replies, is_asking=False)

    async def _advance_and_update(
        self,
        tx: Tx,
        run: Run,
        call: Call,
        listing: Listing | None,
        replies: ServiceReplies | None,
        *,
        is_asking: bool,
    ) -> Admitted | Unscreened | ServiceRequest | NeedsListing | Wait | None:
        before = call.status, call.surface_id, call.attempt
        next_step = await self._advance(tx, run, call, listing, replies, is_asking)
        await self._update_run(tx, run, call)
        if run.runs_in_caller and before != (call.status, call.surface_id, call.attempt):
            await self._caller.announce(tx, run, call, by_caller=is_asking)
        return next_step or _repeat_if_screening(call)

    async def _update_run(self, tx: Tx, run: Run, call: Call) -> None:
        await self._admission.totals.count_if_succeeded(tx, run, call)
        await run_status.refresh(tx, run)
        if call.status is CallStatus.SETTLED:
            await self._after_settling(tx, run)

    async def _advance(
        self,
        tx: Tx,
        run: Run,
        call: Call,
        listing: Listing | None,
        replies: ServiceReplies | None,
        is_asking: bool,
    ) -> Admitted | Unscreened | ServiceRequest | NeedsListing | Wait | None:
        if call.status is CallStatus.SCREENING:
            return await self._screening.follow(tx, run, call)
        if call.status is CallStatus.EXECUTING and run.runs_in_caller:
            wait = await self._caller.await_report(tx, run, call)
            if not call.is_declared:  # Otherwise it is safe to repeat, and needs no backoff.
                return wait
        elif call.status is CallStatus.EXECUTING:
            await self._approvals.questions.withdraw(tx, run, call)
            loss = ResultLost("The worker that was sending it stopped.")
            return await self._outcomes.lost(tx, run, call, loss)
        if call.status in (CallStatus.WAITING, CallStatus.IN_DOUBT) and (
            wait := await self._approvals.apply_decision(tx, run, call)
        ):
            return wait
        if (
            call.is_declared
            and run.runs_in_caller
            and (wait := await self._caller.hold(tx, run, call, is_asking=is_asking))
        ):
            return wait
        if call.status is CallStatus.DECLARED:
            admitted = await self._admission.admit(tx, run, call, listing, replies)
            if isinstance(admitted, NotSent):
                return await self._outcomes.retry_or_give_up(tx, run, call, admitted)
            return await self._begin(tx, admitted) if isinstance(admitted, Admitted) else admitted
        if call.status is CallStatus.DELEGATED:
            return await self._delegator.collect(tx, run, call)
        return None

    async def _begin(self, tx: Tx, admitted: Admitted) -> Admitted | Wait | None:
        """Starts the kinds of tool for which the orchestrator sends no request."""
        run, call = admitted.run, admitted.call
        match admitted.tool.kind:
            case ToolKind.AGENT:
                return await self._delegator.begin(tx, admitted)
            case ToolKind.CLIENT:
                return await self._approvals.client_executor.begin(tx, run, call)
            case ToolKind.CALLER:
                await self._caller.begin(tx, admitted)
            case ToolKind.APPROVAL:
                ledger.succeed(tx, run, call, ToolResult(structured=call.arguments))
                return None
        return admitted

    async def _execute(
        self, key: CallKey, admitted: Admitted, watch: CancelWatch
    ) -> ActivityResult:
        started = time.monotonic()
        elicitations = LiveElicitations(
            self._database,
            self._notifications,
            self._approvals.questions,
            self._admission,
            admitted.call,
        )
        outcome = await self._send(admitted, watch, elicitations)
        answered = time.monotonic()
        worked = answered - started - elicitations.waited_seconds
        record = partial(self._record, key, admitted, outcome, worked)
        while True:
            try:
                return await self._database.step(record, queue=key.run_id)
            except Exception as error:
                # Only this process has the result, so it waits for PostgreSQL to recover.
                if not is_outage(error) or time.monotonic() > answered + _HOLD_RESULT_SECONDS:
                    raise
                await asyncio.sleep(0.5)

    async def _send(
        self, admitted: Admitted, watch: CancelWatch, elicitations: LiveElicitations
    ) -> Outcome:
        call = admitted.call
        trace = tracing.headers(admitted.run.traceparent, call.id)
        secrets = Secrets(self._credential_resolver, admitted.run)
        sending = self._executors.execute(admitted, secrets, trace, elicitations.ask)
        try:
            # A write is never cancelled midway. It ends with its result or an unknown outcome.
            async with progress.relaying(self._notifications, admitted, secrets.scrubber):
                if call.read_only:
                    return await _read_unless_cancelled(sending, watch, elicitations)
                return await sending
        except (NotSent, ResultLost, ResultTooLarge, RunCancelled) as outcome:
            return outcome

    async def _record(
        self, key: CallKey, admitted: Admitted, outcome: Outcome, seconds: float, tx: Tx
    ) -> ActivityResult:
        run, call = await ledger.lock(tx, key)
        ledger.add_work(run, call, seconds)
        wait = await self._outcomes.record(tx, run, call, admitted, outcome)
        await self._update_run(tx, run, call)
        wait = wait or _repeat_if_screening(call)
        return ActivityResult(wait=wait, run_ended=run.finished_at is not None)


def _repeat_if_screening(call: Call) -> Wait | None:
    return REPEAT_NOW if call.status is CallStatus.SCREENING else None


async def _read_unless_cancelled(
    sending: Coroutine[Any, Any, Outcome], watch: CancelWatch, elicitations: LiveElicitations
) -> Outcome:
    """Awaits a read-only call, and abandons it if the run is cancelled.

    A tool that is waiting for a person's answer is sent `cancel` instead, and allowed to finish.
    """
    task = asyncio.create_task(sending)
    try:
        await watch.unless_cancelled(asyncio.wait([task]))
        return task.result()
    except RunCancelled:
        if not elicitations.unanswered:
            raise
        return await task
    finally:
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)
