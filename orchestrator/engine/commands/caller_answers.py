"""Turns the stored state of a call into the answer of `/api/calls`."""

from orchestrator.domain import json
from orchestrator.domain.calls import CallStatus, ToolResult
from orchestrator.domain.json import JsonObject
from orchestrator.domain.runs import Failure
from orchestrator.engine.calls import replies
from orchestrator.engine.calls.tables import Call, CallerCall, CallResult
from orchestrator.engine.commands.caller_schemas import CallAnswer
from orchestrator.engine.commands.single_call_runs import RESTING, final_result
from orchestrator.engine.runs.tables import Run
from orchestrator.infra.db.database import Tx


async def answer_of(
    tx: Tx, row: CallerCall, run: Run, call: Call | None, *, was_admitted: bool = False
) -> CallAnswer:
    """There is no call before guardrails have read its arguments, or after erasure."""
    state: JsonObject = {"status": "waiting", "waiting_for": _waiting_for(run, call)}
    if was_admitted:
        state = {"status": "run"}
    elif run.finished_at or (call and call.status is CallStatus.SETTLED):
        stored = await tx.get(CallResult, call.id) if call else None
        result = final_result(stored.result if stored else None, run.error, erased=bool(run.erased))
        state = {"status": "finished", **_outcome(result, was_edited=bool(call and call.edit))}
    return CallAnswer(
        id=run.id,
        run_id=run.id,
        tool=row.tool_name,
        arguments=call.arguments if call else {},
        attempt=call.attempt if call else 0,
        **state,
    )


def _waiting_for(run: Run, call: Call | None) -> str:
    status = call.status if call and run.runs_in_caller else None
    if status is CallStatus.EXECUTING:
        return "report"
    if run.status in RESTING:
        return "person"
    return "caller" if status in (CallStatus.DECLARED, CallStatus.WAITING) else "server"


def _outcome(result: ToolResult, *, was_edited: bool) -> JsonObject:
    if result.is_error:
        return {"error": json.parse(result.content[0]["text"])["error"]}
    # The notice of an edit is for a model. This caller is given the arguments themselves.
    content = result.content[1:] if was_edited else result.content
    text = replies.text_of(ToolResult(content=content))
    if result.result_error:
        return {"result": text, "result_error": Failure(code=result.result_error, message=text)}
    if result.structured is not None or not content:
        return {"result": result.structured}
    return {"result": text if all(block.get("type") == "text" for block in content) else content}
