"""Guardrails at each stage and entrance."""

import json

import pytest
from ruamel.yaml import YAML
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

from tests.support.agents import Gate, call, echo_results, event, fail, interrupt, result, say
from tests.support.agui_client import said
from tests.support.mcp_callers import bearer, mcp_client, run_of
from tests.support.serving import serve_in_thread
from tests.support.stack import error_of
from tests.test_docs import examples

CARD, HIDDEN = "4111 1111 1111 1111", "[redacted card]"
WITHHELD = "[withheld by a guardrail]"
FILLER = "Some harmless words come first. " * 4


@pytest.fixture
def guard(admin):
    def add(action, *stages, name="guard", detector="personal-data", **fields):
        body = {"name": name, "detector": detector, "action": action, "stages": stages or None}
        return admin.post("/api/guardrails", body | fields)

    return add


@pytest.fixture
def reviewer(admin):
    reviewer = admin.user("reviewer")
    policy = {"name": "privacy", "approvers": {"users": ["reviewer"]}, "allowEdit": True}
    admin.post("/api/approval-policies", policy)
    return reviewer


@pytest.fixture
def echoing(admin, add_agent):
    def set_up(text):
        agent = add_agent(call("echo", {"text": text}), echo_results)
        admin.tool("echo")
        admin.grant("echo")
        return agent

    return set_up


def repeat(body):
    return say(body["messages"][-1]["content"])


def streamed(events):
    return "".join(e["delta"] for e in events if e["type"] == "TEXT_MESSAGE_CONTENT")


def visible(caller, run):
    return json.dumps([caller.ended(run), caller.events(run), caller.messages(run)])


def hits(admin, run):
    found = [e["data"] for e in admin.audit(run) if e["type"].endswith(":guardrail")]
    return [(hit["stage"], hit["action"], hit["found"]) for hit in found]


def test_the_manuals_guardrails_redact_log_and_block(admin, user, add_agent):
    for body in YAML(typ="safe").load(examples("docs/how-to/guardrails.md", "yaml")[0])[
        "guardrails"
    ]:
        admin.post("/api/guardrails", body)
    agent, key = add_agent(repeat), "AKIA" + "Z" * 16

    run = user.run(f"Project Heron pays with {CARD}", sessionId="s")
    blocked = user.run(f"Use {key}", sessionId="s")
    user.run("Again", sessionId="s")

    assert run["output"] == streamed(user.events(run)) == f"Project Heron pays with {HIDDEN}"
    assert hits(admin, run) == [("input", "redact", {"card": 1}), ("output", "log", {"pattern": 1})]
    assert blocked["error"] == {
        "code": "blocked",
        "message": "The guardrail 'no-secrets' found a secret in the input.",
    }
    assert [m["content"] for m in agent.requests[1]["messages"]][2:] == [WITHHELD, "Again"]
    everything = visible(user, run) + visible(user, blocked) + json.dumps(admin.audit())
    assert CARD not in everything
    assert key not in everything


@pytest.mark.parametrize("action", ["redact", "block"])
def test_a_sessions_title_is_screened_with_its_first_message(user, add_agent, guard, action):
    add_agent(say("Hello"))
    guard(action, "input")

    user.run(f"Pay with {CARD}", sessionId="s")
    user.run(f"Or with {CARD}", sessionId="s")

    (session,) = user.items("/api/sessions")
    assert session["title"] == (f"Pay with {HIDDEN}" if action == "redact" else WITHHELD)


def test_input_that_was_never_approved_reaches_no_later_run(user, add_agent, guard, reviewer):
    agent = add_agent(repeat)
    guard("ask", "input", approvalPolicy="privacy")

    user.post(f"/api/runs/{(cancelled := user.run(CARD, sessionId='s'))['id']}/cancel")
    user.ended(cancelled)
    reviewer.answer(*user.pending(rejected := user.run(CARD, sessionId="s")), confirmed=False)
    assert user.ended(rejected)["error"]["code"] == "blocked"
    reviewer.approve(*user.pending(approved := user.run(f"Try {CARD}", sessionId="s")))

    assert user.ended(approved)["output"] == f"Try {CARD}"
    (request,) = agent.requests
    assert [m["content"] for m in request["messages"]] == [WITHHELD, WITHHELD, f"Try {CARD}"]


def test_questions_answers_events_and_errors_are_screened(user, add_agent, guard):
    progress = event("CUSTOM", name="progress", value={CARD: 4111111111111111})
    own = [call("its_own", {"card": CARD}), result(CARD)]
    agent = add_agent([progress, own, interrupt(f"Is it {CARD}?")], fail(f"Bad {CARD}"))
    guard("redact")

    (question,) = user.pending(run := user.run())
    user.answer(question, confirmed=True, value=f"No, {CARD}")

    assert question["title"] == f"Is it {HIDDEN}?"
    assert user.ended(run)["error"]["message"] == f"The agent failed: Bad {HIDDEN}"
    assert [e["value"] for e in user.events(run) if e["type"] == "CUSTOM"] == [{HIDDEN: HIDDEN}]
    assert f"No, {HIDDEN}" in json.dumps(agent.requests[1])
    assert CARD not in visible(user, run) + json.dumps(agent.requests)


def test_output_streams_and_a_match_across_chunks_is_redacted(user, add_agent, guard):
    add_agent(say(FILLER, "It is 4111 11", gate := Gate(), "11 1111 1", "111. Bye"))
    guard("redact", "output")

    early = user.events_until(run := user.run(wait=0), "TEXT_MESSAGE_CONTENT")
    gate.open()

    assert FILLER.startswith(streamed(early))
    assert user.ended(run)["output"] == streamed(user.events(run)) == f"{FILLER}It is {HIDDEN}. Bye"


def test_blocked_output_is_taken_back_and_its_calls_do_not_run(admin, user, add_agent, guard):
    add_agent([say(FILLER, *CARD, " " + FILLER), call("echo", {"text": "hi"})])
    guard("block", "output")

    run = user.run()

    assert run["error"]["code"] == "blocked"
    assert user.events(run)[-2]["messages"] == user.messages(run) == user.messages(run, "user")
    assert "4111 " not in visible(user, run)
    assert "tool:decision" not in [each["type"] for each in admin.audit(run)]


@pytest.mark.parametrize("stage", ["output", "results"])
@pytest.mark.parametrize("confirmed", [True, False])
def test_only_a_reviewer_reads_what_is_held(user, echoing, guard, reviewer, stage, confirmed):
    echoing("top secret")
    fields = {"detector": "patterns", "patterns": ["top secret"], "approvalPolicy": "privacy"}
    guard("ask", stage, **fields)

    (review,) = user.pending(run := user.run())
    briefing = f"/api/surfaces/{review['id']}/briefing"

    assert (run["status"], review["kind"]) == ("awaiting_input", "review")
    assert (reviewer.get(briefing)["held"], user.get(briefing)["held"]) == ("top secret", None)
    assert "top secret" not in json.dumps(review)
    user.approve(review, expect=403)
    assert reviewer.approve(review, editedArgs={"a": 1}, expect=422)["code"] == "edit_not_allowed"
    reviewer.answer(review, confirmed=confirmed)
    ended = user.ended(run)
    assert reviewer.get(briefing)["held"] is None
    assert ("top secret" in streamed(user.events(run))) == confirmed
    if confirmed:
        assert ended["output"] == "top secret"
    else:
        assert "A reviewer rejected it" in (ended["output"] or ended["error"]["message"])


def test_cancelling_withholds_a_result_under_review_and_says_that_the_tool_ran(
    user, echoing, guard, reviewer
):
    echoing("top secret")
    guard("ask", "results", detector="patterns", patterns=["top secret"], approvalPolicy="privacy")

    user.post(f"/api/runs/{(run := user.run())['id']}/cancel")

    assert user.ended(run)["status"] == "cancelled"
    (reply,) = user.messages(run, "tool")
    assert reply["content"].startswith("The tool ran, so do not repeat the call.")
    assert (reply.get("error"), reply["metadata"]) == (None, {"resultError": "blocked"})
    assert "top secret" not in json.dumps(reply)


@pytest.mark.parametrize("action", ["redact", "block"])
def test_arguments_are_screened_before_they_are_kept_or_sent(
    admin, user, echoing, guard, tools, mark, action
):
    echoing(f"{mark} {CARD}")
    guard(action, "arguments", tools=["echo"])

    run = user.run()

    sent = [c["arguments"]["text"] for c in tools.calls("echo") if mark in c["arguments"]["text"]]
    assert sent == ([f"{mark} {HIDDEN}"] if action == "redact" else [])
    assert action == "redact" or error_of(*user.messages(run, "tool")) == "blocked"
    assert hits(admin, run) == [("arguments", action, {"card": 1})]
    assert CARD not in visible(user, run) + admin.send("GET", "/api/audit/export").text


def test_an_edit_and_a_new_guardrail_are_screened_again(user, echoing, guard, reviewer):
    echoing(CARD)
    guard("ask", "arguments", approvalPolicy="privacy")

    (approval,) = user.pending(run := user.run())
    guard("block", "arguments", name="later", detector="size", maxCharacters=30)
    reviewer.approve(approval, editedArgs={"text": "x" * 31})

    reason = approval["reasons"][0]["message"]
    assert reason == "The guardrail 'guard' found a card number in the arguments."
    assert "'later' found over 30 characters" in user.ended(run)["output"]


def test_results_of_sub_agents_and_of_the_client_are_screened(admin, user, add_agent, guard):
    invoke = call("invoke_agent", {"agentId": "helper", "message": "Go"})
    agent = add_agent(invoke, call("paint"), say("Done"))
    add_agent(say(CARD), name="helper")
    admin.post("/api/agents/agent/delegates", {"agentId": "helper"})
    guard("redact", "results", agents=["agent"])
    guard("block", name="not-ours", agents=[admin.post("/api/agents", {"name": "other"})["id"]])

    run = user.run(clientTools=[{"name": "paint", "inputSchema": {"type": "object"}}])
    user.answer(*user.pending(run), error=f"Declined: {CARD}")

    assert user.ended(run)["output"] == "Done"
    reply, failure = user.messages(run, "tool")
    assert (reply["content"], failure["error"]) == (HIDDEN, f"tool_error: Declined: {HIDDEN}")
    assert CARD not in json.dumps(agent.requests)


async def test_calls_through_mcp_are_screened(admin, user, echoing, guard):
    echoing("")
    admin.tool("lookup")
    admin.grant("lookup")
    guard("redact", "arguments", tools=["echo"])
    guard("block", "results", name="big", detector="size", maxCharacters=30, tools=["echo"])
    guard("redact", "results", name="status", detector="patterns", patterns=["ship+ed"])
    key = admin.post("/api/agents/agent/keys", {"userId": "requester"})

    async with mcp_client(admin.url, bearer(key)) as client:
        echoed = await client.call_tool("echo", {"text": CARD})
        long = await client.call_tool("echo", {"text": "x" * 31})
        order = await client.call_tool("lookup", {"id": "7"})

    assert echoed.content[0].text == HIDDEN
    assert CARD not in visible(user, user.ended(run_of(echoed)))
    (notice,) = long.content
    assert not long.is_error
    assert notice.text.startswith("The tool ran, so do not repeat the call. Its result is withheld")
    redacted = {"id": "7", "status": "[redacted pattern]"}
    assert order.structured_content == json.loads(order.content[0].text) == redacted


def test_the_protocol_entrances_screen_too(user, add_agent, guard):
    add_agent(repeat)
    guard("redact", "input")
    thread = {"threadId": "t", "runId": "1", "messages": [said(CARD)]}
    message = {"messageId": "m", "role": "ROLE_USER", "parts": [{"text": CARD}]}
    task = {"jsonrpc": "2.0", "id": 1, "method": "SendMessage", "params": {"message": message}}

    first, retried = (user.send("POST", "/api/agents/agent/ag-ui", thread) for _ in range(2))
    headers = {"A2A-Version": "1.0", "Content-Type": "application/json"}
    over_a2a = user.send("POST", "/a2a/agent", task, headers)

    for response in first, retried, over_a2a:
        assert HIDDEN in response.text
        assert CARD not in response.text


def test_a_classifier_redacts_and_blocks_whenever_it_fails(admin, user, add_agent, guard):
    question, flagged = map(json.loads, examples("docs/how-to/guardrails.md", "json"))
    gate, asked = Gate(), []
    answers = {
        "I am Ada": JSONResponse(flagged),
        HIDDEN: JSONResponse({"flagged": False}),
        "HTTP 500": JSONResponse({"flagged": False}, 500),
        "did not answer like": JSONResponse({"flagged": "no"}),
        "named no spans": JSONResponse({"flagged": True}),
        "outside": JSONResponse(flagged),
    }

    async def classify(request):
        asked.append((body := await request.json(), request.headers["x-key"]))
        return answers.get(body["texts"][0]) or await gate.hold() or JSONResponse({})

    agent = add_agent(repeat)
    guard("redact", "input")
    with serve_in_thread(Starlette(routes=[Route("/", classify, methods=["POST"])])) as url:
        fields = {"detector": "classifier", "url": url, "headers": {"X-Key": "hush"}}
        assert "hush" not in json.dumps(guard("redact", "input", name="ours", **fields))
        run = user.run("I am Ada")
        assert run["output"] == "I am [redacted content]"
        assert asked == [(question | {"runId": run["id"]}, "hush")]
        assert user.run(CARD)["output"] == HIDDEN
        for cause in list(answers)[2:]:
            assert cause in user.run(cause)["error"]["message"]
        admin.patch("/api/guardrails/ours", {"action": "log", "timeoutSeconds": 0.05})
        assert "did not answer in 0.05 s" in user.run("Slow")["error"]["message"]
        gate.open()
    assert len(agent.requests) == 2


def test_a_guardrail_whose_approvers_are_gone_blocks(admin, user, add_agent, guard, reviewer):
    add_agent(repeat)
    guard("ask", approvalPolicy="privacy")
    admin.delete("/api/approval-policies/privacy")

    assert "'privacy' does not exist" in user.run(CARD)["error"]["message"]


def test_a_guardrail_that_could_not_work_is_refused(admin):
    for fields, cause in [
        ({"detector": "patterns"}, "needs `patterns`"),
        ({"detector": "patterns", "patterns": ["(?<=a)b"]}, "no lookaround"),
        ({"detector": "patterns", "patterns": ["a*"]}, "empty text"),
        ({"detector": "size", "maxCharacters": 5, "action": "redact"}, "cannot be redacted"),
        ({"detector": "personal-data", "phoneRegions": ["uk"]}, "no country code"),
        ({"kinds": ["card"]}, "is for the detector personal-data"),
        ({"action": "ask"}, "needs an `approvalPolicy`"),
        ({"action": "ask", "approvalPolicy": "none"}, "no approval policy 'none'"),
        ({"agents": ["typo"]}, "no agent 'typo'"),
        ({"tools": ["invoke_agent"]}, "set `stages`"),
    ]:
        body = {"name": "bad", "detector": "secrets"} | fields
        assert cause in admin.post("/api/guardrails", body, expect=422)["detail"]
