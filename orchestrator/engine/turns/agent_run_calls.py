"""Calls that an agent runs itself, after a pause. They too get exactly one result."""

from collections.abc import Collection

from orchestrator.domain.calls import CallError
from orchestrator.domain.messages import Message
from orchestrator.domain.runs import Failure
from orchestrator.engine.runs import events, stream, transcript, transitions
from orchestrator.engine.runs.tables import Part, Run
from orchestrator.infra.db.database import Tx


def answer(tx: Tx, run: Run, result: Message) -> None:
    segment = transitions.close_own_call(run, result.tool_call_id or "")
    transcript.add(tx, run, segment, Part.RESULTS, result)
    stream.append(tx, run, events.call_result(result))


def close(tx: Tx, run: Run, keeping: Collection[str | None]) -> None:
    failure = Failure(code=CallError.CANCELLED, message="The agent gave this call no result.")
    for call_id in run.turn.open_own_calls:
        if call_id not in keeping:
            answer(tx, run, transcript.failed_call(call_id, failure))
