"""A slow call holds nothing else back."""

import pytest

from tests.support.agents import calls, echo_results
from tests.support.stack import error_of


@pytest.mark.parametrize(
    ("ending", "error"), [("approved", None), ("expired", "expired"), ("cancelled", "cancelled")]
)
def test_a_call_beside_a_slow_one_goes_on_first(admin, user, add_agent, tools, mark, ending, error):
    add_agent(calls(("hold", {"key": mark}), ("echo", {"text": "hi"})), echo_results)
    seconds = 1.5 if ending == "expired" else 600
    policy = {"name": "boss", "approvers": {"users": ["admin"]}, "expiresInSeconds": seconds}
    admin.post("/api/approval-policies", policy)
    admin.tool("hold", timeoutSeconds=300)
    admin.tool("echo")
    admin.grant("hold")
    admin.grant("echo", approvalPolicy="boss")
    run = user.run()

    if ending == "approved":
        admin.approve(*admin.pending(run))
    if ending == "cancelled":
        tools.wait_for_call("hold", key=mark)
        user.post(f"/api/runs/{run['id']}/cancel")

    user.events_until(run, "TOOL_CALL_RESULT", toolCallId="call_2")
    tools.release(mark)
    slow, other = user.messages(user.ended(run), "tool")
    assert (slow["content"], len(tools.calls(key=mark))) == (f"released {mark}", 1)
    assert (error_of(other) if other.get("error") else None) == error
