"""A preview is for approvers: neither the requester nor the agent gains by it."""

import json

import pytest

from tests.engine.surfaces.test_story import LOOKUP, approver, briefing, pay, paying, preview

__all__ = ["approver", "paying"]


@pytest.mark.parametrize("groups", [[], ["finance"]])
def test_the_requester_cannot_read_a_preview(admin, approver, paying, mark, groups):
    paying(pay())
    shown = {"tool": "lookup", "arguments": {"id": mark}}
    admin.patch("/api/approval-policies/finance", {"preview": shown, "excludeRequester": True})
    asker = admin.user("asker", groups=groups)
    (waiting,) = asker.pending(run := asker.run())

    assert mark in preview(admin, approver, waiting)["text"]

    (event,) = admin.audit(type="surface:preview")
    path = f"/api/runs/{event['data']['previewRunId']}"
    session = f"/api/sessions/{admin.get(path)['sessionId']}"
    (its_call,) = admin.items(f"{path}/calls")
    content = f"{path}/calls/{its_call['id']}/content"
    assert mark in admin.get(content)["text"]
    assert mark in json.dumps(admin.get(f"{session}/messages"))
    for each in (path, f"{path}/calls", content, f"{path}/events", session, f"{session}/messages"):
        asker.get(each, expect=404)
    assert [each["id"] for each in asker.items("/api/runs")] == [run["id"]]
    assert asker.items("/api/runs", q=mark) == []
    assert len(admin.items("/api/runs", q=mark)) == 1
    assert briefing(asker, waiting)["previews"] == []


def test_a_total_saved_after_a_preview_does_not_count_it(admin, user, approver, paying, mark):
    paying(pay(mark))
    admin.patch("/api/approval-policies/finance", {"preview": LOOKUP})
    (waiting,) = user.pending(run := user.run())
    assert preview(admin, approver, waiting)["status"] == "ready"

    total = {"name": "lookups", "tools": ["lookup"], "per": ["user"], "counts": "succeeded"}
    admin.post("/api/totals", total | {"windowSeconds": 3600})
    admin.policy(
        '@reason("Look it up first.") forbid (principal, action, resource == Tool::"pay") '
        "when { context.totals.lookups == 0 };"
    )
    approver.approve(waiting)

    assert "Look it up first." in user.ended(run)["output"]
