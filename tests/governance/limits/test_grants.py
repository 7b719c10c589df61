import json
import re
import time

import pytest

from tests.support.agents import call, calls, each_run
from tests.support.stack import error_of
from tests.test_docs import examples


def outcomes(user, run):
    return sorted(error_of(m) if m.get("error") else "ok" for m in user.messages(run, "tool"))


def test_a_rate_limit_refuses_says_how_long_and_recovers(admin, user, add_agent, tools, mark):
    add_agent(each_run(calls(*[("pay", {"amount": 1, "to": mark})] * 3)))
    admin.tool("pay")
    grant = admin.post(
        "/api/tools/pay/grants", json.loads(*examples("docs/reference/limits.md", "json"))
    )

    run = user.run()

    assert outcomes(user, run) == ["ok", "ok", "rate_limited"]
    assert 3500 < int(re.search(r"in 3600 s\. Try again in (\d+) s", run["output"])[1]) <= 3600
    verdicts = [event["data"]["verdict"] for event in admin.audit(run, type="tool:decision")]
    assert sorted(verdicts) == ["allow", "allow", "deny"]
    assert len(tools.calls(to=mark)) == 2

    def limit(calls, seconds):
        conditions = {"rateLimit": {"calls": calls, "perSeconds": seconds}}
        admin.patch(f"/api/grants/{grant['id']}", {"conditions": conditions})

    limit(3, 3600)
    assert outcomes(user, user.run()) == ["ok", "rate_limited", "rate_limited"]
    limit(3, 0.5)
    time.sleep(0.5)  # the window is what is tested
    assert outcomes(user, user.run()) == ["ok"] * 3


def test_a_call_is_charged_when_it_runs_and_not_when_it_asks(admin, user, add_agent):
    add_agent(each_run(call("pay", {"amount": 1})))
    admin.tool("pay")
    admin.grant("pay", requireApproval=True, rateLimit={"calls": 1, "perSeconds": 3600})
    rejected, approved = user.run(), user.run()

    user.answer(*user.pending(rejected), confirmed=False)
    assert outcomes(user, user.ended(rejected)) == ["rejected"]
    user.approve(*user.pending(approved))
    assert outcomes(user, user.ended(approved)) == ["ok"]


def test_delegating_does_not_escape_a_limit_and_a_refusal_charges_nobody(admin, user, add_agent):
    add_agent(each_run(call("pay", {"amount": 1})), name="clerk")
    add_agent(each_run(call("invoke_agent", {"agentId": "clerk", "message": "Pay"})), name="lead")
    admin.post("/api/agents/lead/delegates", {"agentId": "clerk"})
    admin.tool("pay")
    admin.grant("pay", "clerk", rateLimit={"calls": 2, "perSeconds": 3600})
    admin.grant("pay", "lead", rateLimit={"calls": 1, "perSeconds": 3600})

    assert "paid" in user.run(agent="lead")["output"]
    assert "The grant of 'lead' allows 1" in user.run(agent="lead")["output"]
    assert "paid" in user.run(agent="clerk")["output"]
    assert "The grant of 'clerk' allows 2" in user.run(agent="clerk")["output"]


@pytest.mark.parametrize(
    "limit", [{"calls": 0, "perSeconds": 1}, {"calls": 1, "perSeconds": 1e30}, {"calls": 1}]
)
def test_an_unusable_limit_is_refused(admin, add_agent, limit):
    add_agent()
    admin.tool("pay")
    body = {"agentId": "agent", "permissions": ["execute"], "conditions": {"rateLimit": limit}}

    assert "rateLimit" in admin.post("/api/tools/pay/grants", body, expect=422)["detail"]
