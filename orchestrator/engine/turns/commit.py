"""Stores a segment's messages, state, calls and questions in one transaction."""

from sqlalchemy import select

from orchestrator.domain.approvals import default_requirement
from orchestrator.domain.flows import FlowUpdate
from orchestrator.domain.runs import RunOutcome, RunStatus
from orchestrator.domain.segments import Segment
from orchestrator.domain.temporal import ActivityResult
from orchestrator.engine.calls import ledger
from orchestrator.engine.runs import events, handoffs, stream, transcript, transitions
from orchestrator.engine.runs.lifecycle import Lifecycle
from orchestrator.engine.runs.tables import Part, Run
from orchestrator.engine.surfaces import a2ui, run_status
from orchestrator.engine.surfaces.submissions import ALIAS_PREFIX
from orchestrator.engine.surfaces.surfaces import Surfaces
from orchestrator.engine.surfaces.tables import Kind, Surface
from orchestrator.engine.turns.finisher import RunFinisher, failure
from orchestrator.infra.db.database import Tx

MAX_STEPS_IN_A_TREE = 10_000


class SegmentCommitter:
    def __init__(self, finisher: RunFinisher, surfaces: Surfaces, lifecycle: Lifecycle):
        self._lifecycle = lifecycle
        self._finisher = finisher
        self._surfaces = surfaces

    async def commit(self, tx: Tx, run: Run, segment: Segment) -> ActivityResult:
        if taken := await _reused_surface_id(tx, run, segment):
            cause = f"The agent drew its question under the id of the surface {taken}. Use another."
            return await self._finisher.finish(tx, run, failure("agent_error", cause))
        transitions.commit_segment(run, segment)
        _add_messages(tx, run, segment)
        transitions.set_state(tx, run, segment.state)
        for position, call in enumerate(segment.calls):
            unoffered = segment.course is not None and call.id in segment.course.unoffered
            ledger.declare(tx, run, position, call, unoffered=unoffered)
        for question in segment.questions:
            await self._surfaces.open(
                tx, run, Kind.AGENT, [default_requirement(run.owner_id)], question=question
            )
        await run_status.refresh(tx, run)
        if segment.course and (
            verdict := await self._apply_flow_update(tx, run, segment, segment.course)
        ):
            return await self._finisher.finish(tx, run, verdict)
        if not segment.is_last:
            return ActivityResult(calls=len(segment.calls))
        replies = [m.text for m in segment.messages if m.role == "assistant" and m.text]
        verdict = RunOutcome(status=RunStatus.COMPLETED, output=replies[-1] if replies else "")
        return await self._finisher.finish(tx, run, verdict)

    async def _apply_flow_update(
        self, tx: Tx, run: Run, segment: Segment, course: FlowUpdate
    ) -> RunOutcome | None:
        for position, message in enumerate(course.kept, -len(course.kept)):
            transcript.add(tx, run, run.turn.segment, Part.MESSAGES, message, position)
        if course.handed_to is not None:
            await handoffs.set_route(tx, run, course.handed_to)
        if course.failure:
            return RunOutcome(status=RunStatus.FAILED, error=course.failure)
        if course.is_done:
            output = segment.messages[-1].text if course.output is None else course.output
            is_json = course.output_is_json
            return RunOutcome(status=RunStatus.COMPLETED, output=output, output_is_json=is_json)
        if course.steps:
            root = await tx.get_one(Run, run.root_run_id)
            if root.steps + len(course.steps) > MAX_STEPS_IN_A_TREE:
                cause = f"One request may lead to {MAX_STEPS_IN_A_TREE:,} steps. Bound its loops."
                return failure("budget_exceeded", cause)
            transitions.count_steps(root, len(course.steps))
        for step in course.steps:
            await self._lifecycle.begin_step(tx, run, step)
        return None


async def _reused_surface_id(tx: Tx, run: Run, segment: Segment) -> str | None:
    """Returns the id of an existing surface that the agent's question reuses, if any.

    A harmless-looking button drawn under an approval's id would answer that approval.
    """
    drawn = {id for question in segment.questions for id in a2ui.surface_ids(question.envelopes)}
    if not drawn:
        return None
    ids = await tx.scalars(select(Surface.id).filter_by(root_run_id=run.root_run_id))
    return next((id for id in ids if drawn & {id, ALIAS_PREFIX + id}), None)


def _add_messages(tx: Tx, run: Run, segment: Segment) -> None:
    declared: set[str] = set()
    for position, message in enumerate(segment.messages):
        if message.role == "tool" and message.tool_call_id not in declared:
            if message.tool_call_id in run.turn.open_own_calls:
                transitions.answer_own_call(tx, run, message)
            continue
        declared.update(call.id for call in message.tool_calls or ())
        transcript.add(tx, run, run.turn.segment, Part.MESSAGES, message, position)
        stream.append(tx, run, *events.calls_declared(message))
        if message.role == "tool":
            stream.append(tx, run, events.call_result(message))
    asked_about = {question.tool_call_id for question in segment.questions}
    transitions.cancel_own_calls(tx, run, keeping=asked_about - declared)
    answered = {m.tool_call_id for m in segment.messages} | {call.id for call in segment.calls}
    for call_id in declared - answered:
        transitions.open_own_call(run, call_id)
    transitions.cancel_own_calls(tx, run, keeping=asked_about)
