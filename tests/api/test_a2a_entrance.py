"""/a2a/{agentId}, through the official client in both of its versions."""

import json
from uuid import uuid4

import httpx
import pytest
from a2a.client import A2ACardResolver, ClientConfig, create_client
from a2a.types import (
    CancelTaskRequest,
    GetTaskRequest,
    SendMessageRequest,
    SubscribeToTaskRequest,
    TaskState,
)
from a2a.utils.errors import (
    InvalidParamsError,
    TaskNotCancelableError,
    UnsupportedOperationError,
)
from google.protobuf.json_format import MessageToDict, ParseDict

from tests.support.agents import Gate, call, echo_results, fail, interrupt, say, truncated
from tests.test_docs import examples

TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"
ASK = interrupt("Which order?", reason="input_required", responseSchema={"type": "string"})


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(params=["1.0", "0.3"])
async def connect(request, user):
    headers = user.headers | {"traceparent": f"00-{TRACE}-00f067aa0ba902b7-01"}
    async with httpx.AsyncClient(headers=headers, timeout=60) as http:

        async def client(**config):
            http.headers["A2A-Version"] = request.param
            card = await A2ACardResolver(http, f"{user.url}/a2a/agent").get_agent_card()
            (offered,) = [
                i for i in card.supported_interfaces if i.protocol_version == request.param
            ]
            del card.supported_interfaces[:]
            card.supported_interfaces.append(offered)
            config = ClientConfig(httpx_client=http, **{"streaming": False} | config)
            return await create_client(card, config)

        yield client


def message(*parts, task=None, **fields):
    parts = [{"text": part} if isinstance(part, str) else part for part in parts]
    ids = {"taskId": task} if task else {}
    return {"messageId": uuid4().hex, "role": "ROLE_USER", "parts": parts, **ids, **fields}


def request_of(said):
    return ParseDict({"message": said}, SendMessageRequest())


def action(surface_id, **context):
    pressed = {"name": "urn:a2ui:submit", "surfaceId": surface_id, "context": context}
    return {"data": {"version": "v0.9", "action": pressed}}


async def send(client, said):
    (response,) = [each async for each in client.send_message(request_of(said))]
    return response.task


def state(task):
    return TaskState.Name(task.status.state).removeprefix("TASK_STATE_")


def output(task):
    return [part.text for artifact in task.artifacts for part in artifact.parts]


def assembled(events):
    text = ""
    for event in events:
        if event.HasField("artifact_update"):
            update = event.artifact_update
            text = (text if update.append else "") + update.artifact.parts[0].text
    return text


def rpc(caller, method, agent="agent", **params):
    body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    headers = {"A2A-Version": "1.0", "Content-Type": "application/json"}
    return caller.post(f"/a2a/{agent}", body, headers=headers)


@pytest.fixture
def payer(admin, add_agent, mark):
    """`agent` invokes `leaf`, whose payment needs approval."""
    add_agent(call("invoke_agent", {"agentId": "leaf", "message": "Pay"}), echo_results)
    add_agent(call("pay", {"amount": 3, "to": mark}), echo_results, name="leaf")
    admin.post("/api/agents/agent/delegates", {"agentId": "leaf"})
    admin.tool("pay")
    admin.grant("pay", "agent")
    return admin.grant("pay", "leaf", requireApproval=True)


def test_the_card_serves_both_versions_and_hides_the_agents_address(user, add_agent):
    agent = add_agent(description="Refunds")

    card = user.get("/a2a/agent/.well-known/agent-card.json")

    assert card == user.get("/a2a/agent/.well-known/agent.json")
    assert card["url"] == card["supportedInterfaces"][0]["url"] == f"{user.url}/a2a/agent"
    assert card["description"] == "Refunds"
    assert "bearer" in card["securitySchemes"]
    assert "a2ui" in card["capabilities"]["extensions"][0]["uri"]
    assert agent.url not in str(card)
    strict = user.get("/a2a/agent/.well-known/agent-card.json", headers={"A2A-Version": "1.0"})
    assert card.keys() - strict.keys() >= {"url", "protocolVersion", "security"}


async def test_a_task_is_a_run_in_the_callers_trace_and_a_repeat_finds_it(connect, add_agent, user):
    agent = add_agent(say("Hello"), say("Again"))
    client, said = await connect(), message("Hi")

    task = await send(client, said)

    assert (state(task), output(task)) == ("COMPLETED", ["Hello"])
    assert await send(client, said) == task
    (run,) = user.items("/api/runs")
    assert (run["id"], run["sessionId"], run["traceId"]) == (task.id, task.context_id, TRACE)
    assert [request["messages"][0]["id"] for request in agent.requests] == [said["messageId"]]
    with pytest.raises(UnsupportedOperationError, match="another message"):
        await send(client, said | {"parts": [{"text": "Other"}]})
    with pytest.raises(UnsupportedOperationError, match="not waiting"):
        await send(client, message("More", task=task.id))
    with pytest.raises(TaskNotCancelableError):
        await client.cancel_task(CancelTaskRequest(id=task.id))
    await send(client, message("And?", contextId=task.context_id))
    assert [m["content"] for m in agent.requests[1]["messages"]] == ["Hi", "Hello", "And?"]
    latest = await client.get_task(GetTaskRequest(id=task.id, history_length=1))
    assert [m.parts[0].text for m in latest.history] == ["Hello"]


async def test_a_stream_takes_back_the_text_of_a_failed_attempt(connect, add_agent):
    gates = first, second = [Gate(), Gate()]
    add_agent(truncated(say("Hel", first)), say("Hel", second, "lo"))
    client, events = await connect(streaming=True), []

    async for event in client.send_message(request_of(message("Hi"))):
        events.append(event)
        if assembled(events) == "Hel":
            gates.pop(0).open()

    assert assembled(events) == "Hello"
    assert events[-2].artifact_update.last_chunk
    assert state(events[-1].status_update) == "COMPLETED"
    assert output(await client.get_task(GetTaskRequest(id=events[0].task.id))) == ["Hello"]


async def test_a_subscriber_joins_mid_message_and_sees_the_cancellation(connect, add_agent):
    add_agent(say("So far", Gate()))
    task = await send(await connect(polling=True), message("Hi"))
    assert state(task) == "WORKING"
    client, events = await connect(streaming=True), []

    async for event in client.subscribe(SubscribeToTaskRequest(id=task.id)):
        events.append(event)
        if assembled([event]) == "So far":
            assert state(await client.cancel_task(CancelTaskRequest(id=task.id))) == "CANCELED"

    assert state(events[-1].status_update) == "CANCELED"


async def test_a_repeated_answer_does_not_answer_the_next_question(connect, add_agent):
    agent = add_agent(ASK, ASK, say("Done"))
    client = await connect()
    *_, last = [
        e async for e in (await connect(streaming=True)).send_message(request_of(message("Hi")))
    ]
    asked = last.status_update
    assert (state(asked), asked.status.message.parts[0].text) == ("INPUT_REQUIRED", "Which order?")
    answer = message("A-1", task=asked.task_id)

    task = await send(client, answer)

    assert state(task) == "INPUT_REQUIRED"
    assert await send(client, answer) == task
    assert (answer["messageId"], "A-1") in [(m.message_id, m.parts[0].text) for m in task.history]
    assert output(await send(client, message("A-2", task=task.id))) == ["Done"]
    assert [r["resume"][0]["payload"] for r in agent.requests[1:]] == ["A-1", "A-2"]


async def test_an_approval_at_depth_needs_an_action_and_runs_once(connect, payer, tools, mark):
    client = await connect()
    task = await send(client, message("Pay"))
    title, created, *_ = map(MessageToDict, task.status.message.parts)
    assert title["metadata"]["chain"] == ["agent", "leaf"]
    assert created["metadata"]["mimeType"] == "application/json+a2ui"
    for vague in ("yes", action(None, confirmed=True)):
        with pytest.raises(InvalidParamsError, match="A2UI action"):
            await send(client, message(vague, task=task.id))
    assert tools.calls(to=mark) == []
    surface_id = created["data"]["createSurface"]["surfaceId"]
    approval = message(action(surface_id, confirmed=True), task=task.id)

    done = await send(client, approval)

    assert output(done) == ["paid 3"]
    assert await send(client, approval) == done
    assert len(tools.calls(to=mark)) == 1


def test_a_caller_who_may_not_approve_is_told_so_and_the_task_waits(
    admin, user, payer, tools, mark
):
    admin.post("/api/approval-policies", {"name": "finance", "approvers": {"groups": ["finance"]}})
    admin.patch(f"/api/grants/{payer['id']}", {"conditions": {"approvalPolicy": "finance"}})
    approver = admin.user("approver", groups=["finance"])
    task = rpc(user, "SendMessage", message=message("Pay"))["result"]["task"]
    (surface,) = user.pending(task)

    answer = message(action(surface["id"], confirmed=True), task=task["id"])
    error = rpc(user, "SendMessage", message=answer)["error"]

    assert "policy finance" in error["message"]
    assert rpc(user, "GetTask", id=task["id"])["result"]["status"] == task["status"]
    assert tools.calls(to=mark) == []
    approver.approve(surface)
    assert user.ended(task)["output"] == "paid 3"


def test_data_and_files_reach_the_agent_exactly_and_a_failure_says_why(user, add_agent):
    agent = add_agent(fail("No stock"))
    parts = [{"data": {"n": 9007199254740993}}, {"raw": "aGk=", "mediaType": "image/png"}]

    status = rpc(user, "SendMessage", message=message(*parts))["result"]["task"]["status"]

    assert status["state"] == "TASK_STATE_FAILED"
    assert "No stock" in status["message"]["parts"][0]["text"]
    assert agent.requests[0]["messages"][0]["content"] == [
        {"type": "text", "text": '{"n":9007199254740993}'},
        {
            "type": "image",
            "source": {"type": "data", "value": "aGk=", "mimeType": "image/png"},
            "metadata": {"sizeBytes": 2},
        },
    ]


def test_tasks_are_listed_by_their_last_status_and_for_their_owner(admin, user, add_agent):
    add_agent(ASK, say("Done"))
    add_agent(name="other")
    first, second = [rpc(user, "SendMessage", message=message(x))["result"]["task"] for x in "ab"]
    rpc(user, "SendMessage", message=message("A-1", task=first["id"]))

    page = rpc(user, "ListTasks", pageSize=1)["result"]
    rest = rpc(user, "ListTasks", pageToken=page["nextPageToken"])["result"]

    assert [t["id"] for t in page["tasks"] + rest["tasks"]] == [first["id"], second["id"]]
    assert (page["totalSize"], rest["nextPageToken"]) == (2, "")
    assert rpc(user, "ListTasks", contextId=second["contextId"])["result"]["totalSize"] == 1
    assert rpc(user, "ListTasks", status="TASK_STATE_WORKING")["result"]["tasks"] == []
    since = page["tasks"][0]["status"]["timestamp"]
    assert rpc(user, "ListTasks", statusTimestampAfter=since)["result"]["totalSize"] == 1
    for caller, agent in ((admin.user("stranger"), "agent"), (user, "other")):
        assert rpc(caller, "ListTasks", agent)["result"]["tasks"] == []
        assert rpc(caller, "GetTask", agent, id=first["id"])["error"]["code"] == -32001
    assert rpc(user, "GetTask", id="no\0such")["error"]["code"] == -32001


def test_bad_requests_get_the_protocols_errors(user, add_agent):
    add_agent()

    def post(content, type="application/json"):
        headers = user.headers | {"Content-Type": type}
        return user.http.post("/a2a/agent", content=content, headers=headers)

    assert post("{").json()["error"]["code"] == -32700
    assert post("[]").json()["error"]["code"] == -32600
    assert post("{}", "text/plain").json()["error"]["code"] == -32005
    assert post(b" " * (16 * 2**20 + 1)).status_code == 413
    for bad in (
        message(),
        message({}),
        message(""),
        message("Hi", role="ROLE_AGENT"),
        message("Hi", messageId=""),
        message("Hi", messageId="\0"),
        message("Hi", contextId="a b"),
        message("Hi", parts=3),
        message(action("x")),
    ):
        assert rpc(user, "SendMessage", message=bad)["error"]["code"] == -32602, bad
    for bad in ({"pageSize": 101}, {"pageToken": "x"}, {"historyLength": -1}):
        assert rpc(user, "ListTasks", **bad)["error"]["code"] == -32602, bad
    assert user.items("/api/runs") == []


async def test_the_manuals_examples_ask_and_approve(user, payer):
    manual = {}
    exec(*examples("docs/reference/a2a.md", "python"), manual)
    task = await manual["ask"](f"{user.url}/a2a/agent", user.token, "Pay", "m-1")
    surface_id = task.status.message.parts[0].metadata["surfaceId"]
    part = json.loads(
        examples("docs/reference/a2a.md", "json")[0].replace("SURFACE_ID", surface_id)
    )

    done = rpc(user, "SendMessage", message=message(part, task=task.id))["result"]["task"]

    assert done["artifacts"][0]["parts"] == [{"text": "paid 3"}]
