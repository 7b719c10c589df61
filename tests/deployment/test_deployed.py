"""`migrate`, `api` and `worker` against outside servers."""

import asyncio

import pytest
from alembic import command
from temporalio.client import Client

from orchestrator.infra.db import schema
from orchestrator.infra.db.database import Database
from tests.support.agents import call, calls, echo_results, say
from tests.support.deployment import Deployment
from tests.support.stack import error_of


@pytest.fixture(scope="module")
def deployment(tmp_path_factory):
    with Deployment(tmp_path_factory.mktemp("deployed"), cold=True) as deployment:
        refused = deployment.command("worker")
        assert "orchestrator migrate" in refused.stderr
        deployment.migrate()
        deployment.api = deployment.start("api", cold=False)
        deployment.workers = [deployment.start("worker", cold=cold) for cold in (True, False)]
        yield deployment


@pytest.fixture
def operator(deployment):
    return deployment.operator(deployment.api)


@pytest.fixture
def paying(admin, add_agent, mark):
    pay = call("pay", {"amount": 1, "to": mark})
    add_agent(lambda body: echo_results if body["messages"][-1]["role"] == "tool" else pay)
    admin.tool("pay")


def on_temporal(deployment, use):
    async def connected():
        return await use(await Client.connect(deployment.servers.temporal_address))

    return asyncio.run(connected())


async def test_the_migrations_match_the_tables(deployment):
    database = Database(deployment.servers.database_url)
    async with database.engine.connect() as connection:
        await connection.run_sync(lambda sync: command.check(schema.config(sync)))
    await database.engine.dispose()


def test_a_deployed_part_needs_the_secret_key(deployment):
    refused = deployment.command("worker", ORCHESTRATOR_SECRET_KEY="")

    assert (refused.returncode, "Set ORCHESTRATOR_SECRET_KEY" in refused.stderr) == (1, True)


def test_a_revocation_holds_on_every_worker(deployment, admin, user, paying, tools, mark):
    def run_until_both_workers_have_decided():
        runs, workers = [], set()
        while len(workers) < 2:
            runs.append(run := user.run())
            history = on_temporal(
                deployment, lambda c: c.get_workflow_handle(run["id"]).fetch_history()
            )
            started = [e.workflow_task_started_event_attributes.identity for e in history.events]
            workers.add(next(filter(None, started)))  # its local activities made the decision
        return runs

    grant = admin.grant("pay")
    allowed = run_until_both_workers_have_decided()

    admin.delete(f"/api/grants/{grant['id']}")

    for run in run_until_both_workers_have_decided():
        assert error_of(*user.messages(run, "tool")) == "denied"
    assert len(tools.calls(to=mark)) == len(allowed)


def test_temporals_history_holds_no_content(deployment, admin, user, paying, mark):
    admin.grant("pay", requireApproval=True)
    run = user.run(f"prompt {mark}")
    user.approve(*user.pending(run), reason=mark)
    user.wait(run)

    history = on_temporal(deployment, lambda c: c.get_workflow_handle(run["id"]).fetch_history())

    stored = b"".join(event.SerializeToString() for event in history.events)
    assert b"surfaceResolve" in stored
    assert mark.encode() not in stored
    assert b"paid" not in stored


def test_a_slow_call_has_left_its_workflow_free_when_an_approval_beside_it_is_heard(
    deployment, admin, user, add_agent, tools, mark
):
    add_agent(calls(("hold", {"key": mark}), ("echo", {"text": "hi"})), echo_results)
    admin.post("/api/approval-policies", {"name": "boss", "approvers": {"users": ["admin"]}})
    admin.tool("hold", timeoutSeconds=300)
    admin.tool("echo")
    admin.grant("hold")
    admin.grant("echo", approvalPolicy="boss")
    run = user.run()

    admin.approve(*admin.pending(run))

    user.events_until(run, "TOOL_CALL_RESULT", toolCallId="call_2")
    found = on_temporal(deployment, lambda c: c.get_workflow_handle(run["id"]).describe())
    tools.release(mark)
    # As a local activity, it would let signals through only at its workflow task's heartbeats.
    assert "attempt_call" in [
        each.activity_type.name for each in found.raw_description.pending_activities
    ]
    assert user.ended(run)["status"] == "completed"


def test_a_run_accepted_while_temporal_is_down_happens_without_a_retry(deployment, user, add_agent):
    add_agent(say("Late"))
    deployment.servers.temporal.stop()
    run = user.run(wait=0)
    user.get("/readyz", expect=503)
    deployment.api.kill()

    deployment.servers.temporal.start()
    deployment.api.start()

    assert user.wait(run)["output"] == "Late"


def test_the_api_says_when_postgres_is_down_and_recovers(deployment, user, add_agent):
    add_agent(say("Back"))
    deployment.servers.postgres.stop()
    assert user.run(expect=503)["code"] == "unavailable"

    deployment.servers.postgres.start()

    assert user.run()["output"] == "Back"
    assert "Traceback" not in "".join(p.log() for p in [deployment.api, *deployment.workers])
