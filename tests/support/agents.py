"""Scripted AG-UI agents on a real HTTP server.

    with AgentServer() as server:
        agent = server.add(call("refund", {"amount": 5}), echo_results)

Each request consumes the agent's next step, and the last step repeats. A step is any of these,
or a list of them: an event, a `Gate`, bytes to send as they are, or a function of the request
body that returns or (asynchronously) yields more. RUN_STARTED and RUN_FINISHED are added, except
to `raw(...)` and `truncated(...)`. A Starlette response, such as `status(503)`, is sent as it is.
"""

import asyncio
import inspect
import json
import threading
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import dataclass, field
from uuid import uuid4

from starlette.applications import Starlette
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from tests.support.serving import serve_in_thread
from tests.support.stack import WAIT

GOVERNANCE = "urn:agentic-platform:governance:v1"


class Gate:
    """Holds a stream where it stands in a step, until the test opens it."""

    def __init__(self):
        self._reached = threading.Event()
        self._abandoned = threading.Event()
        self._opened = Future()
        self._opened.set_running_or_notify_cancel()

    def open(self):
        if not self._opened.done():
            self._opened.set_result(None)

    def wait_reached(self, seconds=WAIT):
        assert self._reached.wait(seconds), "no stream reached the gate"

    def wait_abandoned(self, seconds=30):
        assert self._abandoned.wait(seconds), "the caller did not hang up"

    async def reached(self):
        await asyncio.to_thread(self.wait_reached)

    async def abandoned(self):
        await asyncio.to_thread(self.wait_abandoned)

    async def hold(self):
        self._reached.set()
        try:
            await asyncio.wrap_future(self._opened)
        except asyncio.CancelledError:
            self._abandoned.set()
            raise


@dataclass
class _Unframed:
    parts: tuple
    started: bool


def raw(*parts):
    """Exactly these events or bytes."""
    return _Unframed(parts, started=False)


def truncated(*parts):
    """A run that starts and never finishes."""
    return _Unframed(parts, started=True)


def status(code):
    return Response(status_code=code)


def event(kind, **fields):
    return {"type": kind, **fields}


def say(*deltas, id=None):
    """One message. A `Gate` may stand between its deltas."""

    def events(_body):
        message = {"messageId": id or uuid4().hex}
        content = [
            event("TEXT_MESSAGE_CONTENT", delta=delta, **message)
            if isinstance(delta, str)
            else delta
            for delta in deltas
        ]
        start = event("TEXT_MESSAGE_START", role="assistant", **message)
        return [start, *content, event("TEXT_MESSAGE_END", **message)]

    return events


def call(name, args=None, id="call_1", **fields):
    """One tool call. Arguments given as a string are sent as they are."""
    delta = args if isinstance(args, str) else json.dumps(args or {})
    return [
        event("TOOL_CALL_START", toolCallId=id, toolCallName=name, **fields),
        event("TOOL_CALL_ARGS", toolCallId=id, delta=delta),
        event("TOOL_CALL_END", toolCallId=id),
    ]


def calls(*pairs):
    """Parallel calls from (name, arguments) pairs, with the ids call_1, call_2 and so on."""
    return [call(name, args, id=f"call_{n}") for n, (name, args) in enumerate(pairs, 1)]


def result(content, id="call_1"):
    """The result of a call that the agent ran itself."""
    return event("TOOL_CALL_RESULT", messageId=uuid4().hex, toolCallId=id, content=content)


def echo_results(body):
    """Says the content of the latest run of tool messages, one a line."""
    lines = []
    for message in reversed(body["messages"]):
        if message["role"] == "tool":
            content = message["content"]
            lines.insert(0, content if isinstance(content, str) else json.dumps(content))
        elif lines:
            break
    return say("\n".join(lines))


def each_run(step):
    """Takes this step in every run, and then says its results."""
    return lambda body: echo_results if body["messages"][-1]["role"] == "tool" else step


def state(snapshot):
    return event("STATE_SNAPSHOT", snapshot=snapshot)


def finish(**fields):
    """A RUN_FINISHED with more fields, such as `usage`."""
    return lambda body: event(
        "RUN_FINISHED", threadId=body["threadId"], runId=body["runId"], **fields
    )


def fail(message, **fields):
    return event("RUN_ERROR", message=message, **fields)


def interrupts(*entries):
    return finish(outcome={"type": "interrupt", "interrupts": list(entries)})


def interrupt(message="Go on?", id="int_1", reason="confirmation", **fields):
    return interrupts({"id": id, "reason": reason, "message": message, **fields})


def await_approval(*envelopes):
    """The guide's way to pause."""
    surfaces = [event("CUSTOM", name="a2ui", value=envelope) for envelope in envelopes]
    return [*surfaces, finish(**{GOVERNANCE: {"nextAction": "await_approval"}})]


async def _unfold(part, body):
    if isinstance(part, dict | bytes):
        yield part
    elif isinstance(part, Gate):
        await part.hold()
    elif callable(part):
        async for item in _unfold(part(body), body):
            yield item
    elif inspect.isasyncgen(part):
        async for inner in part:
            async for item in _unfold(inner, body):
                yield item
    else:
        for inner in part:
            async for item in _unfold(inner, body):
                yield item


async def _frames(step, body):
    started = event("RUN_STARTED", threadId=body["threadId"], runId=body["runId"])
    framed = not isinstance(step, _Unframed)
    parts = [started, step, finish()] if framed else [[started] * step.started, step.parts]
    async for item in _unfold(parts, body):
        if isinstance(item, bytes):
            yield item
            continue
        yield f"data: {json.dumps(item)}\n\n"
        if framed and item.get("type") in ("RUN_FINISHED", "RUN_ERROR"):
            return


@dataclass
class ScriptedAgent:
    url: str
    steps: tuple
    requests: list = field(default_factory=list)
    headers: list = field(default_factory=list)
    """One dictionary for each request, with lower-case names."""


class AgentServer(ExitStack):
    def __init__(self, port=0):
        super().__init__()
        self._port = port

    def __enter__(self):
        self._agents = []
        app = Starlette(routes=[Route("/{number:int}", self._respond, methods=["POST"])])
        self.url = self.enter_context(serve_in_thread(app, self._port))
        return self

    def add(self, *steps):
        self._agents.append(ScriptedAgent(f"{self.url}/{len(self._agents)}", steps))
        return self._agents[-1]

    async def _respond(self, request):
        agent = self._agents[request.path_params["number"]]
        body = await request.json()
        step = agent.steps[min(len(agent.requests), len(agent.steps) - 1)]
        agent.headers.append(dict(request.headers))
        agent.requests.append(body)
        if callable(step) and not isinstance(step, Response):
            step = step(body)
        if isinstance(step, Response):
            return step
        return StreamingResponse(_frames(step, body), media_type="text/event-stream")
