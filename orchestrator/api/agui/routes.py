"""The AG-UI route. It submits a request's answers, runs its new message and streams the session."""

from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Annotated

from fastapi import Header
from sqlalchemy import bindparam, update
from sqlalchemy.dialects.postgresql import insert
from sse_starlette import EventSourceResponse

from orchestrator.api import routing
from orchestrator.api.agui import answers, legacy, page, threads
from orchestrator.api.agui.schemas import RunAgentInput
from orchestrator.api.agui.streaming import ThreadStream
from orchestrator.api.agui.tables import Exchange, Thread
from orchestrator.api.routing import Actor
from orchestrator.api.services import Services, ServicesDep
from orchestrator.api.sse import event_stream
from orchestrator.domain.artifacts import without_details
from orchestrator.domain.clock import now
from orchestrator.domain.errors import Conflict, Invalid, Problem
from orchestrator.domain.json import Json, JsonObject, digest, is_same
from orchestrator.domain.model import parse_model
from orchestrator.engine.commands.start import RunRequest, runnable_agent
from orchestrator.engine.runs import events
from orchestrator.infra.db.database import Tx
from orchestrator.infra.db.prepared import Query

router = routing.router("ag-ui")

_NEW_EXCHANGE = insert(Exchange).values(
    thread_key=bindparam("thread"),
    key=bindparam("request"),
    answers_digest=bindparam("answers"),
    since=bindparam("start"),
    created_at=bindparam("now"),
)
_RECORD_EXCHANGE = Query(
    update(Thread)
    .add_cte(_NEW_EXCHANGE.on_conflict_do_nothing().cte())
    .filter_by(key=bindparam("thread"))
    .values(is_streaming=True)
)


@dataclass(frozen=True)
class _NewInput:
    """The parts of a request that the thread has not seen yet."""

    run: RunRequest | None
    message_id: str | None
    results: dict[str, JsonObject]


@router.post("/agents/{id}/ag-ui", response_class=EventSourceResponse)
async def run_over_ag_ui(
    services: ServicesDep,
    actor: Actor,
    id: str,
    body: RunAgentInput,
    traceparent: Annotated[str | None, Header()] = None,
    tracestate: Annotated[str | None, Header()] = None,
) -> EventSourceResponse:
    """The agent, governed, as a standard AG-UI endpoint. Pauses are interrupts."""
    answers_digest = digest([[each.dump() for each in body.resume or ()], body.a2ui_action])

    async def read_thread(tx: Tx) -> tuple[Thread, _NewInput, Exchange | None, Json]:
        agent = await runnable_agent(tx, actor, id)
        thread, is_blank = await threads.find_or_add(tx, actor, agent.id, body.thread_id)
        requested = _requested_run(agent.id, thread, body)
        new = requested if is_blank else await _new_input(tx, thread, body, requested)
        earlier = None if is_blank else await tx.get(Exchange, (thread.key, digest(body.run_id)))
        if earlier and (new.run or new.results or earlier.answers_digest != answers_digest):
            message = "That `runId` was used for another request. Give each request its own."
            raise Conflict(message, code="idempotency_conflict")
        if not (new.run or body.resume or await _has_current_run(tx, thread)):
            raise Invalid("There is nothing to run. End `messages` with a new user message.")
        return thread, new, earlier, None if is_blank else await threads.state(tx, thread)

    thread, new, earlier, state = await services.database.step(read_thread)
    opening = [] if state is None or is_same(state, body.state) else [events.state_snapshot(state)]
    if earlier:
        return _stream(
            body, thread, opening, ThreadStream(services, thread, earlier.since, resync=True)
        )
    page_input, left_out = page.read(body) if new.run else (None, [])
    submitter = answers.AnswerSubmitter(services, actor, thread)
    try:
        await submitter.submit_all(body, new.results)
    except Problem as problem:
        refusal = {"type": "RUN_ERROR", "code": problem.code, "message": problem.detail}
        return _stream(body, thread, [refusal])
    if new.run:
        key = f"ag-ui:{thread.key}:{new.message_id}"
        await services.starter.start(
            actor,
            new.run,
            key,
            traceparent=traceparent,
            tracestate=tracestate,
            message_id=new.message_id,
            page=page_input,
        )
    await _record_exchange(services, thread, digest(body.run_id), answers_digest)
    is_read_only = not (new.run or new.results or body.resume)
    response = ThreadStream(
        services, thread, thread.position, resync=thread.is_streaming or is_read_only
    )
    return _stream(body, thread, opening + left_out + submitter.notices, response)


def _requested_run(agent_id: str, thread: Thread, body: RunAgentInput) -> _NewInput:
    """Builds a run request from the last message, even if the thread already has that message."""
    if (last_message := body.trailing_user_message) is None:
        return _NewInput(None, None, {})
    fields = {
        "agentId": agent_id,
        "sessionId": thread.session_id,
        "input": last_message.content,
        "clientTools": [tool.declared() for tool in body.tools or ()],
        "ifBusy": "enqueue",
    }
    return _NewInput(parse_model(RunRequest, fields), last_message.id, {})


async def _new_input(
    tx: Tx, thread: Thread, body: RunAgentInput, requested: _NewInput
) -> _NewInput:
    known = await threads.message_ids(tx, thread)
    pending = await threads.pending(tx, thread)
    results = answers.tool_results(body.messages, pending, known)
    if requested.run is None:
        return _NewInput(None, None, results)
    started = await threads.run_started_by(tx, thread, requested.message_id)
    as_given = started and not (started.input_changed or started.erased)
    sent = without_details(requested.run.input_content)
    if started and as_given and without_details(started.input) != sent:
        message = (
            "An earlier message has that id. History cannot be edited: give this one a new id."
        )
        raise Conflict(message, code="message_id_reused")
    if started or requested.message_id in known:
        return _NewInput(None, None, results)
    return _NewInput(
        requested.run, requested.message_id, answers.abandoned_results(pending) | results
    )


async def _has_current_run(tx: Tx, thread: Thread) -> bool:
    current = threads.runs_of(thread).filter_by(number=thread.position.run_number)
    return await tx.scalar(current) is not None


async def _record_exchange(
    services: Services, thread: Thread, key: str, answers_digest: str
) -> None:
    """Records the request. This comes after its effects, each of which is safe to repeat."""
    await services.database.fetch(
        _RECORD_EXCHANGE,
        thread=thread.key,
        request=key,
        answers=answers_digest,
        start=thread.position,
        now=now(),
    )


def _stream(
    body: RunAgentInput, thread: Thread, opening: list[JsonObject], rest: ThreadStream | None = None
) -> EventSourceResponse:
    ids = {"threadId": body.thread_id, "runId": body.run_id}
    # A client before 1.0 would add a second copy of a tool result that it already has.
    no_echo = {message.id for message in body.messages} if body.is_legacy else set()

    def framed(event: JsonObject) -> tuple[None, JsonObject]:
        event = event | ids if event["type"] in ("RUN_STARTED", "RUN_FINISHED") else event
        return None, legacy.downgrade(event) if body.is_legacy else event

    async def frames() -> AsyncIterator[tuple[None, JsonObject]]:
        about = {"protocolVersion": "1.0", "metadata": {"sessionId": thread.session_id}}
        for event in [{"type": "RUN_STARTED", **about}, *opening]:
            yield framed(event)
        if rest:
            async for event in rest.events():
                if not (event["type"] == "TOOL_CALL_RESULT" and event["messageId"] in no_echo):
                    yield framed(event)

    return event_stream(frames())
