"""A write is never repeated blindly."""

import pytest

from tests.support.agents import call, echo_results
from tests.support.stack import WAIT, error_of
from tests.support.tool_server import ToolServer


@pytest.fixture
def fragile(admin):
    """A tool server of this test's own, in place of the shared one."""
    with ToolServer() as server:
        admin.patch("/api/mcp-servers/tools", {"url": server.url})
        yield server


@pytest.fixture
def holding(admin, add_agent, mark):
    def set_up(**fields):
        add_agent(
            lambda body: (
                echo_results
                if body["messages"][-1]["role"] == "tool"
                else call("hold", {"key": mark})
            )
        )
        admin.tool("hold", **fields)
        admin.grant("hold")

    return set_up


@pytest.fixture
def time_out_once(admin, tools, mark):
    """Once the first call has arrived, gives later ones all the time that they need."""

    def lengthen():
        tools.wait_for_call("hold", key=mark)
        admin.patch("/api/tools/hold", {"timeoutSeconds": WAIT})

    return lengthen


def test_a_read_whose_server_dies_ends_with_a_named_error(user, fragile, holding):
    holding(category="read-only")
    run = user.run(wait=0)
    fragile.wait_for_call("hold")

    fragile.kill()

    assert error_of(*user.messages(user.wait(run), "tool")) == "tool_unavailable"


def test_a_write_to_a_server_that_is_down_is_unavailable_not_unknown(user, fragile, holding):
    holding(category="write")
    fragile.kill()

    assert error_of(*user.messages(user.run(), "tool")) == "tool_unavailable"


def test_a_write_whose_server_dies_is_put_to_an_administrator(admin, user, fragile, holding):
    holding(category="write")
    run = user.run(wait=0)
    fragile.wait_for_call("hold")

    fragile.kill()
    fragile.start()

    (surface,) = user.pending(user.wait(run))
    assert surface["kind"] == "outcome_unknown"
    user.answer(surface, selected=["retry"], expect=403)
    admin.answer(surface, selected=["maybe"], expect=422)
    admin.answer(surface, selected=["succeeded"], reason="It is in the ledger")
    (result,) = user.messages(user.wait(run), "tool")
    assert "error" not in result
    assert "admin confirmed that hold succeeded" in result["content"]
    assert len(fragile.calls("hold")) == 1


@pytest.mark.parametrize(("choice", "sent"), [("failed", 1), ("retry", 2)])
def test_a_write_that_times_out_is_sent_again_only_when_a_person_says_so(
    admin, user, tools, holding, time_out_once, mark, choice, sent
):
    holding(category="write", timeoutSeconds=0.5)
    (surface,) = admin.pending(run := user.run())
    time_out_once()
    assert len(tools.calls(key=mark)) == 1
    tools.release(mark)

    admin.answer(surface, selected=[choice])

    (result,) = user.messages(user.wait(run), "tool")
    assert ("error" in result) == (choice == "failed")
    keys = [call["meta"]["orchestrator/idempotencyKey"] for call in tools.calls(key=mark)]
    assert keys == keys[:1] * sent


def test_a_read_that_times_out_says_so(user, tools, holding, mark):
    holding(category="read-only", timeoutSeconds=0.3)

    assert error_of(*user.messages(user.run(), "tool")) == "timeout"
    tools.release(mark)


def test_an_idempotent_write_is_repeated_under_the_same_key(
    admin, user, tools, holding, time_out_once, mark
):
    holding(category="write", idempotent=True, timeoutSeconds=0.5)
    run = user.run(wait=0)
    time_out_once()
    tools.wait_for_calls(2, "hold", key=mark)
    tools.release(mark)

    assert user.wait(run)["output"] == f"released {mark}"

    sent = tools.calls(key=mark)
    assert len({call["meta"]["orchestrator/idempotencyKey"] for call in sent}) == 1
    assert len(admin.audit(run, type="tool:decision")) == len(sent)


def test_a_write_that_is_cancelled_while_it_runs_keeps_its_real_result(user, tools, holding, mark):
    holding(category="write")
    run = user.run(sessionId="s", wait=0)
    tools.wait_for_call("hold", key=mark)

    cancelling = user.post(f"/api/runs/{run['id']}/cancel", wait=0.5)
    assert (cancelling["status"], cancelling["cancelRequested"]) == ("running", True)
    user.run(sessionId="s", expect=409)
    tools.release(mark)

    assert user.wait(run)["status"] == "cancelled"
    assert [m["content"] for m in user.messages(run, "tool")] == [f"released {mark}"]


def test_a_read_is_dropped_when_its_run_is_cancelled(user, tools, holding, mark):
    holding(category="read-only", timeoutSeconds=3600)
    run = user.run(wait=0)
    tools.wait_for_call("hold", key=mark)

    assert user.post(f"/api/runs/{run['id']}/cancel", wait=60)["status"] == "cancelled"

    assert error_of(*user.messages(run, "tool")) == "cancelled"
    tools.release(mark)


def test_a_write_of_unknown_outcome_needs_approval_to_be_made_again_in_its_session(
    user, tools, holding, time_out_once, mark
):
    holding(category="write", timeoutSeconds=0.5)
    run = user.run(sessionId="s")
    time_out_once()
    tools.release(mark)

    user.post(f"/api/runs/{run['id']}/cancel", wait=60)

    assert error_of(*user.messages(run, "tool")) == "outcome_unknown"
    (surface,) = user.pending(user.run(sessionId="s"))
    assert [reason["rule"] for reason in surface["reasons"]] == ["unknown_outcome"]
    assert len(tools.calls(key=mark)) == 1
    assert user.run(sessionId="another")["status"] == "completed"


def test_a_retry_that_is_denied_leaves_the_outcome_unknown(admin, user, tools, holding, mark):
    holding(category="write", timeoutSeconds=0.5)
    (surface,) = admin.pending(run := user.run(sessionId="s"))
    tools.release(mark)
    stop = admin.post("/api/stops", {"toolId": "hold"})

    admin.answer(surface, selected=["retry"])

    assert error_of(*user.messages(user.ended(run), "tool")) == "outcome_unknown"
    admin.delete(f"/api/stops/{stop['id']}")
    (repeat,) = user.pending(user.run(sessionId="s"))
    assert [reason["rule"] for reason in repeat["reasons"]] == ["unknown_outcome"]
    assert len(tools.calls(key=mark)) == 1


def test_a_retry_that_cannot_reach_the_tool_is_put_to_people_again(admin, user, fragile, holding):
    holding(category="write")
    run = user.run(wait=0)
    fragile.wait_for_call("hold")
    fragile.kill()
    (first,) = user.pending(user.wait(run))

    admin.answer(first, selected=["retry"])

    (second,) = user.pending(user.wait(run))
    assert second["kind"] == "outcome_unknown"
    assert second["id"] != first["id"]
