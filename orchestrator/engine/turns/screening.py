"""Runs a turn's guardrails: before the agent is called, and before its segment commits."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import select

from orchestrator.domain.calls import CallError
from orchestrator.domain.guardrails import Hit, Stage, approval_reasons, first_blocking
from orchestrator.domain.runs import Protocol
from orchestrator.domain.segments import AgentFault, EmitEvent, Segment
from orchestrator.domain.temporal import ActivityResult, Wait
from orchestrator.engine.artifacts.service import Artifacts
from orchestrator.engine.calls import ledger
from orchestrator.engine.calls.transitions import clear_arguments
from orchestrator.engine.runs import queries, stream, transitions
from orchestrator.engine.runs.tables import HeldSegment, Run, TranscriptEntry
from orchestrator.engine.surfaces import reviews, run_status
from orchestrator.engine.surfaces.surfaces import Surfaces
from orchestrator.engine.surfaces.tables import Surface
from orchestrator.engine.turns import artifact_guardrails, input_guardrails
from orchestrator.engine.turns.artifact_guardrails import ScreenedInput
from orchestrator.engine.turns.commit import SegmentCommitter
from orchestrator.engine.turns.finisher import RunFinisher, failure
from orchestrator.engine.turns.input_guardrails import WITHHELD, PendingInput, guardrails_on
from orchestrator.engine.turns.output_files import OutputFiles, has_files
from orchestrator.engine.turns.output_guardrails import (
    ScreenedSegment,
    screen_arguments,
    screen_output,
)
from orchestrator.governance.guardrails import screener, texts
from orchestrator.governance.guardrails.screener import Screener
from orchestrator.governance.guardrails.stream_filter import StreamFilter
from orchestrator.governance.policy.snapshot import PolicySnapshot
from orchestrator.infra.db.database import Database, Tx

_CONTINUE_AT_ONCE = ActivityResult(wait=Wait(seconds=0))


@dataclass(frozen=True)
class UnscreenedInput:
    """Input that must be screened, outside the transaction, before the agent is called."""

    run: Run
    snapshot: PolicySnapshot
    inputs: Sequence[PendingInput]


@dataclass(frozen=True)
class ApprovedFiles:
    """A segment whose files must be stored, outside the transaction, now that it is approved."""

    run_id: str
    review_id: str
    screened: ScreenedSegment


def stream_filter_for(show: EmitEvent, run: Run, snapshot: PolicySnapshot) -> StreamFilter | None:
    guardrails = guardrails_on(Stage.OUTPUT, run, snapshot)
    return StreamFilter(guardrails, show) if guardrails else None


class TurnScreening:
    def __init__(
        self,
        database: Database,
        screener: Screener,
        surfaces: Surfaces,
        finisher: RunFinisher,
        committer: SegmentCommitter,
        artifacts: Artifacts,
    ):
        self._artifacts = artifacts
        self._output_files = OutputFiles(database, artifacts)
        self._database = database
        self._screener = screener
        self._surfaces = surfaces
        self._finisher = finisher
        self._committer = committer

    async def apply_review(self, tx: Tx, run: Run) -> ActivityResult | ApprovedFiles | None:
        """Acts on a pending review, if there is one. Returns None if the agent may be called."""
        if run.turn.review_id is None:
            return None
        review = await tx.get_one(Surface, run.turn.review_id)
        if wait := await self._surfaces.apply_deadlines(tx, run, review):
            return ActivityResult(wait=wait)
        if not reviews.refusal(review) and (waiting := await tx.get(HeldSegment, run.id)):
            screened = ScreenedSegment.model_validate(waiting.content)
            if has_files(run, screened.segment):
                return ApprovedFiles(run.id, review.id, screened)
        held = await transitions.end_review(tx, run)
        if refusal := reviews.refusal(review):
            for each in await input_guardrails.find_unscreened(tx, run):
                each.withhold()
            return await self._block(tx, run, refusal)
        if held:
            return await self._store(tx, run, ScreenedSegment.model_validate(held))
        transitions.mark_screened(run)
        return None

    async def commit_approved(self, due: ApprovedFiles) -> ActivityResult:
        async with self._database.reading() as tx:
            run = await tx.get_one(Run, due.run_id)
        screened = await self._with_files_stored(run, due.screened)
        async with self._database.transaction() as tx:
            run = await queries.lock(tx, due.run_id)
            if run.finished_at or run.cancelled_by or run.turn.review_id != due.review_id:
                return _CONTINUE_AT_ONCE
            await transitions.end_review(tx, run)
            return await self._store(tx, run, screened)

    async def _with_files_stored(self, run: Run, screened: ScreenedSegment) -> ScreenedSegment:
        if not has_files(run, screened.segment):
            return screened
        stored = await self._output_files.store(run, screened.segment)
        return screened.model_copy(update={"segment": stored})

    async def unscreened_input(
        self, tx: Tx, run: Run, snapshot: PolicySnapshot
    ) -> UnscreenedInput | None:
        if input_guardrails.has_new_input(run) and guardrails_on(Stage.INPUT, run, snapshot):
            return UnscreenedInput(run, snapshot, await input_guardrails.find_unscreened(tx, run))
        return None

    async def screen_input(self, due: UnscreenedInput) -> ActivityResult:
        guardrails = guardrails_on(Stage.INPUT, due.run, due.snapshot)
        found = {
            each.run.id: await artifact_guardrails.screen(
                self._screener, self._artifacts, guardrails, each
            )
            for each in due.inputs
        }
        async with self._database.transaction() as tx:
            run = await queries.lock(tx, due.run.id)
            if (
                run.finished_at
                or run.turn.review_id
                or run.turn.screened_before > due.run.turn.segment
            ):
                return _CONTINUE_AT_ONCE
            result = None
            for each in await input_guardrails.find_unscreened(tx, run):
                screened = found[each.run.id]
                hits = reviews.block_unreviewable(screened.hits, due.snapshot.approval_policies)
                result = await self._apply_findings(tx, run, due.snapshot, each, hits, screened)
            if not run.turn.review_id:
                transitions.mark_screened(run)
            return result or _CONTINUE_AT_ONCE

    async def _apply_findings(
        self,
        tx: Tx,
        run: Run,
        snapshot: PolicySnapshot,
        pending: PendingInput,
        hits: Sequence[Hit],
        screened: ScreenedInput,
    ) -> ActivityResult | None:
        screener.audit(tx, pending.run.scope, hits)
        screened.redact(pending)
        stop, is_ended = first_blocking(hits), pending.run is not run or run.cancelled_by
        if stop or (is_ended and approval_reasons(hits)):
            pending.withhold()
        if is_ended:
            transitions.mark_screened(pending.run)
            return None
        if stop:
            return await self._block(tx, run, stop.message)
        shown = [*pending.content, *screened.file_texts]
        return await self._open_review(tx, run, snapshot, hits, shown)

    async def screen_segment(
        self,
        run: Run,
        snapshot: PolicySnapshot,
        segment: Segment,
        stream_filter: StreamFilter | None,
    ) -> ScreenedSegment:
        screened = ScreenedSegment(segment=segment)
        if stream_filter:
            screened = await screen_output(self._screener, run, segment, stream_filter)
        if not (first_blocking(screened.hits) or approval_reasons(screened.hits)):
            screened = await self._with_files_stored(run, screened)
        return await screen_arguments(self._screener, snapshot.guardrails, run, screened)

    async def screen_fault(
        self, run: Run, snapshot: PolicySnapshot, fault: AgentFault
    ) -> list[Hit]:
        """Screens an agent's error message as output.

        The run fails anyway, so there is no review.
        """
        guardrails = guardrails_on(Stage.OUTPUT, run, snapshot)
        screened = await self._screener.screen(guardrails, Stage.OUTPUT, run.origin, fault.message)
        is_stopped = first_blocking(screened.hits) or approval_reasons(screened.hits)
        fault.message = (
            WITHHELD if is_stopped else texts.replace_texts(fault.message, screened.redactions)
        )
        return screened.hits

    async def commit(
        self, tx: Tx, run: Run, snapshot: PolicySnapshot, screened: ScreenedSegment
    ) -> ActivityResult:
        hits = reviews.block_unreviewable(screened.hits, snapshot.approval_policies)
        screener.audit(tx, run.scope, hits)
        if stop := first_blocking(hits):
            return await self._block(tx, run, stop.message)
        if hits and (result := await self._open_review(tx, run, snapshot, hits, screened.content)):
            transitions.hold_segment(tx, run, screened.model_dump(mode="json"))
            return result
        return await self._store(tx, run, screened)

    async def _store(self, tx: Tx, run: Run, screened: ScreenedSegment) -> ActivityResult:
        stream.append(tx, run, *screened.events)
        result = await self._committer.commit(tx, run, screened.segment)
        for call in await ledger.unsettled(tx, run) if screened.clearances and result.calls else ():
            if clearance := screened.clearances.get(call.declared_id):
                clear_arguments(call, call.arguments, clearance)
                screener.audit(tx, run.scope, clearance.hits, call.tool_name, call.id)
                if run.protocol is Protocol.CALL and clearance.hits:
                    # This run's input is the call itself, so it needs the same redaction.
                    query = select(TranscriptEntry).filter_by(run_id=run.id, segment=0)
                    entry = (await tx.scalars(query)).one()
                    input_guardrails.replace_content(
                        run, entry, screened.segment.calls[0].function.model_dump_json()
                    )
        return result

    async def _open_review(
        self,
        tx: Tx,
        run: Run,
        snapshot: PolicySnapshot,
        hits: Sequence[Hit],
        content: Sequence[object],
    ) -> ActivityResult | None:
        review = await reviews.open_if_asked(
            tx, self._surfaces, run, hits, snapshot.approval_policies, content
        )
        if review is None:
            return None
        transitions.begin_review(run, review.id)
        await run_status.refresh(tx, run)
        return _CONTINUE_AT_ONCE

    async def _block(self, tx: Tx, run: Run, cause: str) -> ActivityResult:
        transitions.mark_screened(run)
        return await self._finisher.finish(tx, run, failure(CallError.BLOCKED, cause))
