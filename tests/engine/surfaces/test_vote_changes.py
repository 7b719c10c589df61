"""Edits, changed reasons and lost eligibility are shown as they are."""

import json

import pytest

from tests.support.agents import call, echo_results


@pytest.fixture
def people(admin, add_agent):
    rules = {"approvers": {"groups": ["finance"]}, "quorum": 2, "allowEdit": True}
    admin.post("/api/approval-policies", {"name": "finance", **rules})
    add_agent(call("pay", {"amount": 500}), echo_results)
    admin.grant(admin.tool("pay")["id"], approvalPolicy="finance")
    return [admin.user(name, groups=["finance"]) for name in ("first", "second", "third")]


def test_the_agents_arguments_stay_beside_every_edit(user, people):
    first, second, _ = people
    run = user.run()

    first.approve(*user.pending(run), editedArgs={"amount": 300})
    second.approve(*user.pending(run), editedArgs={"amount": 200})

    (waiting,) = user.pending(run)
    assert waiting["originalArguments"] == {"amount": 500}
    assert "Before the edit" in json.dumps(waiting["envelopes"])
    amount = first.get(f"/api/surfaces/{waiting['id']}/briefing")["arguments"][0]
    assert (amount["beforeEdit"], amount["value"]) == ("500", "200")


def test_a_changed_reason_is_kept_and_audited(admin, user, people):
    first, second, _ = people
    (waiting,) = user.pending(run := user.run())
    first.approve(waiting, reason="Looks right")

    changed = first.approve(waiting, reason="Checked the invoice")

    assert [vote["reason"] for vote in changed["votes"]] == ["Checked the invoice"]
    assert first.approve(waiting, reason="Checked the invoice") == changed == first.approve(waiting)
    events = admin.audit(run, type="surface:resolve")
    assert [each["data"].get("reasonChanged") for each in events] == [None, True]
    second.approve(waiting)
    first.approve(waiting, reason="Checked the invoice")
    first.approve(waiting, reason="Too late to say", expect=409)


def test_a_vote_that_does_not_count_says_so(admin, user, people):
    first, second, third = people
    (waiting,) = user.pending(run := user.run())
    first.approve(waiting)

    def counting():
        votes = user.get(f"/api/surfaces/{waiting['id']}")["votes"]
        return {vote["userId"]: vote["counts"] for vote in votes}

    admin.patch("/api/users/first", {"groups": []})
    assert counting() == {"first": False}
    assert "does not count" in json.dumps(second.approve(waiting)["envelopes"])
    third.approve(waiting)
    user.ended(run)
    admin.patch("/api/users/second", {"groups": []})

    assert counting() == {"first": False, "second": True, "third": True}
    assert [note["content"] for note in user.messages(run, "system")] == [
        "second and third approved pay."
    ]
