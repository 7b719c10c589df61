"""One agent class on the real orchestrator: called by a user, and delegated to."""

# ruff: noqa: F811

import asyncio
import json

import httpx
import pytest

from agentic_sdk import (
    AgentError,
    TokenUsage,
    TrustedPlatform,
    done,
    form_surface,
    picker_surface,
    request_approval,
    request_tools,
    surface_request,
    text_surface,
    tool_call,
)
from tests.sdk.served import answer_in, install, own_run, path, served  # noqa: F401
from tests.support.agents import Gate

BIG = 2**63 + 1
USAGE = TokenUsage(input_tokens=7, output_tokens=3)


@pytest.mark.parametrize("restarts", [False, True], ids=["steady", "restarting"])
def test_it_asks_a_question_and_makes_an_approved_call(user, install, tools, mark, restarts):
    async def refund(request):
        if request.turn_number == 0:
            return text_surface("How much?", message="One question.", state_patch={"to": mark})
        if request.turn_number == 1:
            arguments = {"amount": int(answer_in(request)["value"]), "to": request.context["to"]}
            calls = [tool_call("pay", arguments), tool_call("lookup", {"id": mark})]
            return request_tools("Paying.", tool_calls=calls, token_usage=USAGE)
        return done(f"Done: {request.tool_results[0].output}", token_usage=USAGE)

    agent = install(refund, tools={"pay": {"requireApproval": True}, "lookup": {}})

    run = user.run()
    for context in ({"value": "12"}, {"confirmed": True}):
        assert user.wait(run)["status"] == "awaiting_input"
        (surface,) = user.pending(run)
        if restarts:
            agent.restart()
        assert tools.calls("pay", to=mark) == []
        user.answer(surface, **context)

    assert user.ended(run)["output"] == "Done: paid 12"
    assert own_run(user, run)["usage"]["totalTokens"] == 20
    (paid,), (_,) = tools.calls("pay", to=mark), tools.calls("lookup", id=mark)
    assert run["traceId"] in paid["meta"]["traceparent"]
    first, second, third = agent.requests
    assert {tool.name for tool in first.tools} == {"pay", "lookup"}
    assert second.context["hitl_response"]["respondedBy"] == "requester"
    assert third.tool_results[1].structured == {"id": mark, "status": "shipped"}
    roles = [message.role for message in third.messages]
    assert roles == ["user", "assistant", "user", "assistant", "tool", "tool"]


def test_each_surface_is_answered_and_the_history_grows_by_one_turn(user, install):
    button = {"event": {"name": "urn:a2ui:submit", "context": {"mine": 1}}}
    own = [
        {"id": "root", "component": "Button", "child": "label", "action": button},
        {"id": "label", "component": "Text", "text": "Go"},
    ]
    steps = [
        (picker_surface("Which?", ["a", "b"], message="0"), {"selected": ["b"]}),
        (form_surface("Check", {"tries": 3}, message="1"), {"fields": {"tries": "4"}}),
        (surface_request(own, message="2", state_patch={"big": BIG}), {"mine": 1}),
        (request_approval("approval", message="3"), {"confirmed": False}),
    ]

    async def ask(request):
        return steps[request.turn_number][0] if request.turn_number < 4 else done("4")

    agent = install(ask)

    run = user.run()
    for _, context in steps:
        user.wait(run)
        (surface,) = user.pending(run)
        assert next(iter(context)) in json.dumps(surface["envelopes"])
        user.answer(surface, **context)

    assert user.ended(run)["output"] == "4"
    assert [answer_in(request) for request in agent.requests[1:]] == [it for _, it in steps]
    assert [len(request.messages) for request in agent.requests] == [1, 3, 5, 7, 9]
    last = agent.requests[-1]
    assert last.context["big"] == BIG
    assert "hitl_surface" not in last.context
    said = user.messages(own_run(user, run), "assistant")
    # Over A2A, a question's prompt follows the words before it.
    assert [message["content"].split("\n\n")[0] for message in said] == ["0", "1", "2", "3", "4"]


@pytest.mark.parametrize("path", ["called", "called over A2A"])
def test_a_two_phase_agent_answers_a_second_question(user, install):
    async def research(request):
        if request.context.get("phase") == "searching":
            count = request.context["count"] + 1
            return done(f"Found {request.tool_results[0].output}", state_patch={"count": count})
        patch = {"phase": "searching", "count": request.context.get("count", 0)}
        search = tool_call("echo", {"text": request.messages[-1].content}, id="search")
        return request_tools("Searching.", tool_calls=[search], state_patch=patch)

    agent = install(research, tools={"echo": {}})

    first = user.run("owls")
    second = user.run("bats", sessionId=first["sessionId"])
    elsewhere = user.run("cats")

    outputs = [run["output"] for run in (first, second, elsewhere)]
    assert outputs == ["Found owls", "Found bats", "Found cats"]
    seen = [(it.turn_number, len(it.messages), it.context.get("count")) for it in agent.requests]
    assert seen == [(0, 1, None), (1, 3, 0), (0, 5, 1), (1, 7, 1), (0, 1, None), (1, 3, 0)]


def test_two_runs_at_once_keep_their_own_state_token_and_trace(admin, install, tools, mark):
    both, seats = asyncio.Barrier(2), {}

    async def meet(request):
        if request.turn_number == 0:
            await both.wait()
            seats[request.session_id] = mine = f"{mark} {request.session_id}"
            calls = [tool_call("echo", {"text": mine})]
            return request_tools(tool_calls=calls, state_patch={"mine": mine})
        return done(request.context["mine"], request.tool_results[0].output)

    agent = install(meet, tools={"echo": {}})
    people = [admin.user("first"), admin.user("second")]

    runs = [person.run(wait=0) for person in people]

    for person, run in zip(people, runs, strict=True):
        output = person.ended(run)["output"]
        assert output == seats[own_run(person, run)["sessionId"]]
        (call,) = tools.calls("echo", text=output)
        assert run["traceId"] in call["meta"]["traceparent"]
        # The token, and no header, decides which tree a call belongs to.
        tree = admin.items("/api/runs", rootRunId=run["id"])
        caller = next(member for member in tree if member["agentId"] == agent.name)
        recorded = json.dumps(person.messages(caller, "tool"))
        assert [seat for seat in seats.values() if seat in recorded] == [output]
    later = [request for request in agent.requests if request.turn_number]
    assert {it.session_id: it.context["mine"] for it in later} == seats


def test_a_failing_turn_fails_the_run_and_keeps_its_secrets(user, install):
    faults = {
        "raised KeyError": KeyError("sk-secret"),
        "No such order.": AgentError("No such order."),
        "cancelled from within": asyncio.CancelledError(),
        "on_turn must return": None,
    }
    coming = iter(faults.values())

    async def fail(request):
        request.stream("So far")
        if fault := next(coming):
            raise fault

    install(fail)

    for cause in faults:
        run = own_run(user, user.run())
        assert (run["status"], run["error"]["code"]) == ("failed", "agent_error")
        assert cause in run["error"]["message"]
        assert "sk-secret" not in json.dumps(run)


@pytest.mark.parametrize("path", ["called", "called over A2A"])
def test_text_shows_before_the_turn_ends_and_is_not_repeated(user, install):
    gate = Gate()

    async def speak(request):
        if request.turn_number == 0:
            return request_tools("Looking.", tool_calls=[tool_call("echo", {"text": "x"})])
        request.stream("Good ")
        await gate.hold()
        request.stream("morning")
        return done("Good morning")

    install(speak, tools={"echo": {}})

    run = user.run(wait=0)
    user.events_until(run, "TEXT_MESSAGE_CONTENT", delta="Good ")
    gate.open()

    assert user.ended(run)["output"] == "Good morning"
    said = [message["content"] for message in user.messages(run, "assistant")]
    assert said == ["Looking.", "Good morning"]


def test_it_answers_only_its_own_platform(admin, user, install, served, path):
    async def greet(request):
        return done(f"Hello, {request.user_id}")

    tenant = admin.get("/api/me")["tenantId"]
    agent = install(greet, only_from=TrustedPlatform(admin.url, tenant=tenant))
    field, route = ("agUiUrl", "/ag-ui") if path == "called" else ("a2aUrl", "")
    admin.post("/api/agents", {"name": "another", field: agent.url + route})
    foreign = served(greet, name="foreign", only_from=TrustedPlatform(admin.url, tenant="other"))
    admin.post("/api/agents", {"name": "foreign", field: foreign.url + route})

    assert user.run()["output"] == "Hello, requester"
    for name in ("another", "foreign"):
        assert "401" in user.run(agent=name)["error"]["message"]
    for headers in ({}, {"X-Platform-Token": "a.b.c"}):
        refused = httpx.post(agent.url + route, json={}, headers=headers)
        assert (refused.status_code, refused.json()["code"]) == (401, "unauthenticated")
    assert (len(agent.requests), foreign.requests) == (1, [])
