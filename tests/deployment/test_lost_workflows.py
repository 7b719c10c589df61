"""Work goes on from what PostgreSQL holds when its workflow is lost.

`tests/compatibility/test_upgrade.py` loses all of Temporal, with every kind of work waiting.
"""

import asyncio

import asyncpg
import pytest
from temporalio import workflow
from temporalio.client import Client
from temporalio.service import RPCError
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from orchestrator.domain.temporal import RUN_WORKFLOW, TASK_QUEUE
from tests.support.agents import call, echo_results, say
from tests.support.caller import asker, function, run_of
from tests.support.deployment import Deployment
from tests.support.manifests import llm, load, mcp
from tests.support.model_server import calls, model_server
from tests.support.stack import error_of


@pytest.fixture(scope="module")
def deployment(tmp_path_factory):
    with Deployment(tmp_path_factory.mktemp("lost")) as deployment:
        deployment.api, deployment.worker = deployment.start("api"), deployment.start("worker")
        yield deployment


@pytest.fixture
def operator(deployment):
    yield deployment.operator(deployment.api)
    assert "Traceback" not in (logs := deployment.api.log() + deployment.worker.log()), logs


@pytest.fixture
async def temporal(deployment):
    return await Client.connect(deployment.servers.temporal_address)


@pytest.fixture
async def database(deployment):
    connection = await asyncpg.connect(deployment.servers.database_url)
    yield connection
    await connection.close()


@pytest.fixture
def paying(admin, add_agent, mark):
    """The agent pays 1 unasked, and then waits for approval to pay 2."""
    add_agent(*(call("pay", {"amount": n, "to": mark}) for n in (1, 2)), echo_results)
    admin.tool("pay")
    admin.grant("pay")
    admin.post("/api/approval-policies", {"name": "boss", "approvers": {"users": ["admin"]}})
    admin.policy(
        '@approval("boss") forbid (principal, action == Action::"pay", resource) '
        'when { context.args.amount.greaterThan(decimal("1.0")) };'
    )


def paid(tools, mark):
    return [each["arguments"]["amount"] for each in tools.calls(to=mark)]


async def test_an_approval_takes_effect_though_the_workflow_was_terminated(
    admin, user, paying, temporal, tools, mark
):
    run = user.run()
    await temporal.get_workflow_handle(run["id"]).terminate()

    admin.approve(*admin.pending(run))

    assert user.ended(run)["output"] == "paid 2"
    assert paid(tools, mark) == [1, 2]


@pytest.mark.parametrize("victim", ["root", "child"])
async def test_a_delegation_goes_on_and_gets_its_signals(
    admin, user, add_agent, paying, temporal, tools, mark, victim
):
    add_agent(
        call("invoke_agent", {"agentId": "agent", "message": "Pay"}), echo_results, name="top"
    )
    admin.post("/api/agents/top/delegates", {"agentId": "agent"})
    admin.grant("pay", "top")
    run = user.run(agent="top")
    (surface,) = admin.pending(run)

    lost = {"root": run["id"], "child": surface["runId"]}[victim]
    await temporal.get_workflow_handle(lost).terminate()
    async with asyncio.timeout(60):
        while not await temporal_has(temporal, f"{surface['runId']}~1"):  # noqa: ASYNC110
            await asyncio.sleep(0.2)
    admin.approve(surface)

    assert user.ended(run)["output"] == "paid 2"
    assert paid(tools, mark) == [1, 2]


async def test_a_handoff_goes_on_and_is_made_once(admin, user, temporal, tools, mark):
    admin.tool("pay", riskLevel="high")
    with model_server() as models:
        triage = models.add(calls("transfer_to_billing"))
        billing = models.add(calls("pay", {"amount": 2, "to": mark}), "Paid")
        load(admin, llm(triage, handoffs=["billing"]), llm(billing, "billing", tools=[mcp("pay")]))
        run = user.run()
        await temporal.get_workflow_handle(run["id"]).terminate()

        admin.approve(*admin.pending(run))

        assert user.ended(run)["output"] == "Paid"
    assert (paid(tools, mark), len(triage.requests), len(billing.requests)) == ([2], 1, 2)


async def temporal_has(temporal, id):
    return (await temporal.count_workflows(f"WorkflowId = '{id}'")).count > 0


async def test_a_run_fails_when_its_workflow_has_been_replaced_too_often(
    user, paying, temporal, database
):
    run = user.run()
    await database.execute("insert into workflow_generations values ($1, 0, now(), 5)", run["id"])

    await temporal.get_workflow_handle(run["id"]).terminate()

    error = user.ended(run)["error"]
    assert error["code"] == "workflow_lost"
    assert error["message"].endswith("these writes were sent: pay (succeeded).")
    assert error_of(user.messages(run, "tool")[-1]) == "cancelled"


async def test_a_run_that_postgres_has_forgotten_the_end_of_is_not_run_again(
    user, add_agent, temporal, database
):
    agent = add_agent(say("Done"))
    run = user.run()
    await temporal.get_workflow_handle(run["id"]).result()

    await database.execute(
        """with rewound as (update turns set segment = 0 where run_id = $1)
        update runs set status = 'running', finished_at = null where id = $1""",
        run["id"],
    )

    assert user.wait(run)["error"]["code"] == "workflow_lost"
    assert len(agent.requests) == 1


@workflow.defn(name=RUN_WORKFLOW)
class OtherRelease:
    @workflow.run
    async def run(self, key):
        await workflow.sleep(0.1)
        await workflow.wait_condition(lambda: False)


async def test_a_history_that_cannot_be_replayed_gets_a_new_workflow(
    deployment, user, add_agent, temporal
):
    add_agent(say("Carried over"))
    deployment.worker.stop()
    run = user.run(wait=0)
    handle, unsandboxed = temporal.get_workflow_handle(run["id"]), UnsandboxedWorkflowRunner()
    async with Worker(
        temporal, task_queue=TASK_QUEUE, workflows=[OtherRelease], workflow_runner=unsandboxed
    ):
        while not await temporal_has(temporal, run["id"]):  # noqa: ASYNC110
            await asyncio.sleep(0.1)
        async for event in handle.fetch_history_events(wait_new_event=True):
            if event.HasField("timer_fired_event_attributes"):
                break

    deployment.worker.start()
    await handle.signal("runControl")

    assert user.wait(run)["output"] == "Carried over"


async def test_a_missing_report_is_noticed_though_the_workflow_was_terminated(
    admin, user, temporal
):
    admin.post("/api/agents", {"name": "agent"})
    function(admin, timeoutSeconds=4)
    program = asker(admin)
    asked = program.ask()
    while True:  # Its workflow starts a moment after the call.
        try:
            await temporal.get_workflow_handle(asked["runId"]).terminate()
            break
        except RPCError:
            await asyncio.sleep(0.1)

    admin.events_until(run_of(asked), "ACTIVITY_SNAPSHOT")

    assert [surface["kind"] for surface in admin.pending(run_of(asked))] == ["outcome_unknown"]
    assert program.report(asked, result="paid")["result"] == "paid"
