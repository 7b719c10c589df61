from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pytest

from tests.engine.delegation.test_delegation import invoke
from tests.support.agents import call, calls, echo_results, fail, finish


def spending(tokens):
    return finish(usage=[{"inputTokens": tokens - 1, "outputTokens": 1, "totalTokens": tokens}])


def test_everything_is_counted_once_for_the_agent_that_did_it(admin, user, add_agent, mark):
    paying = ("pay", {"amount": 3, "to": mark})
    add_agent([invoke("leaf"), spending(100)], [echo_results, spending(20)])
    add_agent([calls(paying, paying, ("echo", {})), spending(7)], echo_results, name="leaf")
    add_agent([call("echo")], fail("Broken"), name="broken")
    admin.post("/api/agents/agent/delegates", {"agentId": "leaf"})
    rules = {"approvers": {"groups": ["finance"]}, "quorum": 2}
    admin.post("/api/approval-policies", {"name": "finance", **rules})
    finance = [admin.user(f"finance-{n}", groups=["finance"]) for n in (1, 2)]
    admin.tool("pay"), admin.tool("echo")
    admin.grant("pay"), admin.grant("pay", "leaf", approvalPolicy="finance")

    def overview():
        assert admin.send("GET", "/api/audit/export").is_success  # which seals what there is
        with ThreadPoolExecutor() as pool:
            first, *others = pool.map(lambda _: admin.get("/api/overview"), range(4))
        assert [other["total"] for other in others] == [first["total"]] * 3
        return first

    approved, rejected = user.pending(run := user.run())
    finance[0].approve(approved)
    assert overview()["total"]["approvedCalls"] == 0
    finance[1].approve(approved)
    finance[0].answer(rejected, confirmed=False)
    assert user.ended(run)["usage"]["totalTokens"] == 127
    broken = user.run(agent="broken")

    found = overview()
    assert {
        row.pop("agentId"): {name: n for name, n in row.items() if n and name != "approvalSeconds"}
        for row in found["agents"]
    } == {
        "leaf": {"runs": 1, "calls": 3, "tokens": 7, "unpricedTokens": 7}
        | {"deniedCalls": 1, "rejectedCalls": 1, "approvedCalls": 1},
        "agent": {"runs": 1, "calls": 1, "tokens": 120, "unpricedTokens": 120},
        "broken": {"runs": 1, "failedRuns": 1, "calls": 1, "deniedCalls": 1},
    }
    assert (found["total"]["tokens"], found["total"]["knownCostUsd"]) == (127, 0)
    spans = user.get(f"/api/runs/{run['id']}/trace")["spans"]
    wait = next(span for span in spans if span["decision"] == "approved")
    declared = next(span for span in spans if span["spanId"] == wait["parentSpanId"])
    took = datetime.fromisoformat(wait["endedAt"]) - datetime.fromisoformat(declared["startedAt"])
    assert found["total"]["approvalSeconds"] == pytest.approx(took.total_seconds())

    assert [r["id"] for r in admin.items("/api/runs", topLevel=True)] == [broken["id"], run["id"]]
    assert len(admin.items("/api/runs", ownerId="requester")) == 3
    assert admin.items("/api/runs", ownerId="finance-1") == []
    admin.get("/api/overview", hours=100_000, expect=422)
