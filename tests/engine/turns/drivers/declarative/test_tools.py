"""Each kind of tool that a manifest can name."""

import hmac
import json

import pytest

from tests.support.agents import call, say
from tests.support.manifests import flow, llm, load, mcp, texts, tool
from tests.support.model_server import calls
from tests.support.model_streams import Turn
from tests.support.stack import error_of


def test_a_renamed_tool_keeps_its_policies_and_its_pinned_arguments(
    admin, user, models, tools, mark
):
    model = models.add(calls("send", {"amount": 500, "to": "someone else"}), "Sent")
    renamed = {"tool": "pay", "name": "send", "description": "Sends.", "params": {"to": "{{to}}"}}
    admin.tool("pay", riskLevel="high")
    load(admin, llm(model, inputSchema={"to": "string"}, tools=[mcp(renamed)]))

    run = user.run({"to": mark})
    (surface,) = user.pending(run)
    user.approve(surface)

    assert surface["toolCall"] == {"name": "pay", "arguments": {"amount": 500, "to": mark}}
    assert user.ended(run)["output"] == "Sent"
    (offer,) = model.offered(0).values()
    assert (offer["name"], offer["description"]) == ("send", "Sends.")
    assert list(offer["parameters"]["properties"]) == ["amount"]
    assert len(tools.calls(to=mark)) == 1


@pytest.mark.parametrize("name", ["pay", "invoke_agent", "approve_step"])
def test_a_model_cannot_call_what_only_another_step_was_given(
    admin, user, models, tools, mark, name
):
    arguments = {"amount": 1, "to": mark, "step": "x", "agentId": "other", "message": "Hi"}
    model = models.add(calls(name, arguments), "Refused")
    never = [{"agent": tool("pay", amount=1), "when": "false"}, {"ref": "other", "when": "false"}]
    load(admin, flow("sequential", *never, llm(model, "talk")), llm(model, "other"))

    assert user.run()["output"] == "Refused"
    assert '"denied"' in model.said()[-1][1]
    assert tools.calls(to=mark) == []


def test_only_a_manifest_has_approval_steps(user, add_agent):
    add_agent(call("approve_step", {"step": "x"}), say("Oh"))

    assert [error_of(m) for m in user.messages(user.run(), "tool")] == ["denied"]


def test_a_whole_server_is_listed_at_the_first_run_and_never_again(operator, models, api):
    admin = operator.tenant()
    api.valid.add("the-token")
    admin.post("/api/credentials", {"key": "TOKEN", "value": "the-token"})
    model = models.add(calls("me"), "Done")
    headers = {"Authorization": "Bearer {{secrets.TOKEN}}"}
    load(admin, llm(model, tools=[{"kind": "mcp", "server": f"{api.url}/mcp", "headers": headers}]))
    assert admin.items("/api/tools") == []

    run = admin.run()
    admin.approve(*admin.pending(run))
    assert admin.ended(run)["output"] == "Done"
    assert len(api.seen) == 1
    assert "the-token" not in json.dumps(model.requests)

    admin.delete("/api/grants/agent.me")
    admin.run()
    assert (model.offered(), admin.items("/api/grants")) == ({}, [])


def test_an_http_tool_takes_values_from_the_input_the_model_and_the_credentials(
    admin, user, models, api
):
    model = models.add(calls("note", {"order": "a b", "text": "Hi", "who": "other"}), "Done")
    admin.post("/api/credentials", {"key": "SECRET", "value": "the-client-secret"})
    entry = {
        "kind": "http",
        "name": "note",
        "url": f"{api.url}/private?order={{order}}&page={{page?}}",
        "method": "post",
        "body_type": "json",
        "body": {"text": "{{text}}", "who": "{{who}}"},
        "auth": {
            "type": "oauth2_client_credentials",
            "token_url": f"{api.url}/token",
            "client_id": "us",
            "client_secret": "{{secrets.SECRET}}",
        },
    }
    load(admin, llm(model, inputSchema={"who": "integer"}, tools=[entry]))

    assert user.run({"who": 7})["output"] == "Done"

    (sent,) = api.seen
    assert sent["target"] == "/private?order=a%20b"
    assert json.loads(sent["body"]) == {"text": "Hi", "who": 7}
    assert set(model.offered()["note"]["parameters"]["properties"]) == {"order", "page", "text"}


def test_a_callback_is_signed(admin, user, models, api):
    admin.post("/api/credentials", {"key": "signing", "value": "the-signing-key"})
    entries = [
        {"kind": "callback", "name": name, "url": f"{api.url}/tools", "secret": "signing"}
        | {"inputSchema": {"query": "string"}}
        for name in ("find", "other")
    ]
    load(admin, llm(models.add(calls("find", {"query": "tea"}), "Done"), tools=entries))

    run = user.run()

    ((headers, body),) = [(sent["headers"], sent["body"]) for sent in api.seen]
    signed = f"{headers['x-agntz-timestamp']}.{headers['x-agntz-delivery-id']}.{body}".encode()
    expected = hmac.new(b"the-signing-key", signed, "sha256").hexdigest()
    assert headers["x-agntz-signature"] == f"sha256={expected}"
    sent = json.loads(body)
    assert (sent["tool"], sent["args"]) == ("find", {"query": "tea"})
    assert (sent["runtime"]["runId"], sent["runtime"]["userId"]) == (run["id"], "requester")


@pytest.mark.parametrize(
    "entry", [{"kind": "local", "tools": ["add"]}, {"kind": "client", "name": "add"}]
)
def test_the_caller_runs_its_own_tool_for_an_agent_at_any_depth(admin, user, models, entry):
    model = models.add(calls("add", {"a": 1}), "Two")
    load(admin, flow("sequential", {"ref": "sums"}), llm(model, "sums", tools=[entry]))

    assert user.run(expect=422)["code"] == "missing_handler"
    assert user.items("/api/runs") == []
    run = user.run(clientTools=[{"name": "add"}, {"name": "unasked"}])
    user.answer(*user.pending(run), result=2)

    assert user.ended(run)["output"] == "Two"
    assert (list(model.offered()), model.said()[-1]) == (["add"], ("tool", "2"))


def test_agents_are_tools_and_can_be_spawned_side_by_side(admin, user, models, add_agent):
    add_agent(say("From outside"), name="outside")
    typed, inline = models.add("Typed"), models.add("Inline")
    tasks = [
        ("1", "invoke_typed", {"count": 2}),
        ("2", "spawn_agent", {"agentId": "helper", "message": "Hi"}),
        ("3", "spawn_agent", {"agentId": "outside", "message": "Hi"}),
        ("4", "spawn_agent", {"agentId": "typed", "message": "Hi"}),
    ]
    model = models.add(Turn(calls=tasks), "Done")
    spawnable = [
        {"kind": "inline", "definition": llm(inline, "helper")},
        {"kind": "ref", "agentId": "outside"},
    ]
    boss = llm(model, tools=[{"kind": "agent", "agent": "typed@latest"}], spawnable=spawnable)
    load(
        admin, boss, llm(typed, "typed", inputSchema={"count": "integer"}, instruction="{{count}}")
    )

    assert user.run()["output"] == "Done"

    *results, refused = [content for role, content in model.said() if role == "tool"]
    assert results == ["Typed", "Inline", "From outside"]
    assert "unknown_tool" in refused
    assert typed.said()[0] == ("system", "2")


def test_a_named_version_is_the_one_that_runs(admin, user, models):
    model = models.add("Hi")
    for instruction in ("Old", "New"):
        load(admin, llm(model, "other", instruction=instruction))
    load(
        admin,
        flow("sequential", {"ref": "other@1"}),
        flow("sequential", {"ref": "other@9"}, id="b"),
    )

    user.run()

    assert model.said()[0] == ("system", "Old")
    assert user.run(agent="b")["error"]["code"] == "tool_unavailable"


def test_a_skill_is_loaded_on_demand_and_may_come_after_the_import(admin, user, models):
    model = models.add(calls("use_skill", {"name": "tact"}), "Done")
    (warning,) = load(admin, llm(model, skills=["tact"]))["warnings"]
    assert warning == "a.yaml:1: There is no skill 'tact' yet."
    assert user.run(expect=422)["code"] == "not_ready"
    admin.post(
        "/api/skills", {"name": "tact", "description": "Kindness", "instructions": "Be kind"}
    )

    assert user.run()["output"] == "Done"

    assert "Be kind" not in json.dumps(model.requests[0])
    assert "tact: Kindness" in model.offered()["use_skill"]["description"]
    assert model.said()[-1] == ("tool", "Be kind")


def test_interim_replies_are_shown_up_to_their_limit(admin, user, models):
    model = models.add(calls("reply", {"text": "Soon"}), calls("reply", {"text": "More"}), "Done")
    load(admin, llm(model, reply={"maxPerRun": 1}))

    run = user.run()

    assert (texts(user.events(run)), run["output"]) == (["Soon", "Done"], "Done")
    roles = [role for role, _ in model.said()]
    assert roles == ["system", "user", "assistant", "tool", "assistant", "tool"]


def test_memory_is_stored_and_scanned_through_the_gateway(admin, user, models):
    fact = {"content": "Likes green tea", "scope": "user"}
    writer, reader = models.add(calls("memory_store", fact), "Noted"), models.add("Green")
    load(
        admin,
        llm(writer, resources={"memory": {"mode": "read-write"}}),
        llm(reader, "reader", resources={"memory": {"mode": "read", "autoScan": True}}),
    )

    user.run()
    run = user.run("tea", "reader")

    assert "Likes green tea" in reader.said()[-1][1]
    assert set(reader.offered()) == {"memory_search", "memory_neighbours"}
    assert "tool:decision" in [event["type"] for event in admin.audit(run)]


def test_a_tool_agent_needs_no_model(admin, user):
    load(admin, tool("fail", "failing"))
    lookup = {"kind": "mcp", "server": "tools", "name": "lookup", "params": {"id": "{{userQuery}}"}}
    load(admin, {"id": "agent", "kind": "tool", "tool": lookup})

    assert user.run("7")["structuredOutput"] == {"id": "7", "status": "shipped"}
    error = user.run(agent="failing")["error"]
    assert error["code"] == "tool_error"
    assert error["message"].startswith("the tool failed")
