"""The changes that other packages make to a live run. The caller must hold the run's lock.

See also `lifecycle.py` (creating and finishing), `usage.py` and `erasure.py`.
"""

from collections.abc import Collection, Sequence

from sqlalchemy import delete

from orchestrator.domain.calls import CallError
from orchestrator.domain.clock import now
from orchestrator.domain.json import Json, JsonObject, is_same
from orchestrator.domain.messages import Message, excerpt_of
from orchestrator.domain.page import PageInput
from orchestrator.domain.retention import Retention
from orchestrator.domain.runs import AgentOutage, Failure, Protocol, RunOutcome
from orchestrator.domain.segments import Segment, Usage
from orchestrator.engine.runs import events, stream, transcript
from orchestrator.engine.runs.tables import (
    FlowRun,
    HeldSegment,
    Part,
    Run,
    RunRetention,
    SegmentAttempt,
)
from orchestrator.infra.db.database import Tx

# Segments


def commit_segment(run: Run, segment: Segment) -> None:
    turn = run.turn
    turn.segment += 1
    turn.worked_seconds, turn.calls_seconds = turn.worked_seconds + turn.calls_seconds, 0
    turn.declared_calls, turn.asked_questions = len(segment.calls), len(segment.questions)
    turn.faults, turn.draft_after = 0, None
    if segment.course and segment.course.failure:
        return  # A retry goes on from the progress that the run had made.
    turn.awaits_children = int(segment.awaits_own_calls)
    if segment.course:
        turn.awaits_children = segment.course.live_steps
        save_progress(run, segment.course.progress)


def set_state(tx: Tx, run: Run, state: Json) -> None:
    if not is_same(state, run.turn.state):
        run.turn.state = state
        stream.append(tx, run, events.state_snapshot(state))


def set_page(run: Run, page: PageInput | None) -> None:
    run.turn.page = page


def save_progress(run: Run, progress: JsonObject) -> None:
    run.flow = run.flow or FlowRun(run_id=run.id)
    run.flow.progress = progress


def count_steps(root: Run, steps: int) -> None:
    root.steps += steps


def open_own_call(run: Run, call_id: str) -> None:
    run.turn.open_own_calls = run.turn.open_own_calls | {call_id: run.turn.segment}


def answer_own_call(tx: Tx, run: Run, result: Message) -> None:
    """Stores the result of a call that the agent ran itself after a pause."""
    segment = _close_own_call(run, result.tool_call_id or "")
    transcript.add(tx, run, segment, Part.RESULTS, result)
    stream.append(tx, run, events.call_result(result))


def cancel_own_calls(tx: Tx, run: Run, keeping: Collection[str | None]) -> None:
    """Fails the agent's own open calls, so that each of them gets exactly one result."""
    failure = Failure(code=CallError.CANCELLED, message="The agent gave this call no result.")
    for call_id in run.turn.open_own_calls:
        if call_id not in keeping:
            answer_own_call(tx, run, transcript.failed_call(call_id, failure))


def _close_own_call(run: Run, call_id: str) -> int:
    """Returns the segment that declared the call."""
    still_open = dict(run.turn.open_own_calls)
    segment = still_open.pop(call_id)
    run.turn.open_own_calls = still_open
    return segment


def open_draft(run: Run) -> None:
    if not run.turn.is_streaming:
        run.turn.draft_after = run.last_event


def close_draft(run: Run) -> None:
    run.turn.draft_after = None


# Time and faults


def add_agent_time(run: Run, seconds: float) -> None:
    run.turn.worked_seconds += seconds


def note_call_time(run: Run, seconds: float) -> None:
    """Records a call's duration. Calls run concurrently, so only the longest counts."""
    run.turn.calls_seconds = max(run.turn.calls_seconds, seconds)


def count_fault(run: Run) -> None:
    run.turn.faults += 1


def set_outage(run: Run, outage: AgentOutage | None) -> None:
    run.turn.outage = outage


# Guardrails


def mark_screened(run: Run) -> None:
    run.turn.screened_before = run.turn.segment + 1


def replace_input(run: Run, content: Json) -> None:
    run.input, run.input_changed = content, True
    excerpt_input(run, content)


def begin_review(run: Run, surface_id: str) -> None:
    run.turn.review_id = surface_id


def hold_segment(tx: Tx, run: Run, content: Json) -> None:
    tx.add(HeldSegment(run_id=run.id, content=content))


async def end_review(tx: Tx, run: Run) -> Json:
    """Returns the held segment, or None if the review was of the input."""
    run.turn.review_id = None
    taken = delete(HeldSegment).filter_by(run_id=run.id).returning(HeldSegment.content)
    return await tx.scalar(taken)


# Waiting and ending


def count_pending_surfaces(run: Run, change: int) -> None:
    run.pending_surfaces += change


def set_asking(run: Run, is_asking: bool) -> None:
    run.asking = is_asking


def set_paused(run: Run, is_paused: bool) -> None:
    run.paused = is_paused


def end_after_children(run: Run, verdict: RunOutcome) -> None:
    run.verdict = verdict


INTERRUPTED = "interrupted"


def begin_attempt(tx: Tx, run: Run) -> None:
    end_attempt(tx, run, error=INTERRUPTED)  # an attempt that is still open has lost its worker
    run.turn.attempt += 1
    if run.protocol is Protocol.A2A:  # the agent may make new calls during the request
        run.turn.awaits_children = 0
    if run.protocol is not Protocol.CALL:
        run.turn.attempt_began_at = now()


def current_attempt(run: Run) -> SegmentAttempt | None:
    """Returns the attempt in flight, if any. Its row is stored only when it ends."""
    if run.turn.attempt_began_at is None:
        return None
    return SegmentAttempt(
        run_id=run.id,
        attempt=run.turn.attempt,
        segment=run.turn.segment + 1,
        began_at=run.turn.attempt_began_at,
    )


def end_attempt(tx: Tx, run: Run, usage: Sequence[Usage] = (), error: str | None = None) -> None:
    if attempt := current_attempt(run):
        attempt.ended_at, attempt.usage, attempt.error = now(), list(usage), error
        run.turn.attempt_began_at = None
        tx.add(attempt)


# Runs of one call


def describe_caller(run: Run, *, runs_it: bool, wants_progress: bool) -> None:
    run.runs_in_caller, run.wants_progress = runs_it, wants_progress


def mark_preview(run: Run, chain: list[str], retention: Retention | None) -> None:
    """Gives a new run the rights and the retention of the run whose card it is for."""
    run.is_preview, run.chain = True, chain
    run.expiry = RunRetention(run_id=run.id, policy=retention) if retention else None


def excerpt_input(run: Run, content: str | list[JsonObject]) -> None:
    excerpt = excerpt_of(content)
    run.input_excerpt = None if excerpt == content else excerpt


def join_caller_session(run: Run) -> None:
    run.in_caller_session = True
