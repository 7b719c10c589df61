"""Limits and preconditions over past calls, through the gateway."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml
from starlette.responses import Response

from tests.support.scripted_tools import serving_bank
from tests.support.tool_server import schema
from tests.support.totals import PAID, ask, obey, outcome, over, pay, recorded
from tests.test_docs import examples


@pytest.fixture
def payer(admin, add_agent):
    add_agent(obey)
    admin.tool("pay")
    admin.grant("pay")


@pytest.fixture
def limited(admin, payer):
    admin.post("/api/totals", PAID)
    admin.policy(over(500))


@pytest.fixture
def shop(admin, add_agent):
    """The manual's two examples."""
    add_agent(obey)
    finance = {"name": "finance", "approvers": {"users": ["admin"]}, "allowEdit": True}
    admin.post("/api/approval-policies", finance)
    with serving_bank(admin) as bank:
        refund = schema(amount="number", customer="string", order="string")
        bank.tools = [
            {"name": "refund", "inputSchema": refund},
            {"name": "get_order", "inputSchema": schema(order="string")},
        ]
        for name in ("refund", "get_order"):
            admin.tool(name, "bank")
            admin.grant(name)
        yield bank


def apply_example(admin, number):
    resources = yaml.safe_load(examples("docs/how-to/totals.md", "yaml")[number])
    admin.post("/api/apply", {"resources": resources})


def refund(amount=499, order="A1"):
    return "refund", {"amount": amount, "customer": "acme", "order": order}


def card_of(admin, run):
    (surface,) = admin.pending(run)
    return " ".join(note["text"] for note in surface["notes"])


def test_the_card_shows_the_total_as_it_is_now_and_what_else_waits(admin, user, shop):
    apply_example(admin, 0)
    brings = 'This brings the total "refunded" for this customer over the last 24 hours to'
    assert outcome(user, refund()) == "ok"
    second = ask(user, refund())
    assert card_of(admin, second) == f"{brings} 998."

    third = ask(user, refund(100))
    waiting = "1 other call is waiting for approval, and would add 100."
    assert card_of(admin, second) == f"{brings} 998. {waiting}"

    admin.approve(*admin.pending(third), editedArgs=refund(50.5)[1])
    user.ended(third)
    assert card_of(admin, second) == f"{brings} 1048.5."


def test_only_those_who_may_answer_or_audit_see_the_total(admin, user, shop):
    approver, auditor = admin.user("approver"), admin.user("auditor", "auditor")
    apply_example(admin, 0)
    admin.patch("/api/approval-policies/finance", {"approvers": {"users": ["approver"]}})
    ask(admin, refund())
    run = ask(user, refund())
    (surface,) = admin.pending(run)
    path = f"/api/surfaces/{surface['id']}"

    def sees(reader):
        pages = (path, "/api/surfaces", f"{path}/briefing")
        return {"hours to 998." in json.dumps(reader.get(page)) for page in pages}

    assert [sees(each) for each in (user, approver, auditor)] == [{False}, {True}, {True}]
    assert "hours to 998." in json.dumps(approver.approve(surface))
    user.ended(run)
    assert [sees(each) for each in (user, approver, auditor)] == [{False}, {True}, {True}]
    events = json.dumps(user.events(run))
    assert ("a2ui-surface" in events, "hours to" in events) == (True, False)


def test_only_an_order_that_this_session_found_is_refunded(admin, user, shop):
    apply_example(admin, 1)
    shop.answers = [{"result": {"content": [], "isError": True}}]
    look_up = ("get_order", {"order": "a1"})

    assert outcome(user, look_up, sessionId="s") == "tool_error"
    assert outcome(user, refund(), sessionId="s") == "denied"
    assert outcome(user, look_up, sessionId="s") == "ok"
    assert outcome(user, refund(), sessionId="s") == "ok"
    assert outcome(user, refund(order="A2"), sessionId="s") == "denied"
    assert outcome(user, refund(), sessionId="another") == "denied"


def test_a_result_that_a_guardrail_screens_meets_a_precondition(admin, user, shop):
    apply_example(admin, 1)
    admin.post("/api/guardrails", {"name": "keys", "detector": "secrets", "stages": ["results"]})

    assert outcome(user, ("get_order", {"order": "A1"}), sessionId="s") == "ok"
    assert outcome(user, refund(), sessionId="s") == "ok"


def test_an_agent_cannot_make_room(admin, user, limited, tools, mark):
    assert outcome(user, pay(499, mark)) == "ok"

    tricks = [pay(-499, mark), pay(2, mark.upper()), pay(2, f" {mark}\n"), pay(1.00001, mark)]
    run = ask(user, *tricks, ("pay", {"amount": 2}), pay(2, " "))

    replies = [json.loads(each["content"])["error"] for each in user.messages(run, "tool")]
    assert [reply["code"] for reply in replies] == ["denied"] * 6
    assert "`amount` is negative" in replies[0]["message"]
    assert "`to` is missing" in replies[4]["message"]
    assert (outcome(user, pay(1, mark)), outcome(user, pay(500, f"{mark}2"))) == ("ok", "ok")
    assert [sent["arguments"]["amount"] for sent in tools.calls(to=mark)] == [499, 1]


def test_an_approved_call_is_held_to_the_total_at_admission(admin, user, limited):
    admin.post("/api/approval-policies", {"name": "finance", "approvers": {"users": ["admin"]}})
    admin.policy('@approval("finance") ' + over(100), "ask")
    runs = [ask(user, pay(300)) for _ in range(2)]

    for run in runs:
        admin.approve(*admin.pending(run))
        user.ended(run)

    assert ["error" in user.messages(run, "tool")[0] for run in runs] == [False, True]
    assert recorded(admin) == 300


def test_a_limit_counts_what_may_have_run_once(admin, user, add_agent):
    add_agent(obey)
    with serving_bank(admin) as bank:
        bank.redefine(inputSchema=schema(amount="number", to="string"))
        admin.tool("pay", "bank", maxRetries=1)
        admin.grant("pay")
        admin.post("/api/totals", PAID)
        admin.policy(over(15))

        bank.answers = [Response(status_code=429)] * 2
        assert (outcome(user, pay(15)), recorded(admin)) == ("tool_unavailable", 0)
        bank.answers = [Response(status_code=429)]
        assert (outcome(user, pay(1)), recorded(admin)) == ("ok", 1)
        bank.answers = [{"result": {"content": [], "isError": True}}]
        assert (outcome(user, pay(2)), recorded(admin)) == ("tool_error", 3)

        bank.answers = [Response(status_code=500)]
        (unknown,) = admin.pending(run := ask(user, pay(12)))
        assert (unknown["kind"], recorded(admin)) == ("outcome_unknown", 15)
        admin.answer(unknown, selected=["retry"])
        assert (user.ended(run)["output"], recorded(admin)) == ("paid", 15)


def test_a_new_or_changed_total_counts_earlier_calls(admin, user, payer):
    ask(user, pay(100), pay(20, "ACME"), pay(7, "other"), pay(-50), ("pay", {"amount": 3}))

    admin.post("/api/totals", PAID)
    admin.policy(over(500))
    assert recorded(admin) == 120
    ask(user, pay(5))
    admin.patch("/api/totals/paid", {"windowSeconds": None})
    assert recorded(admin) == 125
    admin.patch("/api/totals/paid", {"per": []})
    assert recorded(admin) == 135


def test_a_replay_reads_a_total_as_it_was(admin, user, payer):
    for amount in (200, 200, 200):
        ask(user, pay(amount))
    admin.post("/api/totals", PAID)

    replayed = admin.post("/api/policies/replay", {"name": "draft", "cedar": over(500)})

    assert [float(each["facts"]["totals"]["paid"]) for each in replayed["items"]] == [600]


def test_a_total_counts_a_call_that_is_running_when_it_is_saved(admin, user, payer, tools, mark):
    admin.tool("hold")
    admin.grant("hold")
    ask(user, pay(1))
    running = ask(user, ("hold", {"key": mark}), wait=0)
    tools.wait_for_call("hold", key=mark)

    admin.post("/api/totals", {"name": "calls", "tools": ["hold", "pay"]})
    admin.policy("forbid (principal, action, resource) when { context.totals.calls > 2 };")

    assert outcome(user, pay(1)) == "denied"
    tools.release(mark)
    user.ended(running)
    admin.patch("/api/totals/calls", {"tools": ["pay"]})
    assert [outcome(user, pay(1)) for _ in range(2)] == ["ok", "denied"]


def test_totals_saved_while_calls_commit_count_each_once(admin, user, limited):
    names = [f"calls{number}" for number in range(8)]

    with ThreadPoolExecutor(4) as pool:
        runs = [pool.submit(ask, user, pay(1), pay(1)) for _ in range(24)]
        for number, name in enumerate(names):
            runs[number * 2].result()
            admin.post("/api/totals", {"name": name, "tools": ["pay"]})
            admin.patch("/api/totals/paid", {"windowSeconds": 3600 + number})

    assert {run.result()["status"] for run in runs} == {"completed"}
    reads = " || ".join(f"context.totals.{name} > 100" for name in names)
    admin.policy(f"forbid (principal, action, resource) when {{ {reads} }};", "counts")
    asked = {"agentId": "agent", "tool": "pay", "arguments": pay(0)[1]}
    read = admin.post("/api/decisions/explain", asked)["facts"]["totals"]
    assert (float(read.pop("paid")), read) == (48, dict.fromkeys(names, 49))


@pytest.mark.parametrize("per", ["agent", "session", "user"])
def test_delegating_makes_no_room(admin, user, payer, add_agent, tools, mark, per):
    add_agent(obey, name="child")
    admin.grant("pay", "child")
    admin.post("/api/agents/agent/delegates", {"agentId": "child"})
    admin.post("/api/totals", PAID | {"per": [per]})
    admin.policy(over(500))

    def delegated(amount):
        return "invoke_agent", {"agentId": "child", "message": json.dumps([pay(amount, mark)])}

    for wanted in (pay(200, mark), delegated(301), delegated(300), pay(1, mark)):
        ask(user, wanted, sessionId="s")

    assert [sent["arguments"]["amount"] for sent in tools.calls(to=mark)] == [200, 300]


def test_each_case_of_an_evaluation_has_totals_of_its_own(admin, user, limited):
    ask(user, pay(400))
    case = {"input": json.dumps([pay(300), pay(300)]), "toolResults": {"pay": "rehearsed"}}
    case["toolsCalled"] = "pay"
    admin.post("/api/datasets", {"name": "suite", "cases": [case, case]})

    evaluation = admin.post("/api/evaluations", {"agentId": "agent", "datasetId": "suite"}, wait=60)

    for each in admin.items(f"/api/evaluations/{evaluation['id']}/cases"):
        decisions = admin.audit({"id": each["runId"]}, type="tool:decision")
        assert sorted(event["data"]["verdict"] for event in decisions) == ["allow", "deny"]
    assert recorded(admin) == 400


@pytest.mark.parametrize(
    ("mistake", "named"),
    [
        ({"tools": ["py"]}, "'py'"),
        ({"sum": "amuont"}, "'amuont'"),
        ({"per": ["args.too"]}, "'too'"),
        ({"per": ["customer"]}, "per"),
        ({"name": "paid-today"}, "name"),
    ],
)
def test_a_total_that_could_not_count_is_refused(admin, mistake, named):
    admin.tool("pay")
    assert named in admin.post("/api/totals", PAID | mistake, expect=422)["detail"]
