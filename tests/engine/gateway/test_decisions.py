"""Explaining decisions, trying policies, and stopping everything."""

import pytest

from tests.support.agents import call, echo_results
from tests.support.stack import error_of

OVER_100 = (
    'forbid (principal, action == Action::"pay", resource) '
    'when { context.args.amount.greaterThan(decimal("100.0")) };'
)


@pytest.fixture
def pay(admin, user, add_agent, mark):
    def step(body):
        latest = body["messages"][-1]
        if latest["role"] == "tool":
            return echo_results
        return call("pay", {"amount": int(latest["content"]), "to": mark})

    add_agent(step)
    admin.tool("pay")
    admin.grant("pay")
    return lambda amount: user.run(str(amount))


def explain(caller, amount):
    body = {"agentId": "agent", "tool": "pay", "arguments": {"amount": amount}}
    return caller.post("/api/decisions/explain", body)


def test_a_hypothetical_call_is_explained_and_leaves_no_trace(admin, pay):
    admin.policy(OVER_100, "limit")
    before = admin.audit()

    denied, allowed = explain(admin, 500), explain(admin, 5)

    assert (denied["verdict"], denied["error"], denied["policies"]) == ("deny", "denied", ["limit"])
    assert denied["rules"][0]["cedar"] == OVER_100
    assert allowed["verdict"] == "allow"
    assert admin.audit() == before


def test_a_past_decision_is_explained_by_the_policy_as_it_was(admin, pay, mark):
    admin.policy(OVER_100, "limit")
    (event,) = admin.audit(pay(500), type="tool:decision")
    admin.patch("/api/policies/limit", {"cedar": OVER_100.replace("100", "900")})

    past = admin.get(f"/api/decisions/{event['id']}")

    assert past["arguments"] == {"amount": 500, "to": mark}
    assert (past["then"]["verdict"], past["now"]["verdict"]) == ("deny", "allow")
    assert past["then"]["rules"][0]["cedar"] == OVER_100


def test_a_replay_lists_each_call_that_a_draft_would_change_once(admin, user, pay):
    admin.patch("/api/grants/agent.pay", {"conditions": {"requireApproval": True}})
    for amount in (5, 500, 50, 700):
        user.approve(*user.pending(run := pay(amount)))
        user.wait(run)

    first = admin.post("/api/policies/replay", {"cedar": OVER_100, "limit": 2})
    rest = admin.post("/api/policies/replay", {"cedar": OVER_100, "cursor": first["nextCursor"]})

    assert (first["examined"], rest["examined"], rest["nextCursor"]) == (2, 2, None)
    assert [
        (c["arguments"]["amount"], c["withoutDraft"]["verdict"], c["withDraft"]["verdict"])
        for c in first["items"] + rest["items"]
    ] == [(700, "ask", "deny"), (500, "ask", "deny")]
    assert admin.items("/api/policies") == []
    admin.post("/api/policies/replay", {"cedar": "forbid ("}, expect=422)


def test_a_replay_can_try_removing_a_policy(admin, pay):
    admin.policy(OVER_100, "limit")
    pay(500)

    (changed,) = admin.post("/api/policies/replay", {"name": "limit", "cedar": None})["items"]

    assert changed["withDraft"]["verdict"] == "allow"


def test_a_log_only_policy_records_what_it_would_have_done(admin, pay):
    admin.policy(OVER_100, "limit", mode="log")

    runs = pay(500), pay(5)

    assert runs[0]["output"] == "paid 500"
    large, small = (admin.audit(run, type="tool:decision")[0]["data"] for run in runs)
    assert (large["logOnly"]["verdict"], large["logOnly"]["policies"]) == ("deny", ["limit"])
    assert "logOnly" not in small
    admin.patch("/api/policies/limit", {"mode": "enforce"})
    assert explain(admin, 500)["verdict"] == "deny"


@pytest.mark.parametrize("what", [{"agentId": "agent"}, {"toolId": "pay"}, {"tenant": True}])
def test_an_emergency_stop_holds_from_the_next_call_even_an_approved_one(
    admin, user, pay, tools, mark, what
):
    admin.patch("/api/grants/agent.pay", {"conditions": {"requireApproval": True}})
    (surface,) = user.pending(run := pay(1))

    stop = admin.post("/api/stops", what | {"reason": "Under investigation"})
    user.approve(surface)

    (result,) = user.messages(user.wait(run), "tool")
    assert error_of(result) == "denied"
    assert "Under investigation" in result["content"]
    assert tools.calls(to=mark) == []
    admin.delete(f"/api/stops/{stop['id']}")
    assert pay(1)["status"] == "awaiting_input"


def test_an_emergency_stop_covers_only_what_it_names(admin, pay):
    admin.tool("echo")
    admin.post("/api/stops", {"toolId": "echo"})
    admin.post("/api/stops", {}, expect=422)
    admin.post("/api/stops", {"agentId": "agnet"}, expect=422)

    assert pay(1)["output"] == "paid 1"
