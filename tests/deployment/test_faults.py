"""One fault at a time, at the worst moment. `make chaos` mixes them."""

import time
from contextlib import ExitStack
from datetime import UTC, datetime

import pytest

from orchestrator.domain.temporal import HEARTBEAT_TIMEOUT
from tests.operations.retention.conftest import until
from tests.support.agents import Gate, call, calls, each_run, echo_results, say
from tests.support.caller import asker, function, run_of
from tests.support.deployment import Deployment
from tests.support.failover import read_only
from tests.support.mcp_requests import RawClient, surface_in
from tests.support.processes import kill_family
from tests.support.stack import error_of
from tests.support.windows import windows


@pytest.fixture(scope="module")
def deployment(tmp_path_factory):
    with Deployment(tmp_path_factory.mktemp("faults")) as deployment:
        deployment.relay_postgres()
        deployment.api, deployment.worker = deployment.start("api"), deployment.start("worker")
        yield deployment


@pytest.fixture
def operator(deployment):
    """A fault that the product expects leaves no traceback in its logs."""
    yield deployment.operator(deployment.api)
    assert "Traceback" not in (logs := deployment.api.log() + deployment.worker.log()), logs


@pytest.fixture
def writing(admin, user, add_agent, tools, mark):
    """A run whose write is with the tool."""
    add_agent(call("hold", {"key": mark}), echo_results)
    admin.tool("hold", category="write", timeoutSeconds=300)
    admin.grant("hold")
    run = user.run(wait=0)
    tools.wait_for_call("hold", key=mark)
    return run


def test_expiry_and_escalation_survive_a_restart_of_the_worker_and_temporal(
    deployment, admin, user, add_agent, mark
):
    admin.user("approver")
    deputy = admin.user("deputy")
    add_agent(each_run(calls(("pay", {"amount": 1}), ("echo", {"text": mark}))))
    for tool in ("pay", "echo"):
        admin.post("/api/approval-policies", {"name": tool, "approvers": {"users": ["approver"]}})
        admin.tool(tool)
        admin.grant(tool, approvalPolicy=tool)
    for window in windows(5):
        stage = {"afterSeconds": window.seconds, "approvers": {"users": ["deputy"]}}
        admin.patch("/api/approval-policies/pay", {"expiresInSeconds": window.seconds})
        admin.patch("/api/approval-policies/echo", {"escalation": [stage]})
        with window:
            run = user.run()

            deployment.worker.kill()
            kill_family(deployment.servers.temporal.pid)
            killed = datetime.now(UTC)
            assert window.is_open
        deployment.servers.temporal.start()
        deployment.worker.start()

    # Only reading, since an answer would serve a due timer by itself.
    with user.follow(run) as events:
        for _ in events:
            timers = ("surface:expire", "surface:escalate")
            fired = [event for event in admin.audit(run) if event["type"] in timers]
            if len(fired) == 2:
                break
    assert [datetime.fromisoformat(event["at"]) > killed for event in fired] == [True, True]
    deputy.approve(*deputy.pending(run))
    expired, echoed = user.messages(user.ended(run), "tool")
    assert (error_of(expired), echoed["content"]) == ("expired", mark)


def is_ready(caller):
    return caller.send("GET", "/readyz").is_success


def test_a_tool_that_outlasts_the_heartbeat_timeout_is_not_started_again(
    deployment, admin, user, writing, tools, mark
):
    later = user.get(f"/api/runs/{writing['id']}", wait=HEARTBEAT_TIMEOUT.total_seconds() + 3)
    assert later["status"] == "running"

    tools.release(mark)

    assert user.wait(writing)["output"] == f"released {mark}"
    assert len(tools.calls(key=mark)) == 1
    assert admin.audit(writing, type="surface:emit") == []
    assert "Workflow task duration" not in deployment.worker.log()


def test_a_stalled_workers_late_result_is_audited_and_settles_the_question(
    deployment, admin, user, writing, tools, mark
):
    with deployment.worker.stalled():
        standby = deployment.start("worker")
        (surface,) = admin.pending(user.wait(writing))
        assert surface["kind"] == "outcome_unknown"
        tools.release(mark)

    assert user.ended(writing)["output"] == f"released {mark}"
    # On standard output, which nobody reads, enough of these would block the worker.
    until(lambda: '"logger": "temporalio.core"' in deployment.worker.log())
    standby.stop()
    assert admin.get(f"/api/surfaces/{surface['id']}")["decision"] == "overtaken"
    admin.answer(surface, selected=["retry"], expect=409)
    (late,) = admin.audit(writing, type="tool:late_result")
    assert late["data"]["status"] == "succeeded"
    assert len(tools.calls(key=mark)) == 1


def test_a_result_that_arrives_while_postgres_is_down_is_kept(
    deployment, admin, user, writing, tools, mark
):
    kill_family(deployment.servers.postgres.pid)
    tools.release(mark)
    user.get(f"/api/runs/{writing['id']}", expect=503)

    deployment.servers.postgres.start()

    assert user.wait(writing)["output"] == f"released {mark}"
    assert len(tools.calls(key=mark)) == 1
    assert admin.audit(writing, type="surface:emit") == []


def test_runs_wait_while_postgres_is_read_only(
    deployment, admin, user, writing, add_agent, tools, mark
):
    gate = Gate()
    add_agent([gate, say("Done")], name="talker")
    talking = user.run(agent="talker", wait=0)
    gate.wait_reached()

    with read_only(deployment.servers.database_url):
        until(lambda: not is_ready(user))
        tools.release(mark)
        gate.open()
        assert user.run(expect=503)["code"] == "unavailable"
        assert user.get(f"/api/runs/{writing['id']}")["status"] == "running"
        until(lambda: f"Run {talking['id']} waits for PostgreSQL" in deployment.worker.log())

    until(lambda: is_ready(user))
    assert user.wait(talking)["output"] == "Done"
    assert user.wait(writing)["output"] == f"released {mark}"
    assert len(tools.calls(key=mark)) == 1
    assert admin.audit(writing, type="surface:emit") == []


def test_an_mcp_client_that_leaves_while_postgres_is_read_only_is_noticed(deployment, admin, tools):
    admin.post("/api/agents", {"name": "agent"})
    admin.tool("pay")
    admin.grant("pay", requireApproval=True)
    client = RawClient(admin.http, admin.post("/api/agents/agent/keys", {}))

    with ExitStack() as connection:
        messages = connection.enter_context(client.calling("pay", {"amount": 1}))
        path = f"/api/surfaces/{surface_in(messages)['id']}"
        run_id = admin.get(path)["runId"]
        with read_only(deployment.servers.database_url):
            until(lambda: not is_ready(admin))
            connection.close()
            until(lambda: f"request for run {run_id} waits for" in deployment.api.log())

    until(lambda: is_ready(admin))
    left_at = time.monotonic()
    until(lambda: admin.get(path)["clientGoneAt"])
    assert time.monotonic() - left_at < 20  # A client is presumed gone after 30 s anyway.


def test_runs_cancellation_and_sigterm_go_on_when_connections_to_postgres_go_silent(
    deployment, admin, user, writing, add_agent, tools, mark
):
    gate = Gate()
    add_agent(gate, name="talker")
    talking = user.run(agent="talker", wait=0)
    gate.wait_reached()
    second_api = deployment.start("api")
    logged = len(deployment.api.log())

    deployment.relay.silence()
    tools.release(mark)

    assert second_api.stop() == 0
    until(lambda: "Cannot LISTEN to PostgreSQL" in deployment.api.log()[logged:])
    until(lambda: is_ready(user))
    user.post(f"/api/runs/{talking['id']}/cancel")
    assert user.ended(talking)["status"] == "cancelled"
    assert user.wait(writing)["output"] == f"released {mark}"
    assert len(tools.calls(key=mark)) == 1
    assert admin.audit(writing, type="surface:emit") == []
    assert "Traceback" not in second_api.log()


def test_quick_steps_that_temporal_has_not_recorded_are_not_repeated_after_a_crash(
    deployment, admin, user, add_agent, tools, mark
):
    def read(step):
        return "echo", {"text": f"{mark} {step}"}

    gate = Gate()
    steps = [calls(read(1)), calls(read(2)), calls(read(3), read(4))]
    agent = add_agent(*steps, gate, call("pay", {"amount": 5, "to": mark}), echo_results)
    for name, category in (("echo", "read-only"), ("pay", "write")):
        admin.tool(name, category=category)
        admin.grant(name)
    run = user.run(wait=0)
    gate.wait_reached()

    deployment.worker.kill()
    deployment.worker.start()

    assert user.ended(run)["output"] == "paid 5"
    assert len(agent.requests) == 6
    assert [len(tools.calls(text=f"{mark} {step}")) for step in (1, 2, 3, 4)] == [1, 1, 1, 1]
    assert len(tools.calls(to=mark)) == 1


def test_a_worker_stops_on_sigterm_though_an_agent_hangs(deployment, user, add_agent):
    gate = Gate()
    add_agent(call("unknown"), call("unknown"), gate, say("Done"))
    run = user.run(wait=0)
    gate.wait_reached()
    logged = len(deployment.worker.log())

    assert deployment.worker.stop() == 0

    assert "heartbeat failed" not in deployment.worker.log()[logged:]
    deployment.worker.start()
    assert user.ended(run)["output"] == "Done"


def test_a_run_answer_that_dies_with_the_api_is_not_given_again(deployment, admin, user):
    admin.post("/api/agents", {"name": "agent"})
    function(admin, timeoutSeconds=1)
    program = asker(admin)
    lost = program.ask(key="k")  # To the server, an answer that arrived looks the same.

    deployment.api.kill()
    deployment.api.start()

    admin.events_until(run_of(lost), "ACTIVITY_SNAPSHOT")
    again = program.ask(key="k")
    assert (lost["status"], again["status"], again["attempt"]) == ("run", "waiting", 1)
    assert [surface["kind"] for surface in admin.pending(run_of(lost))] == ["outcome_unknown"]
