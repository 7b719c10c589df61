"""Approval policies: who must agree, edits, and approvals that stand."""

import json
import re
from datetime import datetime, timedelta

import pytest

from orchestrator.engine.surfaces import a2ui
from tests.cli.shell import Shell
from tests.support.agents import call, each_run, echo_results
from tests.support.stack import error_of
from tests.support.windows import windows
from tests.test_docs import examples


def over(limit, annotation=""):
    return (
        f'{annotation} forbid (principal, action == Action::"pay", resource) '
        f'when {{ context.args.amount.greaterThan(decimal("{limit}.0")) }};'
    )


@pytest.fixture
def pay(admin, user, add_agent, mark):
    """Runs an agent that pays an amount. Its grant names the approval policy `finance`."""

    def step(body):
        latest = body["messages"][-1]
        if latest["role"] == "tool":
            return echo_results
        return call("pay", {"amount": json.loads(latest["content"]), "to": mark})

    add_agent(step)
    admin.tool("pay", category="write")
    admin.grant("pay", approvalPolicy="finance")
    return lambda amount=50, **fields: user.run(str(amount), **fields)


@pytest.fixture
def approvers(admin):
    return [admin.user(f"finance-{number}", groups=["finance"]) for number in (1, 2, 3)]


@pytest.fixture
def rules(admin):
    def save(name="finance", **fields):
        body = {"name": name, "approvers": {"groups": [name]}, **fields}
        return admin.post("/api/approval-policies", body)

    return save


def result(user, run):
    return user.messages(user.ended(run), "tool")[-1]


def test_a_quorum_takes_different_people(user, pay, approvers, rules, tools, mark):
    rules(quorum=2)
    (surface,) = approvers[0].pending(run := pay())

    once = approvers[0].approve(surface, reason="Checked")
    assert approvers[0].approve(surface, reason="Checked") == once
    assert (once["status"], [vote["userId"] for vote in once["votes"]]) == (
        "pending",
        ["finance-1"],
    )
    assert tools.calls(to=mark) == []

    assert approvers[1].approve(surface)["status"] == "resolved"
    approvers[2].approve(surface, expect=409)
    assert user.wait(run)["output"] == "paid 50"


def test_one_rejection_settles_it(user, pay, approvers, rules):
    rules(quorum=2)
    (surface,) = user.pending(run := pay())
    approvers[0].approve(surface)

    assert approvers[1].answer(surface, confirmed=False)["decision"] == "rejected"

    approvers[0].approve(surface, expect=409)
    assert error_of(result(user, run)) == "rejected"


def test_the_requester_is_excluded_unless_the_policy_says_otherwise(
    admin, user, pay, approvers, rules
):
    admin.patch("/api/users/requester", {"groups": ["finance"]})
    rules()
    assert "other than the requester" in user.approve(*user.pending(pay()), expect=403)["detail"]

    admin.patch("/api/approval-policies/finance", {"excludeRequester": False})

    assert user.approve(*user.pending(pay()))["status"] == "resolved"


def test_the_person_for_whom_a_service_acts_is_excluded_too(admin, pay, approvers, rules):
    rules()
    run = admin.user("shop", "service").run("5", onBehalfOf="finance-1")

    approvers[0].approve(*approvers[0].pending(run), expect=403)


def test_a_vote_counts_only_while_its_voter_is_eligible(admin, user, pay, approvers, rules):
    rules(quorum=2)
    (surface,) = user.pending(pay())
    approvers[0].approve(surface)

    admin.patch("/api/users/finance-1", {"groups": []})

    assert approvers[1].approve(surface)["status"] == "pending"
    admin.user("newcomer", groups=["finance"]).approve(surface, expect=403)
    assert approvers[2].approve(surface)["status"] == "resolved"


def test_every_policy_that_applies_must_be_met(admin, user, pay, approvers, rules):
    lawyer = admin.user("lawyer", groups=["legal"])
    rules()
    rules("legal", expiresInSeconds=3600)
    admin.policy(over(100, '@approval("legal")'))
    (surface,) = user.pending(run := pay(500))
    opened, expires = (datetime.fromisoformat(surface[at]) for at in ("createdAt", "expiresAt"))
    assert expires - opened == timedelta(hours=1)

    for approver in approvers:
        assert approver.approve(surface)["status"] == "pending"
    lawyer.approve(surface)

    assert user.wait(run)["output"] == "paid 500"


def test_a_policy_that_nobody_can_meet_is_refused_or_fails_the_call_at_once(
    admin, user, pay, approvers, rules
):
    body = {"name": "finance", "approvers": {"users": ["finance-1", "finance-1"]}, "quorum": 2}
    assert admin.post("/api/approval-policies", body, expect=422)["code"] == "unmeetable_policy"
    rules(quorum=4)

    failure = result(user, pay())

    assert error_of(failure) == "denied"
    assert "its quorum is 4, and it has 3 approvers" in failure["content"]


def test_an_approval_escalates_in_stages_and_then_expires(admin, user, pay, approvers, rules):
    manager, director = admin.user("manager"), admin.user("director")
    stages = [
        {"afterSeconds": 0.5, "approvers": {"users": ["manager"]}},
        {"afterSeconds": 3600, "approvers": {"users": ["director"]}},
    ]
    rules(escalation=stages)
    run = pay()
    with user.follow(run) as events:
        cards = (event for event in events if event["type"] == "ACTIVITY_SNAPSHOT")
        _opened, _escalated = next(cards), next(cards)

    assert director.pending(run) == []
    (surface,) = manager.pending(run)
    assert [entry["id"] for entry in manager.items("/api/inbox")] == [surface["id"]]
    director.approve(surface, expect=403)
    manager.approve(surface)
    assert [e["data"]["afterSeconds"] for e in admin.audit(run, type="surface:escalate")] == [0.5]

    admin.patch("/api/approval-policies/finance", {"escalation": None, "expiresInSeconds": 0.5})
    run = pay()
    assert error_of(result(user, run)) == "expired"
    (expired,) = user.items("/api/surfaces", runId=run["id"])
    assert approvers[0].approve(expired, expect=409)["code"] == "surface_expired"


def test_the_card_says_who_asked_what_why_and_how_it_stands(
    admin, user, pay, approvers, rules, mark
):
    rules(quorum=2)
    admin.policy(over(100, '@approval("finance") @reason("It is over 100")'), "large")
    (surface,) = user.pending(pay(500))

    card = approvers[0].approve(surface, reason="Seen")

    assert a2ui.normalise(card["envelopes"]) == card["envelopes"]
    text = json.dumps(card["envelopes"]).replace("\\", "")
    for fact in ("requester", "agent", mark, "It is over 100", "large", "finance-1", "Seen"):
        assert fact in text
    assert card["expiresAt"][:10] in text
    assert "greaterThan" in card["reasons"][0]["cedar"]


def test_an_edit_runs_and_the_agent_is_told_what_ran(
    admin, user, pay, approvers, rules, tools, mark
):
    rules(allowEdit=True)
    (surface,) = user.pending(run := pay(500))
    edited = {"amount": 20, "to": mark}

    settled = approvers[0].approve(surface, editedArgs=edited)

    assert approvers[0].approve(surface, editedArgs=edited) == settled
    told = result(user, run)
    assert '"amount":20' in told["content"]
    assert told["content"].endswith("paid 20")
    assert [sent["arguments"] for sent in tools.calls(to=mark)] == [edited]
    (resolved,) = admin.audit(run, type="surface:resolve")
    allowed = admin.audit(run, type="tool:decision")[-1]
    assert resolved["data"]["editedDigest"] == allowed["data"]["argumentDigest"]


def test_an_edit_cannot_pass_a_limit_or_break_the_schema(admin, user, pay, approvers, rules, mark):
    rules(allowEdit=True)
    admin.policy(over(100))
    (surface,) = user.pending(run := pay(50))

    for amount, code in (500, "denied"), ("500", "invalid_arguments"):
        refused = approvers[0].approve(surface, editedArgs={"amount": amount}, expect=422)
        assert refused["code"] == code

    assert user.pending(run) == [surface]
    approvers[0].approve(surface)
    assert user.wait(run)["output"] == "paid 50"


def test_an_edit_voids_earlier_votes_and_needs_what_its_arguments_call_for(
    admin, user, pay, approvers, rules, mark
):
    lawyer = admin.user("lawyer", groups=["legal"])
    rules(allowEdit=True, quorum=2)
    rules("legal")
    admin.policy(over(100, '@approval("legal")'))
    (old,) = user.pending(run := pay(50))
    approvers[0].approve(old)

    approvers[1].approve(old, editedArgs={"amount": 500, "to": mark})

    (new,) = user.pending(run)
    assert (new["toolCall"]["arguments"]["amount"], new["canEdit"]) == (500, False)
    assert [vote["userId"] for vote in new["votes"]] == ["finance-2"]
    approvers[0].approve(old, expect=409)
    assert lawyer.approve(new)["status"] == "pending"
    approvers[0].approve(new)
    assert user.wait(run)["output"].endswith("paid 500")


def test_one_approver_cannot_edit_a_call_out_of_its_quorum(
    admin, user, pay, approvers, rules, mark
):
    rules(allowEdit=True, quorum=2)
    admin.patch("/api/grants/agent.pay", {"conditions": None})
    admin.policy(over(100, '@approval("finance")'))
    run = pay(500)

    approvers[0].approve(*user.pending(run), editedArgs={"amount": 99, "to": mark})

    (second,) = user.pending(run)
    assert [reason["rule"] for reason in second["reasons"]] == ["edit"]
    approvers[1].approve(second)
    assert user.wait(run)["output"].endswith("paid 99")


def test_a_standing_approval_covers_its_session_until_it_is_revoked(
    admin, user, pay, approvers, rules
):
    rules(allowStanding=True)
    (surface,) = user.pending(first := pay(1, sessionId="s"))
    approvers[0].approve(surface, standing=True)
    user.wait(first)

    covered = pay(2, sessionId="s")

    assert covered["output"] == "paid 2"
    assert admin.audit(covered, type="tool:decision")[0]["data"]["approvalId"] == surface["id"]
    assert pay(3, sessionId="another")["status"] == "awaiting_input"
    (standing,) = approvers[1].items("/api/standing-approvals", sessionId="s")
    admin.user("auditor", "auditor").delete(f"/api/standing-approvals/{standing['id']}", expect=403)
    approvers[1].delete(f"/api/standing-approvals/{standing['id']}")
    assert pay(4, sessionId="s")["status"] == "awaiting_input"
    changes = [(e["actor"], e["data"]["action"]) for e in admin.audit(type="surface:standing")]
    assert changes == [("finance-1", "granted"), ("finance-2", "revoked")]


def test_a_standing_approval_never_covers_a_forbid(admin, user, pay, approvers, rules):
    rules(allowStanding=True)
    admin.policy(over(100, '@approval("finance")') + over(1000))
    approvers[0].approve(*user.pending(first := pay(1, sessionId="s")), standing=True)
    user.wait(first)

    assert error_of(result(user, pay(5000, sessionId="s"))) == "denied"
    (asked,) = user.pending(pay(500, sessionId="s"))
    assert approvers[0].approve(asked, standing=True, expect=422)["code"] == "standing_not_allowed"


def test_an_approval_stands_only_with_the_whole_quorum_and_the_policys_leave(
    admin, user, pay, approvers, rules
):
    rules(quorum=2)
    approvers[0].approve(*user.pending(pay()), standing=True, expect=422)
    admin.patch("/api/approval-policies/finance", {"allowStanding": True})
    (surface,) = user.pending(first := pay(sessionId="s"))

    approvers[0].approve(surface)
    approvers[1].approve(surface, standing=True)
    user.wait(first)

    assert pay(sessionId="s")["status"] == "awaiting_input"


def test_an_unknown_outcome_goes_to_the_policys_approvers_and_expires_to_its_error(
    admin, user, add_agent, approvers, rules, tools, mark
):
    add_agent(each_run(lambda body: call("hold", {"key": body["messages"][0]["content"]})))
    admin.tool("hold", timeoutSeconds=0.5)
    admin.grant("hold", approvalPolicy="finance")
    rules()
    for window in windows(3):
        key = f"{mark}-{window.seconds}"
        admin.patch("/api/approval-policies/finance", {"expiresInSeconds": window.seconds})
        with window:
            approvers[0].approve(*user.pending(run := user.run(key)))

            (surface,) = user.pending(user.wait(run))

            admin.answer(surface, selected=["retry"], expect=403)
            assert approvers[1].pending(run) == [surface]
    assert error_of(result(user, run)) == "outcome_unknown"
    assert len(tools.calls(key=key)) == 1
    tools.release(key)


def test_voting_again_settles_it_once_the_other_voter_is_eligible_again(
    admin, user, pay, approvers, rules
):
    rules(quorum=2)
    (surface,) = user.pending(run := pay())
    approvers[0].approve(surface)
    admin.patch("/api/users/finance-1", {"groups": []})
    assert approvers[1].approve(surface)["status"] == "pending"
    admin.patch("/api/users/finance-1", {"groups": ["finance"]})

    assert approvers[0].approve(surface)["status"] == "resolved"
    assert user.wait(run)["output"] == "paid 50"


def test_a_policy_that_an_edit_brings_in_starts_at_its_first_stage(
    admin, user, pay, approvers, rules, tools, mark
):
    lawyer, manager = admin.user("lawyer", groups=["legal"]), admin.user("manager")
    stages = [{"afterSeconds": 0.2, "approvers": {"users": ["manager"]}}]
    rules(allowEdit=True, escalation=stages)
    rules("legal", escalation=stages)
    admin.policy(over(100, '@approval("legal")'))
    with user.follow(run := pay()) as events:
        cards = (event for event in events if event["type"] == "ACTIVITY_SNAPSHOT")
        _opened, _escalated = next(cards), next(cards)

    edited = manager.approve(*manager.pending(run), editedArgs={"amount": 500, "to": mark})

    assert edited["decision"] == "edited"
    assert len(lawyer.pending(run)) == 1
    assert tools.calls(to=mark) == []


def test_the_manuals_policy_applies(admin, user, add_agent, tmp_path):
    add_agent(call("refund", {"amount": 250}), echo_results)
    admin.post("/api/tools", {"name": "refund", "mcpEndpoint": "mcp://tools/pay"})
    admin.grant("refund")
    (tmp_path / "finance.yaml").write_text(*examples("docs/how-to/approvals.md", "yaml"))
    tokens = re.findall(r"\bao_[\w-]{43}", Shell.of(admin)("apply", tmp_path / "finance.yaml"))
    first, second = (Shell(AGENTIC_PLATFORM_URL=admin.url, AGENTIC_TOKEN=each) for each in tokens)
    (surface,) = user.pending(run := user.run())

    assert first.json("surfaces", "approve", surface["id"])["status"] == "pending"
    second("surfaces", "approve", surface["id"])

    assert user.wait(run)["output"] == "paid 250"


def test_an_edit_does_not_let_a_newer_account_vote(admin, user, pay, approvers, rules, mark):
    rules(quorum=2, allowEdit=True)
    (surface,) = user.pending(run := pay())
    newcomer = admin.user("newcomer", groups=["finance"])

    approvers[0].approve(surface, editedArgs={"amount": 60, "to": mark})

    (edited,) = user.pending(run)
    refusal = newcomer.approve(edited, expect=403)
    assert (refusal["code"], "older than" in refusal["detail"]) == ("not_an_approver", True)
    assert admin.approve(edited, expect=403)["detail"].endswith("and you are not one.")
    approvers[1].approve(edited)
    assert user.ended(run)["output"].endswith("\npaid 60")
