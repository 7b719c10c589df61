import pytest

from orchestrator.domain.clock import now
from orchestrator.operations.overview.approval_rules import Request, figures
from tests.support.agents import call, calls, say
from tests.support.stack import WAIT

REPORT = "/api/overview/approvals"
COUNTS = ("requests", "approved", "edited", "rejected", "withdrawn", "pending", "alone")


def counted(report):
    return {
        (rule["rule"], rule["name"], rule["ruleId"]): {n: rule[n] for n in COUNTS if rule[n]}
        for rule in report["rules"]
    }


def test_each_rule_is_counted_with_its_answers_and_survives_erasure(admin, user, add_agent, mark):
    add_agent(calls(*[("echo", {"text": str(n)}) for n in range(5)]), say("Done"))
    paying = calls(*[("pay", {"amount": n, "to": mark}) for n in range(3)])
    add_agent(paying, say("Done"), name="payer", riskClassification="supervised")
    add_agent(call("echo", {"text": "Falcon"}), say("Done"), name="talker")
    rules = {"approvers": {"groups": ["finance"]}, "quorum": 2, "allowEdit": True}
    admin.post("/api/approval-policies", {"name": "finance", **rules})
    one, two = (admin.user(f"finance-{n}", groups=["finance"]) for n in (1, 2))
    echo, _ = admin.tool("echo"), admin.tool("pay")
    grant = admin.grant("echo", requireApproval=True)
    admin.grant("pay", "payer"), admin.grant("echo", "talker")
    asks = '@approval("finance") forbid (principal == Agent::"payer", action, resource);'
    policy = admin.policy(asks, "Large payments")
    patterns = {"detector": "patterns", "patterns": ["Falcon"], "stages": ["arguments"]}
    asking = {"name": "Code names", "action": "ask", "approvalPolicy": "finance"}
    guardrail = admin.post("/api/guardrails", asking | patterns)

    for surface in user.pending(run := user.run()):
        user.approve(surface)
    user.ended(run)
    approved, rejected, half = user.pending(run := user.run(agent="payer"))
    one.approve(approved), two.approve(approved), one.approve(half)
    one.approve(rejected), two.answer(rejected, confirmed=False)
    talk = user.run(agent="talker")
    user.post(f"/api/runs/{talk['id']}/cancel", wait=WAIT)

    payments = {"requests": 3, "approved": 1, "rejected": 1, "pending": 1}
    report = admin.get(REPORT)
    assert counted(report) == {
        ("grant", "agent", grant["id"]): {"requests": 5, "approved": 5, "alone": 5},
        ("policy", "Large payments", policy["id"]): payments,
        ("risk_class", "payer", "payer"): payments,
        ("guardrail", "Code names", guardrail["id"]): {"requests": 1, "withdrawn": 1, "alone": 1},
    }
    first = report["rules"][0]
    assert (first["toolId"], first["tools"][0]["tool"]) == (echo["id"], "echo")
    assert [rule["alwaysApproved"] for rule in report["rules"]] == [True, False, False, False]
    assert report["total"]["requests"] == 9
    assert 0 < first["medianSeconds"] <= first["p90Seconds"]

    two.approve(half, editedArgs={"amount": 9, "to": mark})
    user.post(f"/api/runs/{run['id']}/cancel", wait=WAIT)
    before = admin.get(REPORT)
    assert (before["total"]["edited"], before["total"]["pending"]) == (1, 0)
    admin.delete("/api/users/requester/content")
    assert admin.items("/api/surfaces") == []
    assert admin.get(REPORT)["rules"] == before["rules"]
    admin.delete(f"/api/policies/{policy['id']}")
    assert ("policy", "Large payments", None) in counted(admin.get(REPORT))


def requests(*outcomes):
    return [Request(None, set(), now(), outcome, n) for n, outcome in enumerate(outcomes, 1)]


@pytest.mark.parametrize(
    ("last", "always"),
    [
        ("approved", True),
        ("pending", True),
        ("withdrawn", True),
        ("edited", False),
        ("rejected", False),
        ("expired", False),
    ],
)
def test_always_approved_means_that_nobody_objected(last, always):
    assert figures(requests(*["approved"] * 5, last)).always_approved is always
    assert not figures(requests(*["approved"] * 3, last)).always_approved


def test_times_cover_only_what_people_answered():
    found = figures(requests(*["approved"] * 9, "rejected", "expired", "pending"))
    assert (found.median_seconds, found.p90_seconds) == (5, 9)
