"""Facts in live decisions, on cards, and in explanations, replays and the audit trail."""

import json
from datetime import datetime
from types import SimpleNamespace

import pytest

from orchestrator.engine.gateway.decision import Proposal
from orchestrator.engine.gateway.facts.gather import facts_read, with_facts
from orchestrator.governance.policy.cedar import Caller
from orchestrator.governance.policy.snapshot import PolicyCache
from orchestrator.infra.db.database import Database
from orchestrator_cli.embedded import Postgres
from tests.governance.budgets.test_budgets import database_url
from tests.infra.audit.test_audit import assert_broken, execute, exported
from tests.support.agents import call, echo_results, say
from tests.support.stack import error_of

PRODUCTION = """@approval("on-call")
forbid (principal, action, resource) when { resource.tags.contains("production") };"""
OVER_500 = 'context.totals.paid.greaterThan(decimal("500.0"))'


def on_pay(condition, annotations=""):
    scope = '(principal, action == Action::"pay", resource)'
    return f"{annotations} forbid {scope} when {{ {condition} }};"


@pytest.fixture
def on_call(admin):
    admin.post("/api/approval-policies", {"name": "on-call", "approvers": {"groups": ["on-call"]}})
    return admin.user("operator", groups=["on-call"])


@pytest.fixture
def pay(admin, user, add_agent, mark):
    def step(body):
        latest = body["messages"][-1]
        if latest["role"] == "tool":
            return echo_results
        return call("pay", {"amount": float(latest["content"]), "to": f"a@{mark}.example"})

    add_agent(step)
    admin.tool("pay", argumentKinds={"to": "email"})
    admin.grant("pay")
    admin.post("/api/totals", {"name": "paid", "tools": ["pay"], "sum": "amount"})
    return lambda amount=5: user.run(str(amount))


def explain(admin, tool="pay", arguments=None, expect=None, **more):
    body = {"agentId": "agent", "tool": tool, "arguments": arguments or {"amount": 5}, **more}
    return admin.post("/api/decisions/explain", body, expect=expect)


def decisions(admin, run):
    return admin.audit(run, type="tool:decision")


def test_a_rule_about_a_tag_covers_a_tool_added_later(admin, user, add_agent, on_call):
    admin.policy(PRODUCTION)
    add_agent(call("pay", {"amount": 5}), echo_results)
    admin.tool("pay", tags=["production"])
    admin.grant("pay")

    (surface,) = on_call.pending(run := user.run())

    assert [note["text"] for note in surface["notes"]] == ["This tool is tagged production."]
    on_call.approve(surface)
    assert user.ended(run)["output"] == "paid 5"
    assert decisions(admin, run)[0]["data"]["facts"]["resource"]["tags"] == ["production"]


def test_a_delegation_has_the_tags_of_both_agents(admin, add_agent):
    turn = call("invoke_agent", {"agentId": "payer", "message": "Pay"}), say("Done")
    add_agent(*turn, *turn, tags=["public"])
    add_agent(say("Paid"), name="payer", tags=["money"])
    admin.post("/api/agents/agent/delegates", {"agentId": "payer"})
    admin.policy(
        'forbid (principal, action == Action::"delegate", resource) '
        'when { principal.tags.contains("public") && resource.tags.contains("money") };'
    )

    (refused,) = admin.messages(admin.run(), "tool")
    admin.patch("/api/agents/agent", {"tags": []})
    (answered,) = admin.messages(admin.run(), "tool")

    assert error_of(refused) == "denied"
    assert "Paid" in answered["content"]


def test_a_call_that_waited_is_decided_again_with_the_facts_of_that_moment(
    admin, user, pay, on_call, tools, mark
):
    admin.policy(on_pay("context.time.hour >= 0", '@approval("on-call")'))
    admin.policy(on_pay(OVER_500), "limit")
    first, second = pay(300), pay(300)

    for run in (first, second):
        on_call.approve(*on_call.pending(run))
        user.ended(run)

    assert error_of(*user.messages(second, "tool")) == "denied"
    assert len(tools.calls(to=f"a@{mark}.example")) == 1


def test_a_simulated_call_can_be_given_facts(admin, pay):
    admin.policy(on_pay("context.time.hour < 9", '@timezone("Europe/Berlin")'), "hours")
    admin.policy(on_pay(OVER_500), "limit")
    early, late = "2030-07-01T06:59:00Z", "2030-07-01T07:00:00Z"

    assert explain(admin, facts={"now": early})["policies"] == ["hours"]
    assert explain(admin, facts={"now": late, "totals": {"paid": 998}})["policies"] == ["limit"]
    allowed = explain(admin, facts={"now": late})
    assert (allowed["verdict"], float(allowed["facts"]["totals"]["paid"])) == ("allow", 5)
    assert "paid" in explain(admin, facts={"totals": {"payd": 1}}, expect=422)["detail"]
    for unusable in ({"totals": {"paid": "NaN"}}, {"now": "0001-01-01"}, {"time": 9}):
        explain(admin, facts=unusable, expect=422)


def test_a_past_decision_keeps_its_facts_and_the_trail_holds_no_content(admin, user, pay, mark):
    condition = f"context.time.hour >= 0 && !context.emailDomains.isEmpty() && {OVER_500}"
    admin.policy(on_pay(condition))
    (event,) = decisions(admin, pay(123.25))
    pay(300)

    past = admin.get(f"/api/decisions/{event['id']}")

    for facts in (past["then"]["facts"], past["now"]["facts"]):
        assert facts["emailDomains"] == [f"{mark}.example"]
        assert float(facts["totals"]["paid"]) == 123.25
        assert facts["now"] == event["data"]["facts"]["now"]
    assert event["data"]["factsRead"] == ["emailDomains", "time.UTC", "totals.paid"]
    trail = json.dumps([each["data"] for each in admin.audit()])
    assert mark not in trail
    assert "123.25" not in trail

    admin.delete("/api/users/requester/content")
    erased = admin.get(f"/api/decisions/{event['id']}")["then"]["facts"]
    assert (erased["now"], erased["emailDomains"], erased["totals"]) == (facts["now"], None, {})


def test_changed_facts_break_the_chain(serve, admin, pay):
    admin.policy(on_pay("context.time.hour >= 0"))
    (event,) = decisions(admin, pay())
    assert admin.send("GET", "/api/audit/export").text.count('"signature"') == 1

    change = f"update audit_arguments set facts = '{{}}' where event_id = '{event['id']}'"
    execute(Postgres(serve.data_dir).url_while_another_runs_it(), change)

    assert_broken(admin)


def test_a_replay_works_out_facts_that_nothing_read_as_of_each_call(admin, pay):
    runs = [pay(300), pay(150), pay(100)]
    made_at = decisions(admin, runs[0])[0]["at"]

    by_total = admin.post("/api/policies/replay", {"cedar": on_pay(OVER_500)})["items"]
    by_time = admin.post("/api/policies/replay", {"cedar": on_pay("context.time.hour >= 0")})

    assert [(c["runId"], float(c["facts"]["totals"]["paid"])) for c in by_total] == [
        (runs[2]["id"], 550)
    ]
    oldest = by_time["items"][-1]["facts"]["now"]
    assert datetime.fromisoformat(oldest) == datetime.fromisoformat(made_at)


def test_a_log_only_rule_reads_facts_but_changes_neither_the_call_nor_its_card(admin, user, pay):
    admin.policy(on_pay(OVER_500), mode="log")
    admin.patch("/api/grants/agent.pay", {"conditions": {"requireApproval": True}})

    (surface,) = user.pending(run := pay(600))
    user.approve(surface)

    assert surface["notes"] == []
    assert user.ended(run)["output"].startswith("paid 600")
    event = decisions(admin, run)[0]
    assert event["data"]["logOnly"]["reason"] == 'Policy "rule" forbids this.'
    then = admin.get(f"/api/decisions/{event['id']}")["then"]
    assert float(then["facts"]["totals"]["paid"]) == 600


def test_a_change_that_would_break_a_rule_about_facts_is_refused(admin, pay):
    admin.policy(on_pay(f"{OVER_500} || context.emailDomains.isEmpty()"))

    refusals = [
        admin.delete("/api/totals/paid", expect=422),
        admin.patch("/api/totals/paid", {"sum": None}, expect=422),
        admin.patch("/api/tools/pay", {"argumentKinds": {"to": "url"}}, expect=422),
    ]

    assert all("That would break a policy" in refusal["detail"] for refusal in refusals)


async def test_a_rule_that_reads_no_fact_needs_no_database(serve, admin, pay):
    admin.tool("echo")
    admin.grant("echo")
    admin.policy(on_pay(f"{OVER_500} || !context.untrustedArgs.isEmpty()"))
    plain = (
        'forbid (principal, action == Action::"echo", resource) when { context.args.text == "" };'
    )
    admin.policy(plain, "plain")

    async def no_addresses(tx, tenant_id):
        return {}

    database = Database(database_url(serve))
    async with database.reading() as tx:
        cache = PolicyCache(SimpleNamespace(addresses=no_addresses))
        snapshot = await cache.current(tx, exported(admin)[-1]["tenantId"])
    await database.engine.dispose()
    caller = Caller("requester", [], ["agent"])
    echo, payment = (Proposal(name, {"text": "x"}, caller, "requester") for name in ("echo", "pay"))

    assert facts_read(snapshot, payment) == {"totals.paid", "untrustedArgs"}
    assert await with_facts(None, snapshot, echo) is echo
