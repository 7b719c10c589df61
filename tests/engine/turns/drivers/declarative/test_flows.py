"""Steps, their order, and what they hand each other."""

import json
import threading

import pytest

from tests.support.agents import call, echo_results
from tests.support.agui_client import official_client, resolved, returned, said
from tests.support.manifests import flow, llm, load, mcp, texts, tool
from tests.support.model_server import calls
from tests.support.model_streams import Turn
from tests.support.processes import Program
from tests.support.stack import WAIT, connected
from tests.test_docs import examples

GATE = {"id": "gate", "kind": "approval", "prompt": "Pay {{amount}}?"}


def echo(id, text="{{userQuery}}", **step):
    return {"agent": tool("echo", id, text=text), **step}


def test_each_step_gets_the_last_result_or_its_own_input(admin, user, models):
    judge = models.add('{"score": 7}')
    steps = [
        echo("first-step", "1:{{userQuery}}"),
        echo("second", "2:{{userQuery}}"),
        {"agent": llm(judge, "judge", outputSchema={"score": "integer"}), "stateKey": "verdict"},
        echo("skipped", when="{{verdict.score}} > 7 || {{verdict.score}} == 1"),
        echo("after-skip", "[{{#if userQuery}}{{userQuery}}{{/if}}]"),
        echo("mapped", "{{mine}}/{{#if firstStep}}seen{{/if}}", input={"mine": "{{firstStep}}"}),
    ]
    output = {
        "all": ["{{second}}", "{{skipped}}", "{{afterSkip}}", "{{mapped}}"],
        "n": "{{verdict}}",
    }
    load(admin, flow("sequential", *steps, output=output))

    run = user.run("x")

    assert run["structuredOutput"] == {"all": ["2:1:x", None, [], "1:x/"], "n": {"score": 7}}
    assert run["usage"]["totalTokens"] == 15
    children = user.items("/api/runs", parentRunId=run["id"])
    assert [c["step"] for c in children] == [
        "mapped",
        "after-skip",
        "judge",
        "second",
        "first-step",
    ]


@pytest.mark.parametrize(("most", "drafts"), [(100, 3), (2, 2)])
def test_a_loop_goes_on_until_its_condition_holds(admin, user, models, most, drafts):
    writer = models.add("a", "b", "c")
    editor = models.add(*(json.dumps({"ok": ok, "note": "More"}) for ok in (False, False, True)))
    write = llm(writer, "write", inputSchema={"note": "string"}, instruction="Write. {{note}}")
    load(
        admin,
        flow(
            "sequential",
            {"agent": write, "input": {"note": "{{edit.note}}"}},
            llm(editor, "edit", outputSchema={"ok": "boolean", "note": "string"}),
            until="{{edit.ok}} == true",
            maxIterations=most,
            onMaxIterations="continue",
            output="{{write}}",
        ),
    )

    assert user.run()["output"] == "abc"[drafts - 1]
    told = [writer.said(n)[0][1] for n in range(drafts)]
    assert told == ["Write. ", "Write. More", "Write. More"][:drafts]


def test_a_loop_is_not_bound_by_the_limit_of_a_models_steps(admin, user):
    loop = {"until": "false", "maxIterations": 5, "onMaxIterations": "continue"}
    load(admin, flow("sequential", echo("more", "{{userQuery}}x"), **loop))
    admin.patch("/api/agents/agent", {"limits": {"maxSteps": 2}})

    assert user.run("x")["output"] == "x" * 6


def test_branches_run_side_by_side(admin, user, models):
    both = threading.Barrier(2, timeout=WAIT)
    left, right = (models.add(lambda _, t=text: str(both.wait()) and t) for text in "LR")
    never = echo("never", when="{{userQuery}} != 'go on'")
    load(admin, flow("parallel", llm(left, "left"), llm(right, "right"), never))

    run = user.run("go on")

    assert run["structuredOutput"] == {"left": "L", "right": "R", "never": None}
    assert left.said()[1:] == right.said()[1:] == [("user", "go on")]


def test_a_graph_step_begins_as_soon_as_its_own_needs_are_met(admin, user, tools, mark):
    steps = [
        {"agent": tool("hold", key=mark)},
        echo("quick", "q"),
        echo("next", mark, needs=["quick"]),
        echo("join", "{{hold}}+{{next}}", needs=["hold", "next"]),
    ]
    load(admin, flow("graph", *steps))
    run = user.run(wait=0)

    tools.wait_for_call("echo", text=mark)
    tools.release(mark)

    assert user.ended(run)["output"] == f"released {mark}+{mark}"


def test_a_failed_step_fails_the_flow_and_cancels_the_others(admin, user):
    load(admin, flow("parallel", GATE, tool("fail")))

    run = user.ended(user.run(wait=0))

    assert run["error"]["code"] == "tool_error"
    assert run["error"]["message"].startswith("In the step 'fail': the tool failed")
    assert user.pending(run) == []


def test_a_condition_on_what_is_no_number_does_not_skip_the_approval(admin, user):
    load(admin, flow("sequential", {"agent": GATE, "when": "{{userQuery}} > 100"}))

    assert user.run("500 dollars")["error"]["code"] == "invalid_input"
    assert user.run("500")["status"] == "awaiting_input"
    assert user.run("99.5")["status"] == "completed"


def test_an_approval_step_needs_its_quorum_and_passes_on_an_edit(admin, user, tools, mark):
    first, second = (admin.user(id, groups=["finance"]) for id in ("first", "second"))
    policy = {"name": "finance", "approvers": {"groups": ["finance"]}, "quorum": 2}
    admin.post("/api/approval-policies", policy | {"allowEdit": True})
    gate = GATE | {"approvalPolicy": "finance"}
    load(admin, flow("sequential", gate, tool("pay", amount="{{amount}}", to=mark)))
    run = user.run({"amount": 500})
    (surface,) = user.pending(run)
    asked = surface["toolCall"]["arguments"]
    assert (surface["title"], asked["message"]) == ("Allow agent to go on?", "Pay 500?")

    user.approve(surface, expect=403)
    first.approve(surface, editedArgs={"step": "gate", "input": {"amount": 50}})
    (again,) = user.pending(run)
    assert tools.calls(to=mark) == []
    second.approve(again)

    assert user.ended(run)["output"] == "paid 50"


def test_a_rejection_ends_the_flow(admin, user, tools, mark):
    load(admin, flow("sequential", GATE, tool("pay", amount=1, to=mark)))
    run = user.run()

    user.answer(*user.pending(run), confirmed=False, reason="Too much")

    error = user.ended(run)["error"]
    assert (error["code"], tools.calls(to=mark)) == ("rejected", [])
    assert "Too much" in error["message"]


def test_cancelling_a_flow_ends_its_steps(admin, user):
    load(admin, flow("sequential", flow("parallel", GATE, id="inner")))
    run = user.run()

    user.post(f"/api/runs/{run['id']}/cancel", wait=30)

    assert [each["status"] for each in user.items("/api/runs")] == ["cancelled"] * 3


def test_a_ref_is_a_delegation_and_gains_no_rights(admin, user, models, add_agent, tools, mark):
    add_agent(call("pay", {"amount": 3, "to": mark}), echo_results, name="payer")
    admin.tool("pay")
    admin.grant("pay", "payer")
    typed = llm(models.add('{"n": 1}'), "typed", outputSchema={"n": "integer"})
    output = ["{{payer}}", "{{typed.n}}"]
    load(admin, flow("sequential", {"ref": "payer"}, {"ref": "typed"}, output=output), typed)

    run = user.run()

    assert run["structuredOutput"] == ["paid 3", 1]
    assert [e["type"] for e in admin.audit(run)].count("delegation:start") == 2
    admin.delete("/api/delegates/agent.payer")
    assert user.run()["error"]["code"] == "denied"
    assert len(tools.calls(to=mark)) == 1


def test_any_agent_can_delegate_to_a_flow(admin, user, add_agent):
    load(admin, flow("sequential", echo("shout", "{{userQuery}}!"), id="flow"))
    add_agent(call("invoke_agent", {"agentId": "flow", "message": "Hi"}), echo_results)
    admin.post("/api/agents/agent/delegates", {"agentId": "flow"})
    admin.grant("echo")

    assert user.run()["output"] == "Hi!"


def test_a_flow_answers_over_a2a(admin, user):
    load(admin, flow("sequential", echo("shout", "{{userQuery}}!")))
    message = {"messageId": "1", "role": "ROLE_USER", "parts": [{"text": "Hi"}]}
    request = {"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": {"message": message}}

    headers = {"A2A-Version": "1.0", "Content-Type": "application/json"}

    task = user.post("/a2a/agent", request, headers=headers)["result"]["task"]

    assert task["artifacts"][0]["parts"][0]["text"] == "Hi!"


def test_the_official_ag_ui_client_follows_a_flow_through_its_pause(admin, user, models):
    branches = [llm(models.add(f"{word} " * 50), word) for word in ("left", "right")]
    phase = flow("sequential", GATE, flow("parallel", *branches, id="both"), id="p")
    last = llm(models.add(Turn("Half", breaks_off=True), "Done"), "last")
    load(admin, flow("sequential", phase | {"phase": {"label": "Work"}}, {"ref": "last"}), last)

    with official_client(user) as turn:
        (asked,) = turn(said("Go")).interrupts
        ended = turn(resume=[resolved(asked, {"approved": True})])

    assert ended.last["result"] == "Done"
    assert [e["stepName"] for e in ended.of_type("STEP_STARTED", "STEP_FINISHED")] == ["Work"] * 2
    assert [m["content"] for m in ended.messages if m["role"] == "assistant"][-1] == "Done"


@pytest.mark.parametrize("text", ["{{secrets.KEY}} {{env.HOME}} {{#if x}}", "no || true", r"\{{ '"])
def test_input_stays_text_through_every_step(admin, user, models, api, text):
    admin.post("/api/credentials", {"key": "KEY", "value": "the-planted-secret"})
    parrot = models.add(lambda body: body["messages"][-1]["content"])
    sending = {"kind": "http", "name": "send", "url": api.url, "method": "POST"}
    sending |= {"body": {"said": "{{said}}"}, "headers": {"X-Key": "{{secrets.KEY}}"}}
    speak = llm(parrot, "speak", instruction="{{userQuery}}", prompt="{{userQuery}}")
    steps = [
        echo("first"),
        {"ref": "speak"},
        flow("parallel", echo("inner"), id="both", output="{{inner}}"),
        echo("never", when="{{both}} == yes || {{both}} == true"),
        {"agent": {"id": "post", "kind": "tool", "tool": sending}, "input": {"said": "{{both}}"}},
    ]
    load(admin, flow("sequential", *steps, output=["{{both}}", "{{never}}"]), speak)

    run = user.run(text)

    assert run["structuredOutput"] == [text, None]
    assert parrot.said()[0] == ("system", text)
    assert json.loads(api.seen[0]["body"]) == {"said": text}
    assert "the-planted-secret" not in json.dumps([user.events(run), parrot.requests])


def test_a_template_that_would_be_huge_is_refused_before_it_is_built(admin, user):
    load(admin, flow("sequential", echo("big", input="{{userQuery}}" * 10_000)))

    assert user.run("x" * 1_000_000)["error"]["code"] == "result_too_large"


def test_guardrails_screen_what_steps_say(admin, user, models):
    guard = {"name": "g", "detector": "personal-data", "action": "redact", "stages": ["output"]}
    admin.post("/api/guardrails", guard)
    load(admin, flow("sequential", llm(models.add("Use 4111 1111 1111 1111 now"), "talk")))

    run = user.run()

    assert texts(user.events(run)) == [run["output"]] == ["Use [redacted card] now"]


def test_the_manuals_agent_and_flow_run(admin, user, models, tools, mark):
    model = models.add(calls("lookup", {"id": "7"}), "Shipped", '{"amount": 250}', "Sorry")
    approver = admin.user("approver", groups=["finance"])
    admin.post("/api/approval-policies", {"name": "finance", "approvers": {"groups": ["finance"]}})
    ours = json.dumps(model.spec)
    written = examples("docs/reference/manifests.md", "yaml")[:2]
    load(
        admin, *(text.replace("{provider: openai, name: gpt-6.1-terra}", ours) for text in written)
    )

    assert user.run("Where is 7?", "support")["output"] == "Shipped"
    run = user.run({"customer": mark, "complaint": "It broke"}, "refund")
    approver.approve(*user.pending(run))

    assert user.ended(run)["structuredOutput"] == {"payment": "paid 250", "letter": "Sorry"}
    assert len(tools.calls(to=mark)) == 1


def test_a_graph_survives_kill_9_with_no_step_repeated(tmp_path, models, tools, mark):
    asked, released = threading.Event(), threading.Event()
    left, right = models.add("L"), models.add(calls("pay", {"amount": 1, "to": mark}), "R")
    last = models.add(lambda _: asked.set() or (released.wait(60) and "Lost"), "Done")
    steps = [
        llm(left, "left"),
        llm(right, "right", tools=[mcp("pay")]),
        {"agent": GATE, "needs": ["left", "right"]},
        {"agent": tool("pay", amount=2, to=mark), "needs": ["gate"]},
        {"agent": llm(last, "last"), "needs": ["pay"]},
    ]
    with Program("serve", "--data-dir", tmp_path) as serve:
        with connected(serve.url, serve.token) as admin:
            admin.post("/api/mcp-servers", {"name": "tools", "url": tools.url})
            load(admin, flow("graph", *steps))
            run = admin.run()
            assert run["status"] == "awaiting_input"
        serve.kill()
        with connected(serve.start().url, serve.token) as admin:
            admin.approve(*admin.pending(run))
            assert asked.wait(60)
        serve.kill()
        released.set()
        with connected(serve.start().url, serve.token) as admin:
            assert admin.ended(run)["output"] == "Done"
            steps_run = [each["step"] for each in admin.items("/api/runs", parentRunId=run["id"])]

    assert sorted(steps_run) == ["gate", "last", "left", "pay", "right"]
    assert [each["arguments"]["amount"] for each in tools.calls(to=mark)] == [1, 2]
    assert [len(model.requests) for model in (left, right, last)] == [1, 2, 2]


@pytest.mark.parametrize("silent", [False, True])
def test_an_ag_ui_client_runs_its_own_tool_for_a_step(admin, user, models, silent):
    model = models.add(calls("pick", '{"of":2}'), "Picked")
    entry = {"kind": "client", "name": "pick"}
    load(admin, flow("sequential", llm(model, "ask", tools=[entry], silent=silent)))
    offered = [{"name": "pick", "description": "", "parameters": {}}]

    with official_client(user) as turn:
        paused = turn(said("Go"), tools=offered)
        ended = turn(returned("second"), tools=offered)

    assert [event["delta"] for event in paused.of_type("TOOL_CALL_ARGS")] == ['{"of":2}']
    assert (ended.text, model.said()[-1]) == ("Picked", ("tool", "second"))


@pytest.mark.parametrize("way", ["alone", "in parts", "inline", "by ref"])
def test_json_escapes_hide_no_input_from_guardrails(admin, user, models, way):
    guard = {"name": "g", "detector": "personal-data", "action": "redact", "stages": ["input"]}
    admin.post("/api/guardrails", guard)
    model = models.add("Noted")
    typed = llm(model, "typed", inputSchema={"to": "string"}, instruction="{{to}}")
    load(admin, typed, flow("sequential", typed if way == "inline" else {"ref": "typed"}))
    text = r'{"to": "ada\u0040example.com"}'

    said = [{"type": "text", "text": text}] if way == "in parts" else text
    user.run(said, "agent" if way in ("inline", "by ref") else "typed")

    assert model.said()[0] == ("system", "[redacted email]")


@pytest.mark.parametrize("agent", ["pay", "agent"])
def test_a_tool_that_has_run_keeps_its_result_at_a_limit(admin, user, agent):
    load(admin, tool("pay", amount=1) | {"maxSteps": 1}, flow("sequential", {"ref": "pay"}))

    assert user.run(agent=agent)["output"] == "paid 1"


def test_a_null_default_makes_a_field_optional(admin, user):
    fields = {"q": "string", "tone": {"type": "string", "enum": ["dry"], "default": None}}
    load(admin, tool("echo", "agent", text="{{q}}/{{tone}}") | {"inputSchema": fields})

    assert [user.run(said)["output"] for said in ("a", {"q": "a", "tone": "dry"})] == [
        "a/",
        "a/dry",
    ]


@pytest.mark.parametrize("stage", ["input", "output"])
def test_a_redacted_number_does_not_skip_the_approval(admin, user, models, stage):
    guard = {"name": "g", "detector": "personal-data", "action": "redact", "stages": [stage]}
    admin.post("/api/guardrails", guard)
    claim = {"amount": 500, "card": 4111111111111111}
    read = llm(models.add(json.dumps(claim)), "read", outputSchema=dict.fromkeys(claim, "number"))
    when = "{{amount}} > 100" if stage == "input" else "{{read.amount}} > 100"
    load(admin, flow("sequential", read, {"agent": GATE, "when": when}))

    assert "redaction" in user.run(claim)["error"]["message"]
