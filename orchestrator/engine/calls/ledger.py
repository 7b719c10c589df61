"""Declares calls, and settles them with a result and an audit event. Requires the run's lock."""

import secrets
from collections.abc import Sequence
from datetime import timedelta

from sqlalchemy import bindparam, exists, select
from sqlalchemy.exc import NoResultFound

from orchestrator.domain import json
from orchestrator.domain.calls import CallError, CallStatus, HeldReply, ToolResult
from orchestrator.domain.clock import now
from orchestrator.domain.json import JsonObject
from orchestrator.domain.messages import Message, ToolCall
from orchestrator.domain.principals import SYSTEM, agent_actor
from orchestrator.domain.runs import Failure, Protocol
from orchestrator.domain.temporal import CallKey, Wait
from orchestrator.engine.calls import large_results, replies, transitions
from orchestrator.engine.calls.tables import Call, CallResult
from orchestrator.engine.runs import events, queries, stream, transcript
from orchestrator.engine.runs.tables import Part, Run
from orchestrator.engine.runs.transitions import note_call_time
from orchestrator.infra.audit import trail
from orchestrator.infra.db.database import Tx
from orchestrator.infra.db.prepared import Query
from orchestrator.infra.db.tables import new_id

_LONGEST_NAME = 128
_FEW_CALLS = 8
_LOCKED_CALL = queries.with_lock(
    select(Run, Call)
    .join(Call, Call.run_id == Run.id)
    .where(Call.segment == bindparam("segment"), Call.position == bindparam("position")),
    Call,
)
_CALL = select(Call).filter_by(id=bindparam("id")).execution_options(populate_existing=True)
_HAS_UNKNOWN_WRITES = Query(
    select(exists().where(Call.conversation == bindparam("conversation"), Call.maybe_ran)),
    usually=False,
)
_UNKNOWN_WRITES = select(Call.arguments).where(
    Call.conversation == bindparam("conversation"),
    Call.maybe_ran,
    Call.tool_name == bindparam("tool"),
    Call.id != bindparam("id"),
)
_QUOTES_THE_TOOL = (CallError.TOOL_ERROR, CallError.DELEGATION_FAILED)


def declare(tx: Tx, run: Run, position: int, declared: ToolCall, *, unoffered: bool) -> None:
    arguments, unreadable = _parse_arguments(declared.function.arguments)
    tx.add(
        Call(
            id=new_id(),
            run_id=run.id,
            segment=run.turn.segment,
            position=position,
            conversation=run.conversation,
            declared_id=declared.id,
            tool_name=declared.function.name[:_LONGEST_NAME],
            arguments=arguments,
            unreadable=unreadable,
            unoffered=unoffered,
            salt=secrets.token_hex(16),
            status=CallStatus.DECLARED,
            created_at=now(),
            edit=None,
            elicitation=None,
            guardrails=None,
        )
    )


def _parse_arguments(text: str) -> tuple[JsonObject, str | None]:
    try:
        arguments = json.parse_exact(text)
    except ValueError as error:
        return {}, f"The arguments are not usable JSON: {error}."
    if isinstance(arguments, dict):
        return arguments, None
    return {}, "The arguments must be a JSON object."


async def lock(tx: Tx, key: CallKey) -> tuple[Run, Call]:
    if tx.is_optimistic:
        run = await queries.lock(tx, key.run_id)
        return run, await _at(tx, run, key.segment, key.position)
    place = {"id": key.run_id, "segment": key.segment, "position": key.position}
    run, call = (await tx.execute(_LOCKED_CALL, place)).one()
    if call.has_optional_rows:
        # The statement may have waited for the lock, so its joined rows may be stale.
        call = (await tx.scalars(_CALL, {"id": call.id})).one()
    return run, call


async def _at(tx: Tx, run: Run, segment: int, position: int) -> Call:
    call = await tx.find(Call, run_id=run.id, segment=segment, position=position)
    if call is None:
        raise NoResultFound("The segment declared no such call")
    return call


async def unsettled(tx: Tx, run: Run) -> list[Call]:
    query = select(Call).filter_by(run_id=run.id, segment=run.turn.segment, settled_at=None)
    return list(await tx.scalars(query.order_by(Call.position)))


async def any_undecided(tx: Tx, run: Run) -> bool:
    turn = run.turn
    if tx.is_optimistic and turn.declared_calls <= _FEW_CALLS:
        calls = [await _at(tx, run, turn.segment, at) for at in range(turn.declared_calls)]
        return any(call.is_undecided for call in calls)
    undecided = exists().where(
        Call.run_id == run.id, Call.segment == turn.segment, Call.is_undecided
    )
    return bool(await tx.scalar(select(undecided)))


def add_work(run: Run, call: Call, seconds: float) -> None:
    call.worked_seconds += seconds
    if call.segment == run.turn.segment:
        note_call_time(run, call.worked_seconds)


async def repeats_unknown_write(tx: Tx, call: Call) -> bool:
    if not await tx.assume(_HAS_UNKNOWN_WRITES, conversation=call.conversation):
        return False
    like = {"conversation": call.conversation, "tool": call.tool_name, "id": call.id}
    return call.arguments in (await tx.scalars(_UNKNOWN_WRITES, like)).all()


def succeed(
    tx: Tx, run: Run, call: Call, result: ToolResult, *, message_id: str | None = None
) -> None:
    call.maybe_ran = False
    if call.screens_result:
        transitions.hold_result(call, HeldReply(result=result, message_id=message_id))
        return
    reply = replies.to_message(call, result)
    if run.protocol is Protocol.CALL:
        tx.add(CallResult(call_id=call.id, result=replies.with_edit_notice(call, result)))
    elif large_results.is_large(reply):
        held = HeldReply(result=result, message_id=message_id, is_cleared=True)
        transitions.hold_result(call, held)
        return
    settle(tx, run, call, reply, message_id)


def settle_unusable(
    tx: Tx,
    run: Run,
    call: Call,
    code: CallError,
    cause: str,
    *,
    content: Sequence[JsonObject] = (),
    message_id: str | None = None,
) -> None:
    """Settles a call that ran but returned an unusable result. A read fails; a write succeeds."""
    if call.read_only:
        fail(tx, run, call, code, f"The tool ran. {cause}", message_id=message_id)
    else:
        succeed(tx, run, call, ToolResult.unusable(code, cause, content), message_id=message_id)


def fail(
    tx: Tx, run: Run, call: Call, code: CallError, message: str, *, message_id: str | None = None
) -> None:
    """Fails the call. A write that may have run always gets the code `outcome_unknown`."""
    if call.maybe_ran:
        code = CallError.OUTCOME_UNKNOWN
        message = f"The call may or may not have taken effect; do not repeat it. {message}"
    if call.screens_result and code in _QUOTES_THE_TOOL:
        said = ToolResult(content=[{"type": "text", "text": message}])
        transitions.hold_result(call, HeldReply(result=said, error=code, message_id=message_id))
        return
    call.error = code
    failure = Failure(code=code, message=f"{replies.edit_notice(call)}{message}")
    if run.protocol is Protocol.CALL:
        tx.add(CallResult(call_id=call.id, result=ToolResult.failure(code, failure.message)))
    settle(tx, run, call, transcript.failed_call(call.declared_id, failure), message_id)


def cancel(tx: Tx, run: Run, call: Call) -> None:
    fail(tx, run, call, CallError.CANCELLED, "The run was cancelled.")


def delay(tx: Tx, run: Run, call: Call, seconds: float, cause: str) -> Wait:
    """Makes the call wait, as for a rate limit, and audits the delay."""
    until = now() + timedelta(seconds=seconds)
    data = {"callId": call.id, "until": until.isoformat(), "cause": cause}
    trail.record(tx, run.scope, trail.EventType.TOOL_DELAYED, SYSTEM, data, tool=call.tool_name)
    return Wait(seconds=seconds)


def settle(tx: Tx, run: Run, call: Call, reply: Message, message_id: str | None) -> None:
    if message_id:
        reply = reply.model_copy(update={"id": message_id})
    transitions.move(call, CallStatus.SETTLED)
    call.settled_at = now()
    transitions.forget_answers(call)
    if call.guardrails:
        call.guardrails.held = None
    transcript.add(tx, run, call.segment, Part.RESULTS, reply, call.position)
    stream.append(tx, run, events.call_result(reply))
    data = {
        "callId": call.id,
        "status": "failed" if call.error else "succeeded",
        "error": call.error,
        "resultError": (reply.metadata or {}).get("resultError"),
        "attempts": call.attempt,
        "evaluationId": run.evaluation_id,
    }
    actor = agent_actor(run.agent_id)
    trail.record(tx, run.scope, trail.EventType.TOOL_RESULT, actor, data, tool=call.tool_name)
