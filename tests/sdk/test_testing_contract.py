"""ContractTestSuite passes sound agents, and names the fault of each broken one."""

import asyncio
import json
import socket

import pytest
from starlette.applications import Starlette
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from agentic_sdk import AgenticAgent, create_server, done, request_tools, text_surface, tool_call
from agentic_sdk.testing import ContractTestSuite
from tests.support.serving import serve_in_thread

HEALTH, CARD, ONE, TWO, ERRORS = NAMES = [
    "Health endpoint",
    "Agent card",
    "AG-UI message processing",
    "Multi-turn conversation",
    "Error handling",
]
GOOD_CARD = {
    "name": "a",
    "description": "b",
    "version": "1",
    "url": "http://127.0.0.1/",
    "capabilities": {},
    "skills": [],
}


class Follows(AgenticAgent):
    def __init__(self, step):
        self.step = step

    async def on_turn(self, request):
        return self.step(request)


async def failures(app, **options):
    with serve_in_thread(app) as url:
        results = await ContractTestSuite(url, **options).run_all()
    assert [result.name for result in results] == NAMES
    assert all(result.passed == (result.error is None) for result in results)
    return {result.name: result.error for result in results if not result.passed}


def by_hand(change=lambda events: events, *, card=GOOD_CARD, health=200, refusal=400, hangs=False):
    """An agent without the SDK, whose events `change` may spoil."""

    async def run(request):
        try:
            body = await request.json()
            ids = {"threadId": body["threadId"], "runId": body["runId"]}
        except (ValueError, KeyError):
            return Response(status_code=refusal)
        while hangs and not await request.is_disconnected():  # noqa: ASYNC110
            await asyncio.sleep(0.05)
        it = {"messageId": body["runId"]}
        events = [
            {"type": "RUN_STARTED", **ids},
            {"type": "TEXT_MESSAGE_START", **it},
            {"type": "TEXT_MESSAGE_CONTENT", **it, "delta": "Hi"},
            {"type": "TEXT_MESSAGE_END", **it},
            {"type": "RUN_FINISHED", **ids},
        ]
        frames = (each if isinstance(each, str) else json.dumps(each) for each in change(events))
        return Response("".join(f"data: {f}\n\n" for f in frames), media_type="text/event-stream")

    return Starlette(
        routes=[
            Route("/health", lambda _: Response(status_code=health)),
            Route("/.well-known/agent.json", lambda _: JSONResponse(card)),
            Route("/ag-ui", run, methods=["POST"]),
        ]
    )


def call(arguments):
    return {"type": "TOOL_CALL_CHUNK", "toolCallId": "c", "toolCallName": "t", "delta": arguments}


@pytest.mark.parametrize(
    "step",
    [
        lambda _: done("Hi"),
        lambda r: done("No luck") if r.tool_results else request_tools(tool_calls=[tool_call("t")]),
        lambda r: done("Thanks") if "hitl_response" in r.context else text_surface("Which?"),
    ],
    ids=["replies", "calls", "asks"],
)
async def test_an_agent_of_the_sdk_passes(step):
    assert await failures(create_server(Follows(step))) == {}


async def test_an_agent_without_the_sdk_passes():
    assert await failures(by_hand()) == {}


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        (lambda e: [], "no events"),
        (lambda e: e[1:], "not RUN_STARTED"),
        (lambda e: e[:-1], "ended before RUN_FINISHED"),
        (lambda e: [*e, e[2]], "after the run had ended"),
        (lambda e: [e[0], e[2], e[1], *e[3:]], "outside TEXT_MESSAGE_START"),
        (lambda e: [*e[:3], e[4]], "before TEXT_MESSAGE_END"),
        (lambda e: [e[0] | {"threadId": "other"}, *e[1:]], "threadId"),
        (lambda e: [*e[:2], e[2] | {"delta": 7}, *e[3:]], "no `delta`"),
        (lambda e: [e[0], "{oops", e[4]], "not JSON"),
        (lambda e: [e[0], [], e[4]], "no `type`"),
        (lambda e: [e[0], {"type": "STATE_SNAPSHOT"}, e[4]], "lacks a field"),
        (lambda e: [e[0], call("[1]"), e[4]], "not a JSON object"),
        (lambda e: [e[0], e[4]], "no text, tool call or question"),
    ],
)
async def test_a_spoilt_stream_fails(change, complaint):
    assert complaint in (await failures(by_hand(change)))[ONE]


@pytest.mark.parametrize(
    ("fault", "check", "complaint"),
    [
        ({"health": 503}, HEALTH, "HTTP 503"),
        ({"card": GOOD_CARD | {"skills": None}}, CARD, "`skills`"),
        ({"card": []}, CARD, "not a JSON object"),
        ({"refusal": 500}, ERRORS, "HTTP 500"),
        ({"refusal": 200}, ERRORS, "HTTP 200"),
        ({"change": lambda e: [each | {"messageId": "m"} for each in e]}, TWO, "again"),
    ],
)
async def test_a_fault_fails_its_own_check_alone(fault, check, complaint):
    failed = await failures(by_hand(**fault))
    assert list(failed) == [check]
    assert complaint in failed[check]


async def test_an_agent_that_raises_on_its_second_turn_fails_only_there():
    agent = Follows(lambda request: done(["Hi"][len(request.messages) - 1]))
    failed = await failures(create_server(agent))
    assert list(failed) == [TWO]
    assert "IndexError" in failed[TWO]


async def test_an_agent_that_hangs_fails_in_time():
    assert "within 0.3 s" in (await failures(by_hand(hangs=True), timeout=0.3))[ONE]


async def test_every_check_fails_where_nothing_listens():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        results = await ContractTestSuite(f"http://127.0.0.1:{held.getsockname()[1]}").run_all()
    assert ["Check that the agent runs" in result.error for result in results] == [True] * 5
