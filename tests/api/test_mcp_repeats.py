"""A repeat on /mcp never passes an old result off as a new one."""

from datetime import timedelta

import pytest

from orchestrator.engine.calls import mcp_repeats
from tests.support.mcp_requests import VERSIONS, RawClient, error_in, result_in


@pytest.fixture
def key(admin, user):
    admin.post("/api/agents", {"name": "agent"})
    admin.tool("echo")
    admin.grant("echo")
    admin.tool("lookup", category="read-only")
    return admin.post("/api/agents/agent/keys", {"userId": "requester"})


@pytest.fixture
def lose(admin, user, tools, mark):
    """Hangs up during a call of `hold`. Returns its run."""

    def hang_up(client, *, finish=True, **tool):
        admin.tool("hold", **tool)
        admin.grant("hold")
        with client.calling("hold", {"key": mark}):
            tools.wait_for_call("hold", key=mark)
        (run,) = user.items("/api/runs")
        if finish:
            tools.release(mark)
            user.ended(run)
        return run

    return hang_up


def run_id(result):
    return result["_meta"]["orchestrator/runId"]


@pytest.mark.parametrize("version", VERSIONS)
def test_a_repeat_after_another_write_names_the_earlier_call(user, key, lose, tools, mark, version):
    client = RawClient(user.http, key, version)
    first = lose(client)
    client.call("echo", {"text": "v2"})

    error = error_in(client.call("hold", {"key": mark}))

    assert (error["code"], error["runId"]) == ("ambiguous_repeat", first["id"])
    assert error["result"]["content"] == [{"type": "text", "text": f"released {mark}"}]
    assert len(tools.calls(key=mark)) == 1
    assert client.call("hold", {"key": mark})["content"] == error["result"]["content"]
    assert len(tools.calls(key=mark)) == 2


def test_so_does_a_repeat_of_a_write_that_is_still_executing(user, key, lose, tools, mark):
    client = RawClient(user.http, key)
    lose(client, finish=False)
    client.call("echo", {"text": "v2"})

    with client.calling("hold", {"key": mark}, id=2) as messages:
        tools.release(mark)
        assert error_in(result_in(messages))["code"] == "ambiguous_repeat"


def test_reads_refusals_and_other_callers_writes_leave_a_repeat_a_retry(
    admin, user, key, lose, tools, mark
):
    admin.grant("lookup")
    client = RawClient(user.http, key)
    first = lose(client)
    assert not client.call("lookup", {"id": "1"})["isError"]
    assert error_in(client.call("echo", {}))["code"] == "invalid_arguments"
    RawClient(user.http, admin.post("/api/agents/agent/keys", {})).call("echo", {"text": "v2"})

    result = client.call("hold", {"key": mark})

    assert (run_id(result), result["isError"]) == (first["id"], False)
    assert len(tools.calls(key=mark)) == 1


def test_a_write_that_ended_before_the_approval_leaves_a_repeat_a_retry(admin, user, key):
    admin.tool("pay")
    admin.grant("pay", requireApproval=True)
    client = RawClient(user.http, key)
    asked = client.call("pay", {"amount": 5}, wait=False)
    client.call("echo", {"text": "meanwhile"})
    user.approve({"id": error_in(asked)["surfaceId"]})
    user.ended({"id": run_id(asked)})

    assert client.call("pay", {"amount": 5})["content"][0]["text"] == "paid 5"


@pytest.mark.parametrize("version", VERSIONS)
def test_a_lost_read_is_made_again(user, key, lose, tools, mark, version):
    client = RawClient(user.http, key, version)
    first = lose(client, category="read-only")

    assert run_id(client.call("hold", {"key": mark})) != first["id"]
    assert len(tools.calls(key=mark)) == 2


def test_an_approved_read_is_collected_without_asking_again(admin, user, key, mark):
    admin.grant("lookup", requireApproval=True)
    client = RawClient(user.http, key)
    asked = client.call("lookup", {"id": mark}, wait=False)
    user.approve({"id": error_in(asked)["surfaceId"]})
    user.ended({"id": run_id(asked)})

    assert client.call("lookup", {"id": mark}, wait=False)["structuredContent"]["id"] == mark


@pytest.mark.parametrize(
    ("facts", "ended_minutes_ago", "expected"),
    [
        ("sent", 600, "RETRY"),
        ("sent written_since", 1, "AMBIGUOUS"),
        ("asked written_since", None, "RETRY"),
        ("read_only sent", None, "RETRY"),
        ("read_only sent", 0, "NEW_CALL"),
        ("read_only sent written_since", None, "NEW_CALL"),
        ("read_only sent asked", 9, "RETRY"),
        ("read_only sent asked", 11, "NEW_CALL"),
        ("read_only sent asked written_since", 1, "NEW_CALL"),
    ],
)
def test_what_a_repeat_is_taken_for(facts, ended_minutes_ago, expected):
    known = {name: name in facts for name in ("read_only", "sent", "asked", "written_since")}
    ago = None if ended_minutes_ago is None else timedelta(minutes=ended_minutes_ago)
    assert mcp_repeats.classify(**known, ended_ago=ago).name == expected
