"""An SDK agent's A2A endpoint, as a client other than the orchestrator meets it."""

# ruff: noqa: F811

import json

import httpx
import pytest
from fastapi import FastAPI, Request, Response

from agentic_sdk import done, request_tools, text_surface, tool_call
from tests.sdk.served import answer_in, served  # noqa: F401
from tests.support.agents import GOVERNANCE, Gate
from tests.support.serving import serve_in_thread


@pytest.fixture
def http():
    with httpx.Client(headers={"A2A-Version": "1.0"}, timeout=60) as client:
        yield client


def rpc(http, agent, method, params, **headers):
    body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    reply = http.post(agent.url, content=json.dumps(body), headers=headers).json()
    return reply.get("result") or reply["error"]


def saying(text, **fields):
    return {"message": {"messageId": "m", "role": "ROLE_USER", "parts": [{"text": text}], **fields}}


def reply_of(task):
    (artifact,) = task["artifacts"]
    return artifact["parts"][0]["text"]


async def ask_name(request):
    if request.turn_number == 0:
        return text_surface("Name?", message="A question.")
    return done(f"Hello, {answer_in(request)['value']}")


def test_a_plain_client_answers_in_words_and_a_stranger_cannot(served, http):
    agent, mine = served(ask_name), {"Authorization": "Bearer mine"}

    paused = rpc(http, agent, "SendMessage", saying("Hi"), **mine)["task"]
    answer = saying("Ada", taskId=paused["id"])

    assert paused["status"]["state"] == "TASK_STATE_INPUT_REQUIRED"
    assert rpc(http, agent, "SendMessage", answer)["code"] == -32001
    assert rpc(http, agent, "GetTask", {"id": paused["id"]})["code"] == -32001
    assert reply_of(rpc(http, agent, "SendMessage", answer, **mine)["task"]) == "Hello, Ada"
    assert "asks for no input" in rpc(http, agent, "SendMessage", answer, **mine)["message"]


def test_it_speaks_the_older_version(served, http):
    agent, version = served(ask_name), {"A2A-Version": "0.3"}

    def send(text, **fields):
        parts = [{"kind": "text", "text": text}]
        message = {"kind": "message", "messageId": "m", "role": "user", "parts": parts, **fields}
        return rpc(http, agent, "message/send", {"message": message}, **version)

    ended = send("Ada", taskId=send("Hi")["id"])

    assert (ended["status"]["state"], reply_of(ended)) == ("completed", "Hello, Ada")


def test_bad_messages_are_refused_with_their_cause(served, http):
    agent = served(ask_name)
    refusals = {
        "at least one part": saying("", parts=[]),
        "text, data or a file": saying("", parts=[{"filename": "report.pdf"}]),
        "state: Invalid JSON": saying("Hi", metadata={GOVERNANCE: {"state": "{"}}),
        "metadata is wrong": saying("Hi", taskId="t", metadata={GOVERNANCE: {"continuation": "1"}}),
    }

    for cause, params in refusals.items():
        for method in ("SendMessage", "SendStreamingMessage"):
            error = rpc(http, agent, method, params)
            assert (error["code"], cause in error["message"]) == (-32602, True), error
    assert agent.requests == []


def test_cancelling_a_task_stops_its_turn(served, http):
    gate = Gate()
    agent = served(lambda _: gate.hold())
    params = saying("Hi") | {"configuration": {"returnImmediately": True}}
    task = {"id": rpc(http, agent, "SendMessage", params)["task"]["id"]}
    gate.wait_reached()

    rpc(http, agent, "CancelTask", task)

    gate.wait_abandoned()
    assert rpc(http, agent, "GetTask", task)["status"]["state"] == "TASK_STATE_CANCELED"


def test_a_full_store_forgets_ended_tasks_before_paused_ones(served, http, monkeypatch):
    monkeypatch.setattr("agentic_sdk.server.a2a_store.MAX_TASKS", 3)

    async def reply(request):
        return await ask_name(request) if request.messages[0].content == "Ask" else done("Done")

    agent = served(reply)
    paused, oldest, *_, newest = [
        rpc(http, agent, "SendMessage", saying(text))["task"]["id"]
        for text in ["Ask", "Go", "Go", "Go"]
    ]

    known = ["status" in rpc(http, agent, "GetTask", {"id": id}) for id in (paused, oldest, newest)]
    assert known == [True, False, True]


def test_a_loop_with_no_platform_gets_errors_and_ends_at_its_limit(served, http):
    async def insist(_):
        return request_tools(tool_calls=[tool_call("pay")])

    agent = served(insist, max_turns=3)

    status = rpc(http, agent, "SendMessage", saying("Hi"))["task"]["status"]

    assert status["state"] == "TASK_STATE_FAILED"
    assert "took 3 turns" in status["message"]["parts"][0]["text"]
    assert agent.requests[-1].tool_results[0].error == "tool_unavailable"


def test_a_call_outlasts_an_outage_under_one_key(served, http):
    platform, attempts = FastAPI(), []
    replies = [
        Response(status_code=503),
        {"id": 1, "error": {"code": -32603, "message": "The database is down."}},
        {"id": 1, "result": {"content": [{"type": "text", "text": "paid"}]}},
    ]

    @platform.post("/mcp")
    async def mcp(request: Request):
        if (body := await request.json())["method"] == "tools/list":
            return {"id": 1, "result": {"tools": []}}
        attempts.append((request.headers["x-delegation-token"], body["params"]))
        return replies[len(attempts) - 1]

    async def pay(request):
        if request.tool_results:
            return done(request.tool_results[0].output)
        return request_tools(tool_calls=[tool_call("pay")])

    with serve_in_thread(platform) as url:
        params = saying("Hi", metadata={GOVERNANCE: {"mcpUrl": f"{url}/mcp"}})
        sent = rpc(http, served(pay), "SendMessage", params, **{"X-Delegation-Token": "lent"})

    assert reply_of(sent["task"]) == "paid"
    assert attempts == [attempts[0]] * 3
    assert attempts[0][0] == "lent"
