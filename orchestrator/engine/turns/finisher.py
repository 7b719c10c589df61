"""Ends and cancels runs, closing their open calls, surfaces and children."""

from collections.abc import Iterable

from orchestrator.domain.calls import CallError, CallStatus
from orchestrator.domain.principals import SYSTEM
from orchestrator.domain.runs import Failure, RunOutcome, RunStatus
from orchestrator.domain.temporal import ActivityResult, Wait
from orchestrator.engine.calls import ledger, sent_calls
from orchestrator.engine.calls.transitions import mark_outcome_unknown
from orchestrator.engine.runs import cancellation, queries, transitions
from orchestrator.engine.runs.lifecycle import Lifecycle
from orchestrator.engine.runs.tables import Run
from orchestrator.engine.surfaces import run_status
from orchestrator.engine.surfaces.surfaces import Surfaces
from orchestrator.engine.turns import draft, input_guardrails
from orchestrator.governance.policy.snapshot import PolicyCache
from orchestrator.infra.db.database import Tx
from orchestrator.infra.outbox.outbox import Outbox, Topic

ENDED = ActivityResult(run_ended=True)
CANCELLED = RunOutcome(status=RunStatus.CANCELLED)


def failure(code: str, message: str) -> RunOutcome:
    return RunOutcome(status=RunStatus.FAILED, error=Failure(code=code, message=message))


class RunFinisher:
    def __init__(
        self, lifecycle: Lifecycle, surfaces: Surfaces, outbox: Outbox, policy_cache: PolicyCache
    ):
        self._policy_cache = policy_cache
        self._lifecycle = lifecycle
        self._surfaces = surfaces
        self._outbox = outbox

    async def finish(self, tx: Tx, run: Run, verdict: RunOutcome) -> ActivityResult:
        """Ends the run now or, if it has live children, cancels them and ends it after them."""
        await (draft.keep if verdict is CANCELLED else draft.discard)(tx, run)
        if run.turn.review_id:
            await transitions.end_review(tx, run)
        if run.live_children:
            transitions.end_after_children(run, verdict)
            await self.request_cancel(tx, await queries.live_descendants(tx, run), SYSTEM)
            return ActivityResult(wait=Wait())
        if verdict.status is not RunStatus.COMPLETED:
            await self._withhold_unscreened_input(tx, run)
            await self._settle_everything(tx, run)
        if (
            verdict.error
            and not run.parent_run_id
            and (writes := await sent_calls.describe_writes(tx, run))
        ):
            cause = f"{verdict.error.message.rstrip('. ')}. Before it failed, these writes"
            verdict = failure(verdict.error.code, f"{cause} were sent: {writes}.")
        await self._lifecycle.finish(tx, run, verdict)
        return ENDED

    async def abandon(self, tx: Tx, run: Run, verdict: RunOutcome) -> None:
        """Ends a run that has lost its workflow, and all its descendants."""
        for each in [*reversed(await queries.live_descendants(tx, run)), run]:
            await self.finish(tx, each, verdict)
            self._outbox.send(tx, Topic.RUN_STEERED, each.id)

    async def request_cancel(self, tx: Tx, runs: Iterable[Run], actor_id: str) -> None:
        """Requests cancellation.

        Each run ends once its calls settle, so writes keep their results.
        """
        cancelled = [run for run in runs if not run.cancelled_by]
        for run in cancelled:
            cancellation.request(tx, run, actor_id)
            if run.status is RunStatus.QUEUED:
                await self._withhold_unscreened_input(tx, run)
                await self._lifecycle.finish(tx, run, CANCELLED)
            else:
                await self._surfaces.cancel_pending(tx, run, actor_id)
                transitions.set_asking(run, False)
                self._outbox.send(tx, Topic.RUN_STEERED, run.id)
        if cancelled:
            await run_status.refresh_tree(tx, cancelled[0])

    async def _withhold_unscreened_input(self, tx: Tx, run: Run) -> None:
        if input_guardrails.has_new_input(run):
            snapshot = await self._policy_cache.current(tx, run.tenant_id)
            await input_guardrails.withhold_unscreened(tx, run, snapshot)

    async def _settle_everything(self, tx: Tx, run: Run) -> None:
        await self._surfaces.cancel_pending(tx, run, run.cancelled_by or SYSTEM)
        for call in await ledger.unsettled(tx, run):
            was_sent = call.status in (CallStatus.EXECUTING, CallStatus.SCREENING)
            if was_sent and not call.read_only:
                mark_outcome_unknown(call)
            ledger.fail(tx, run, call, CallError.CANCELLED, "The run ended first.")
        transitions.cancel_own_calls(tx, run, keeping=())
        await run_status.refresh(tx, run)
