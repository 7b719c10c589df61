"""Input guardrails read the `userMessage` of `/api/calls` before it is stored or trusted."""

import pytest

from tests.support.caller import asker, function

SAID = "Write to ann@a.com about Heron"
WITHHELD = "[withheld by a guardrail]"


@pytest.mark.parametrize("action", ["log", "redact", "block", "ask"])
def test_only_what_guardrails_leave_is_stored_and_trusted(admin, user, action):
    admin.post("/api/agents", {"name": "agent", "trustUserMessage": True})
    function(
        admin, "send", inputSchema={"type": "object", "properties": {"to": {"type": "string"}}}
    )
    admin.policy(
        'forbid (principal, action, resource == Tool::"send") '
        'when { context.untrustedArgs.contains("to") };'
    )
    guardrail = {"name": "names", "detector": "patterns", "patterns": ["Heron"], "action": action}
    if action == "ask":
        admin.post(
            "/api/approval-policies", {"name": "owners", "approvers": {"groups": ["owners"]}}
        )
        guardrail["approvalPolicy"] = "owners"
    admin.post("/api/guardrails", guardrail | {"stages": ["input"]})
    program, said = asker(admin), {"sessionId": "s", "userMessage": SAID}

    may_send = [
        program.ask("send", {"to": to}, **said)["status"] == "run" for to in ("ann@a.com", "Heron")
    ]
    program.post("/api/calls/messages", said, expect=204)

    assert may_send == [action in ("log", "redact"), action == "log"]
    (record,) = [run for run in admin.items("/api/runs") if run["protocol"] == "record"]
    assert ("Heron" in record["input"]) == (action == "log")
    assert (record["input"] == WITHHELD) == (action in ("block", "ask"))
    assert [event["type"] for event in admin.audit(record)] == ["run:guardrail"]
