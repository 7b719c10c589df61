"""Input does not stay unscreened because its run ended early."""

import json

from tests.support.agents import Gate, say

CARD, WITHHELD = "4111 1111 1111 1111", "[withheld by a guardrail]"


def guard(admin, action, **fields):
    body = {"name": "guard", "detector": "personal-data", "action": action, "stages": ["input"]}
    admin.post("/api/guardrails", body | fields)


def all_that_shows(user, run):
    return json.dumps([user.items("/api/runs"), user.items("/api/sessions"), user.messages(run)])


def cancelled_in_the_queue(user, add_agent):
    held = Gate()
    add_agent(say(held, "Done"))
    first = user.run("Hello", sessionId="s", wait=0)
    queued = user.run(f"Pay with {CARD}", sessionId="s", ifBusy="enqueue", wait=0)
    user.post(f"/api/runs/{queued['id']}/cancel")
    held.open()
    user.ended(first)
    return user.ended(queued)


def test_queued_input_that_is_cancelled_is_withheld(admin, user, add_agent):
    guard(admin, "redact")

    run = cancelled_in_the_queue(user, add_agent)

    assert (run["status"], run["input"]) == ("cancelled", WITHHELD)
    assert CARD not in all_that_shows(user, run)


def test_a_guardrail_that_only_logs_withholds_nothing(admin, user, add_agent):
    guard(admin, "log")

    assert cancelled_in_the_queue(user, add_agent)["input"] == f"Pay with {CARD}"


def test_input_under_review_is_withheld_when_its_run_is_cancelled(admin, user, add_agent):
    add_agent(say("Done"))
    admin.user("reviewer")
    admin.post("/api/approval-policies", {"name": "privacy", "approvers": {"users": ["reviewer"]}})
    guard(admin, "ask", approvalPolicy="privacy")
    run = user.run(f"Pay with {CARD}")

    user.post(f"/api/runs/{run['id']}/cancel")

    assert user.ended(run)["input"] == WITHHELD
    assert CARD not in all_that_shows(user, run)


def test_a_run_that_is_cancelled_before_it_begins_is_screened_first(admin, user, add_agent):
    held = Gate()
    add_agent(say(held, "Done"))
    guard(admin, "redact")
    first = user.run("Hello", sessionId="s", wait=0)
    run = user.run(f"Pay with {CARD}", sessionId="s", ifBusy="enqueue", wait=0)
    user.post(f"/api/runs/{run['id']}/pause")
    held.open()
    user.ended(first)

    user.post(f"/api/runs/{run['id']}/cancel")

    assert user.ended(run)["input"] == "Pay with [redacted card]"
    assert CARD not in all_that_shows(user, run)
