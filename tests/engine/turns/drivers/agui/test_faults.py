import asyncio
import socket

import pytest
from starlette.responses import JSONResponse

from orchestrator.domain.segments import AgentFault
from tests.support.agents import (
    Gate,
    await_approval,
    call,
    calls,
    event,
    fail,
    finish,
    interrupt,
    interrupts,
    raw,
    say,
    state,
    status,
    truncated,
)

UNREACHABLE, ERROR, PROTOCOL = "agent_unreachable", "agent_error", "agent_protocol_error"
BAD_SURFACE = {
    "updateComponents": {
        "surfaceId": "s",
        "components": [{"id": "root", "component": "Launcher", "action": {}}],
    }
}


def patch(*operations):
    return event("STATE_DELTA", delta=list(operations))


async def crash(_body):
    yield say("half")
    raise RuntimeError("the agent's process fails")


async def endless_line(_body):
    yield b"data: "
    while True:
        yield b"x" * 65536
        await asyncio.sleep(0)


async def fault_of(chat):
    with pytest.raises(AgentFault) as caught:
        await chat.say()
    return caught.value


FAULTS = {
    "HTTP 503": (UNREACHABLE, status(503)),
    "HTTP 429": (UNREACHABLE, status(429)),
    "HTTP 408": (UNREACHABLE, status(408)),
    "HTTP 401": (ERROR, status(401)),
    "HTTP 422": (ERROR, status(422)),
    "redirects": (ERROR, status(307)),
    "cancelled": (ERROR, finish(outcome={"type": "cancelled"})),
    "application/json": (PROTOCOL, JSONResponse({})),
    "ended before RUN_FINISHED": (PROTOCOL, truncated(say("half"))),
    "stream ended": (PROTOCOL, truncated(b'data: {"type": "RUN_FINI')),
    "crash": (PROTOCOL, crash),
    "not JSON": (PROTOCOL, b"data: {oops\n\n"),
    "recursion": (PROTOCOL, b"data: " + b"[" * 100_000 + b"\n\n"),
    "with a type": (PROTOCOL, raw(b"data: [1]\n\n")),
    "delta of TEXT_MESSAGE_CONTENT": (PROTOCOL, event("TEXT_MESSAGE_CONTENT", delta=1)),
    "toolCallName": (PROTOCOL, event("TOOL_CALL_CHUNK", toolCallId="1")),
    "not open": (PROTOCOL, event("TOOL_CALL_ARGS", toolCallId="1", delta="{}")),
    "two tool calls": (PROTOCOL, [call("a"), call("b")]),
    "128 tool calls": (PROTOCOL, calls(*[("a", {})] * 129)),
    "16 questions": (PROTOCOL, interrupts(*({"id": str(n)} for n in range(17)))),
    "needs interrupts": (PROTOCOL, interrupts()),
    "outcome 'later'": (PROTOCOL, finish(outcome={"type": "later"})),
    "not finite": (PROTOCOL, state({"x": float("nan")})),
    "remove at /x": (PROTOCOL, patch({"op": "remove", "path": "/x"})),
    "Launcher": (PROTOCOL, await_approval(BAD_SURFACE)),
    "response schema": (PROTOCOL, interrupt(responseSchema={"type": "colour"})),
}


@pytest.mark.parametrize("words", FAULTS)
async def test_a_fault_has_its_code_and_names_its_cause(talk, words):
    code, step = FAULTS[words]
    chat = talk(step)
    fault = await fault_of(chat)
    assert fault.code == code
    assert words in fault.message
    assert len(chat.agent.requests) == (2 if words == "HTTP 422" else 1)


DOUBLING = [{"op": "copy", "from": "/a", "path": "/a/-"}] * 60
LIMITS = [
    ("event_bytes", "in one event", endless_line),
    ("stream_bytes", "in one response", [event("RAW", event="x" * 1000)] * 200),
    ("output_bytes", "of output", say(*["é" * 1000] * 60)),
    ("state_bytes", "of state", state("x" * 200_000)),
    ("state_bytes", "copied by patches", [state({"a": ["x"]}), patch(*DOUBLING)]),
]


@pytest.mark.parametrize(("limit", "unit", "step"), LIMITS)
async def test_a_stream_past_a_limit_is_refused(talk, limit, unit, step):
    fault = await fault_of(talk(step, **{limit: 100_000}))
    assert fault.code == PROTOCOL
    assert f"100,000 bytes {unit}" in fault.message


async def test_the_most_calls_and_questions_allowed_work(talk):
    asked = interrupts(*({"id": str(n)} for n in range(16)))
    segment = await talk([calls(*[("a", {})] * 128), asked]).say()
    assert (len(segment.calls), len(segment.questions)) == (128, 16)


async def test_a_silent_agent_is_unreachable(talk):
    fault = await fault_of(talk(Gate(), silence_seconds=0.1))
    assert fault.code == UNREACHABLE
    assert "nothing for 0.1 s" in fault.message


async def test_a_refused_connection_is_unreachable(talk):
    chat = talk()
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        chat.url = f"http://127.0.0.1:{not_listening.getsockname()[1]}"
        assert (await fault_of(chat)).code == UNREACHABLE


async def test_the_agents_error_keeps_its_words_and_usage_but_no_secret(talk):
    chat = talk(fail("bad t0ken, qu3ry or pa55word\0", code="AUTH", usage=[{"inputTokens": 5}]))
    chat.url = chat.url.replace("//", "//user:pa55word@") + "?key=qu3ry"
    chat.headers = {"X-Auth": "Bearer t0ken"}
    fault = await fault_of(chat)
    assert fault.message.strip() == "The agent failed (AUTH): bad [hidden], [hidden] or [hidden]"
    assert (fault.code, fault.usage[0].total_tokens) == (ERROR, 5)


@pytest.mark.parametrize("value", ["s3cret\n", "s3crét\ud800"])
async def test_an_invalid_header_is_named_without_its_value(talk, value):
    chat = talk([])
    chat.headers = {"X-Key": value}
    message = (await fault_of(chat)).message
    assert "headers" in message
    assert "s3cr" not in message


async def test_cancelling_hangs_up_on_the_agent(talk):
    gate = Gate()
    turn = asyncio.create_task(talk(say("half", gate)).say())
    await gate.reached()
    turn.cancel()
    with pytest.raises(asyncio.CancelledError):
        await turn
    await gate.abandoned()


async def test_an_agent_that_lingers_after_finishing_does_not_hold_the_segment(talk):
    segment = await talk(raw(say("done"), finish(), Gate())).say()
    assert segment.messages[0].text == "done"
