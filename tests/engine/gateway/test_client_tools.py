"""Tools that a run's own client executes."""

import pytest

from tests.support.agents import call, echo_results
from tests.support.stack import error_of

PAINT = {"name": "paint", "inputSchema": {"type": "object", "required": ["colour"]}}


@pytest.fixture(autouse=True)
def painter(add_agent):
    def step(body):
        is_new = body["messages"][-1]["role"] == "user"
        return call("paint", {"colour": "red"}) if is_new else echo_results

    return add_agent(step)


def failure_of(user, run):
    user.ended(run)
    return error_of(*user.messages(run, "tool"))


def test_only_the_runs_owner_answers_and_the_call_is_audited(admin, user):
    run = user.run(clientTools=[PAINT])

    (surface,) = user.pending(run)
    assert surface["kind"] == "client_tool"
    assert user.items("/api/inbox") == admin.items("/api/inbox", everyones=True) == []
    assert surface["toolCall"] == {"name": "paint", "arguments": {"colour": "red"}}
    assert admin.answer(surface, result="forged", expect=403)["code"] == "not_an_approver"
    user.answer(surface, confirmed=True, expect=422)
    user.answer(surface, result={"painted": True})
    assert user.wait(run)["output"] == '{"painted":true}'
    decision, result = (e for e in admin.audit(run) if e["type"].startswith("tool:"))
    assert (decision["data"]["verdict"], decision["data"]["clientTool"]) == ("allow", True)
    assert result["data"]["status"] == "succeeded"


def test_a_result_may_have_40_000_characters(user):
    user.answer(*user.pending(run := user.run(clientTools=[PAINT])), result="é" * 40_000)

    assert user.wait(run)["output"] == "é" * 40_000


@pytest.mark.parametrize("error", ["No brush", "x" * 40_001], ids=["short", "long"])
def test_a_failure_reaches_the_agent(user, error):
    user.answer(*user.pending(run := user.run(clientTools=[PAINT])), error=error)

    assert failure_of(user, run) == "tool_error"


def test_a_tool_whose_result_is_too_long_has_still_run(user):
    user.answer(*user.pending(run := user.run(clientTools=[PAINT])), result="x" * 40_001)

    (reply,) = user.messages(user.ended(run), "tool")
    assert (reply.get("error"), reply["metadata"]) == (None, {"resultError": "result_too_large"})


def test_a_silent_client_is_a_timeout(user):
    assert failure_of(user, user.run(clientTools=[PAINT | {"timeoutMs": 100}])) == "timeout"


def test_each_run_is_held_to_its_own_schema(user):
    assert user.run(clientTools=[PAINT])["status"] == "awaiting_input"

    stricter = PAINT | {"inputSchema": {"type": "object", "required": ["shade"]}}

    assert failure_of(user, user.run(clientTools=[stricter])) == "invalid_arguments"
    assert failure_of(user, user.run()) == "unknown_tool"


def test_an_emergency_stop_denies_it(admin, user):
    admin.post("/api/stops", {"agentId": "agent"})

    assert failure_of(user, user.run(clientTools=[PAINT])) == "denied"
