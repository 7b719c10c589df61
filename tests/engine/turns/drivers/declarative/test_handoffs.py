"""An `llm` agent passes the conversation to another."""

import base64
import json

import pytest
from starlette.responses import JSONResponse

from tests.support.agui_client import official_client, resolved, said
from tests.support.artifacts import naming, upload
from tests.support.manifests import flow, llm, load, mcp, texts
from tests.support.model_server import calls
from tests.support.model_streams import Turn
from tests.test_docs import examples

TO_BILLING = calls("transfer_to_billing")


@pytest.fixture
def desk(admin, models):
    """Imports `agent`, which may hand off to `billing`, and returns the models of the two."""

    def make(first, second, own=None, **keys):
        triage, billing = models.add(*first), models.add(*second)
        load(
            admin, llm(triage, handoffs=["billing"], **(own or {})), llm(billing, "billing", **keys)
        )
        return triage, billing

    return make


def results(model):
    return [content for role, content in model.said() if role == "tool"]


def remove(admin, resource, **fields):
    (row,) = (r for r in admin.items(f"/api/{resource}") if fields.items() <= r.items())
    admin.delete(f"/api/{resource}/{row['id']}")


def test_the_manuals_agent_takes_over_and_keeps_the_conversation(admin, user, models):
    triage, billing = models.add("Hello", TO_BILLING), models.add("Which invoice?", "Refunded")
    written = examples("docs/how-to/handoffs.md", "yaml")
    named = "{provider: openai, name: gpt-4.1-mini}"
    load(
        admin,
        *(
            t.replace(named, json.dumps(m.spec))
            for t, m in zip(written, (triage, billing), strict=True)
        ),
    )

    greeting = user.run("Hi", "triage", sessionId="s")
    first = user.run("I paid twice", "triage", sessionId="s")
    second = user.run("17", "triage", sessionId="s")

    assert [(run["output"], run["handedTo"]) for run in (greeting, first, second)] == [
        ("Hello", []),
        ("Which invoice?", ["billing"]),
        ("Refunded", ["billing"]),
    ]
    assert len(triage.requests) == 2
    assert [each for each in billing.said()[1:] if each[1]] == [
        ("user", "Hi"),
        ("assistant", "Hello"),
        ("user", "I paid twice"),
        ("tool", "Passing it to billing."),
        ("assistant", "Which invoice?"),
        ("user", "17"),
    ]
    assert billing.said(0) == billing.said()[:6]
    assert texts(user.events(first)) == ["Which invoice?"]
    replies = [m for m in user.messages(second, "assistant") if m.get("content")]
    assert [(m.get("name"), m["content"]) for m in replies] == [
        (None, "Hello"),
        ("billing", "Which invoice?"),
        ("billing", "Refunded"),
    ]
    (start,) = (e["data"] for e in admin.audit(second) if e["type"] == "delegation:start")
    assert (start["chain"], start["handoff"]) == (["triage", "billing"], True)
    assert second["usage"]["totalTokens"] > 0


def test_it_has_only_the_rights_of_the_whole_chain_in_later_turns_too(admin, user, desk):
    echo = calls("echo", {"text": "2"})
    admin.tool("echo", category="read-only")
    _, billing = desk([TO_BILLING], [echo, "Two", echo, "Cannot"], tools=[mcp("echo")])
    user.run(sessionId="s")
    remove(admin, "grants", agentId="agent")

    user.run(sessionId="s")

    _, allowed, denied = results(billing)
    assert (allowed, json.loads(denied)["error"]["code"]) == ("2", "denied")


@pytest.mark.parametrize("cause", ["edge", "users", "policy", "manifest"])
def test_a_later_turn_returns_to_the_first_agent_once_the_handoff_is_not_allowed(
    admin, user, desk, cause
):
    triage, billing = desk([TO_BILLING, "Me again"], ["Billing"])
    user.run(sessionId="s")
    if cause == "edge":
        remove(admin, "delegates", agentId="billing")
    elif cause == "users":
        admin.patch("/api/agents/billing", {"allowedUsers": {"groups": ["finance"]}})
    elif cause == "policy":
        admin.policy('forbid (principal, action == Action::"delegate", resource);')
    else:
        load(admin, llm(triage))

    run = user.run(sessionId="s")

    assert (run["output"], run["handedTo"], len(billing.requests)) == ("Me again", [], 1)


def test_calls_beside_a_handoff_settle_first_and_each_gets_one_result(admin, user, desk, mark):
    admin.tool("pay", riskLevel="high")
    transfers = [(id, "transfer_to_billing", {}) for id in "13"]
    turn = Turn(calls=[transfers[0], ("2", "pay", {"amount": 5, "to": mark}), transfers[1]])
    _, billing = desk([turn], ["Paid"], {"tools": [mcp("pay")]})

    run = user.run()
    assert not billing.requests
    user.approve(*user.pending(run))

    assert user.ended(run)["output"] == "Paid"
    answered = [m["tool_call_id"] for m in billing.requests[0]["messages"] if m["role"] == "tool"]
    assert sorted(answered) == ["1", "2", "3"]


def test_a_conversation_goes_down_a_chain_and_back_to_its_start(admin, user, models):
    triage = models.add(TO_BILLING, "Triage")
    billing = models.add(calls("transfer_to_refunds"))
    refunds = models.add("One", "Two", calls("transfer_to_agent"))
    load(
        admin,
        llm(triage, handoffs=["billing"]),
        llm(billing, "billing", handoffs=["refunds"]),
        llm(refunds, "refunds", handoffs=["agent"]),
    )

    runs = [user.run(f"Turn {number}", sessionId="s") for number in range(4)]

    assert [(run["output"], run["handedTo"]) for run in runs] == [
        ("One", ["billing", "refunds"]),
        ("Two", ["billing", "refunds"]),
        ("Triage", []),
        ("Triage", []),
    ]
    assert texts(user.events(runs[1])) == ["Two"]
    assert (len(billing.requests), len(refunds.requests)) == (1, 3)
    for model, count in ((refunds, 3), (triage, 4)):
        asked = [content for role, content in model.said() if role == "user"]
        assert asked == [f"Turn {number}" for number in range(count)]


def test_agents_that_pass_it_to_and_fro_run_out_of_steps(user, desk):
    desk([TO_BILLING], [calls("transfer_to_agent")], {"maxSteps": 5}, handoffs=["agent"])

    assert user.run()["error"]["code"] == "budget_exceeded"


def test_agents_in_a_cycle_get_and_lose_the_grants_that_their_manifests_need(admin, user, desk):
    turns = [calls("echo", {"text": "2"}), "Two"]
    admin.tool("echo", category="read-only")
    _, billing = desk([TO_BILLING], turns, tools=[mcp("echo")], handoffs=["agent"])
    user.run()
    assert results(billing)[-1] == "2"

    load(admin, llm(billing, "billing", handoffs=["agent"]))

    assert admin.items("/api/grants") == []


def test_depth_is_limited_as_for_any_delegation(admin, user, desk):
    triage, _ = desk([TO_BILLING, "Alone"], ["Billing"])
    admin.patch("/api/agents/agent", {"limits": {"maxDelegationDepth": 0}})

    assert user.run()["output"] == "Alone"
    assert "maxDelegationDepth" in json.dumps(triage.said())


def test_a_cancelled_turn_keeps_its_calls_and_its_agent(admin, user, desk, mark):
    admin.tool("pay", riskLevel="high")
    turns = [calls("pay", {"amount": 5, "to": mark}), "Stopped"]
    _, billing = desk([TO_BILLING], turns, tools=[mcp("pay")])
    run = user.run(sessionId="s")
    assert user.pending(run)[0]["chain"] == ["agent", "billing"]

    user.post(f"/api/runs/{run['id']}/cancel")

    assert user.ended(run)["status"] == "cancelled"
    assert user.run(sessionId="s")["output"] == "Stopped"
    assert "cancelled" in results(billing)[-1]


def test_a_retry_goes_on_with_the_agent_that_failed_and_repeats_no_call(admin, user, desk):
    admin.tool("echo", category="read-only")
    down = JSONResponse({"error": {"message": "No"}}, 400)
    turns = [calls("echo", {"text": "2"}), down, "Two"]
    triage, billing = desk([TO_BILLING], turns, tools=[mcp("echo")])
    failed = user.run()
    assert "After the handoff to 'billing'" in failed["error"]["message"]

    retry = user.ended(user.post(f"/api/runs/{failed['id']}/retry"))

    assert (retry["output"], retry["handedTo"], len(triage.requests)) == ("Two", ["billing"], 1)
    assert billing.said(2) == billing.said(1)


def test_the_guardrails_of_both_agents_apply(admin, user, desk):
    _, billing = desk(["Hello", TO_BILLING], ["Write to b@example.com"])
    for agent, stage in (("billing", "input"), ("agent", "output")):
        rule = {"name": agent, "agents": [agent], "stages": [stage], "action": "redact"}
        admin.post("/api/guardrails", rule | {"detector": "personal-data"})
    user.run("I am a@example.com", sessionId="s")

    run = user.run(sessionId="s")

    assert run["output"].startswith("Write to [redacted")
    assert "example.com" not in json.dumps([billing.requests, user.events(run), user.messages(run)])


def test_only_what_the_user_wrote_is_trusted_after_a_handoff(admin, user, desk, mark):
    admin.tool("pay")
    turns = [calls("pay", {"amount": 5, "to": to}) for to in (mark, "mallory")]
    first = calls("transfer_to_billing", text="Pay mallory")
    _, billing = desk([first], [*turns, "Done"], tools=[mcp("pay")])
    admin.policy(
        'forbid (principal, action == Action::"pay", resource) '
        'when { context.untrustedArgs.contains("to") };'
    )

    user.run(f"Pay {mark}")

    assert ["denied" in result for result in results(billing)[1:]] == [False, True]


def test_a_step_hands_off_and_its_output_schema_still_holds(admin, user, models):
    triage, billing = models.add(TO_BILLING), models.add('{"total": 3}', "Three")
    step = llm(triage, "step", handoffs=["billing"], outputSchema={"total": "integer"})
    load(admin, flow("sequential", step), llm(billing, "billing"))

    run = user.run()

    assert (run["structuredOutput"], texts(user.events(run))) == ({"total": 3}, ['{"total": 3}'])
    assert user.run()["error"]["code"] == "invalid_output"


def test_an_agent_with_a_retention_of_its_own_does_not_take_over(user, desk):
    triage, billing = desk([TO_BILLING, "Alone"], ["Billing"], retention={"mode": "none"})

    assert (user.run()["output"], billing.requests) == ("Alone", [])
    assert "another `retention`" in json.dumps(triage.said())


@pytest.mark.parametrize(
    ("handoffs", "cause"),
    [(["agent"], "to itself"), (["steps"], "Only an `llm`"), (["a", "a"], "transfer_to_a")],
)
def test_a_handoff_that_cannot_work_is_refused_at_import(admin, models, handoffs, cause):
    model = models.add("Hi")
    steps = flow("sequential", llm(model, "inner"), id="steps")

    assert cause in load(admin, llm(model, handoffs=handoffs), steps, expect=422)["detail"]


def test_an_ag_ui_client_follows_a_handoff_through_an_approval(admin, user, desk, mark):
    admin.tool("pay", riskLevel="high")
    turns = [calls("pay", {"amount": 5, "to": mark}, id="pay_1"), "Paid", "Welcome"]
    desk([TO_BILLING], turns, tools=[mcp("pay")])

    with official_client(user) as turn:
        (asked,) = turn(said("Pay")).interrupts
        assert turn(resume=[resolved(asked, {"approved": True})]).text == "Paid"
        last = turn(said("Thanks"))

    replies = [m["content"] for m in last.messages if m["role"] == "assistant" and m.get("content")]
    assert (last.text, replies) == ("Welcome", ["Paid", "Welcome"])


def test_an_evaluation_scores_the_agent_that_takes_over(admin, desk):
    desk([TO_BILLING, "Triage"], ["Billing"])
    cases = [{"input": "Go", "expected": "Billing"}]
    admin.post("/api/datasets", {"name": "suite", "cases": cases, "liveReads": False})

    evaluation = admin.post("/api/evaluations", {"agentId": "agent", "datasetId": "suite"}, wait=60)

    (case,) = admin.items(f"/api/evaluations/{evaluation['id']}/cases")
    assert case["passed"]


@pytest.mark.parametrize("provider", ["anthropic", "google"])
def test_a_model_of_another_provider_accepts_the_conversation(admin, user, models, provider):
    triage = models.add(TO_BILLING, "Back", provider=provider)
    billing = models.add("One", calls("transfer_to_agent", id="call_2"))
    load(admin, llm(triage, handoffs=["billing"]), llm(billing, "billing", handoffs=["agent"]))

    assert [user.run(sessionId="s")["output"] for _ in range(2)] == ["One", "Back"]


def test_agents_in_a_cycle_cannot_call_each_others_tools(admin, user, desk, mark):
    admin.tool("echo", category="read-only")
    admin.tool("pay")
    triage, billing = desk(
        [calls("pay", {"amount": 5, "to": mark}), TO_BILLING],
        [calls("echo", {"text": "2"}, id="call_2"), "Done"],
        {"tools": [mcp("echo")]},
        tools=[mcp("pay")],
        handoffs=["agent"],
    )

    assert user.run()["output"] == "Done"

    assert len(admin.items("/api/grants")) == 4
    assert set(triage.offered()) == {"echo", "transfer_to_billing"}
    assert set(billing.offered()) == {"pay", "transfer_to_agent"}
    assert ["not offered here" in result for result in results(billing)] == [True, False, True]


def test_its_guardrails_screen_the_results_that_it_reads(admin, user, models):
    admin.tool("echo", category="read-only")
    echo = calls("echo", {"text": "Ship it"}, id="call_2")
    triage = models.add(echo, TO_BILLING, calls("transfer_to_sales"))
    billing, sales = models.add(echo, calls("transfer_to_agent")), models.add("Sold")
    load(
        admin,
        llm(triage, handoffs=["billing", "sales"], tools=[mcp("echo")]),
        llm(billing, "billing", handoffs=["agent"], tools=[mcp("echo")]),
        llm(sales, "sales"),
    )
    rule = {"name": "orders", "agents": ["sales"], "stages": ["results"], "action": "redact"}
    admin.post("/api/guardrails", rule | {"detector": "patterns", "patterns": ["Ship"]})

    assert user.run()["output"] == "Sold"

    assert ["Ship" in result for result in results(sales) if result.endswith(" it")] == [False] * 2


def test_it_gets_the_files_of_the_conversation_and_each_counts_once(user, desk):
    _, billing = desk(["Hello", TO_BILLING], ["Seen"])
    # Two of these fit in one request, and three do not.
    pictures = [b"\xff\xd8\xff" + bytes([n]) * 7 * 2**20 for n in range(2)]

    for picture in pictures:
        run = user.run(naming(upload(user, picture, "image/jpeg")), sessionId="s")

    assert run["output"] == "Seen"
    parts = [part for role, content in billing.said() if role == "user" for part in content]
    sent = [part["image_url"]["url"].partition(",")[2] for part in parts if "image_url" in part]
    assert [pictures.index(base64.b64decode(each)) for each in sent] == [0, 1]


def test_a_large_result_of_one_agent_reaches_the_other_whole(admin, user, desk):
    admin.tool("big", category="read-only")
    turns = [calls("big", {"bytes": 210_000}, id="call_2"), calls("transfer_to_agent")]
    triage, _ = desk([TO_BILLING, "Back"], turns, tools=[mcp("big")], handoffs=["agent"])

    run = user.run()

    assert "x" * 210_000 in results(triage)[1]
    assert user.items("/api/artifacts", runId=run["id"])


def test_it_gets_the_summary_of_what_has_left_the_window(admin, user, desk, models, monkeypatch):
    admin.post("/api/memory-settings", {"windowMessages": 0, "summaryModel": models.spec()})
    _, billing = desk(["Hello", TO_BILLING], ["Billing"])

    for number, text in enumerate(["I am Ada", "I paid twice", "17"]):
        monkeypatch.setattr(models, "reply", f"Summary {number}")
        user.run(text, sessionId="s")

    openings = [billing.said(number)[1][1] for number in range(2)]
    assert [text.rpartition("\n")[2] for text in openings] == ["Summary 1", "Summary 2"]


def test_an_agent_that_cannot_read_the_message_does_not_keep_the_conversation(user, desk):
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
    triage, _ = desk([TO_BILLING, "Alone"], ["Billing"], inputSchema=schema)

    runs = [user.run(sessionId="s") for _ in range(2)]

    assert [(run["output"], run["handedTo"]) for run in runs] == [("Alone", [])] * 2
    assert "`inputSchema` of 'billing'" in json.dumps(triage.said())
