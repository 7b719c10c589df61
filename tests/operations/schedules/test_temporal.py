"""What Temporal is told, and what happens when it repeats itself or forgets."""

import asyncio
from datetime import UTC, datetime, timedelta
from itertools import islice
from uuid import uuid4

import pytest
from temporalio.client import Client
from temporalio.service import RPCError

from orchestrator.domain.temporal import SCHEDULE_WORKFLOW, TASK_QUEUE, ScheduleKey
from orchestrator.operations.schedules.temporal_schedules import temporal_id
from orchestrator.operations.schedules.times import cron_times
from tests.operations.retention.conftest import Tables, until
from tests.operations.schedules.conftest import next_skip, runs, schedule, shown
from tests.support.agents import call, say
from tests.support.deployment import Deployment


@pytest.fixture(scope="module")
def deployment(tmp_path_factory):
    with Deployment(tmp_path_factory.mktemp("schedules")) as deployment:
        deployment.serve = deployment.start("serve")
        yield deployment


@pytest.fixture
def operator(deployment):
    yield deployment.operator(deployment.serve)
    assert "Traceback" not in (log := deployment.serve.log()), log


@pytest.fixture
def tables(deployment):
    return Tables(deployment.servers.database_url)


class Temporal:
    """Temporal's side of the tenant's schedule `report`."""

    def __init__(self, address, tenant_id):
        self._address, self.key = address, ScheduleKey(tenant_id, "report")
        self._id = temporal_id(tenant_id, "report")

    def do(self, work):
        async def connected():
            return await work(await Client.connect(self._address))

        return asyncio.run(connected())

    def describe(self):
        try:
            return self.do(lambda client: client.get_schedule_handle(self._id).describe())
        except RPCError:
            return None

    def lose(self):
        self.do(lambda client: client.get_schedule_handle(self._id).delete())

    def fire(self, times):
        async def at_once(client):
            ids = (f"{self._id}-{uuid4()}" for _ in range(times))
            options = {"arg": self.key, "task_queue": TASK_QUEUE}
            await asyncio.gather(
                *(client.execute_workflow(SCHEDULE_WORKFLOW, id=id, **options) for id in ids)
            )

        self.do(at_once)


@pytest.fixture
def temporal(deployment, admin):
    return Temporal(deployment.servers.temporal_address, admin.get("/api/me")["tenantId"])


def make_due(tables, temporal, ago=timedelta()):
    due = datetime.now(UTC) - ago
    tables.rows(
        "update schedules set next_at = $1 where tenant_id = $2", due, temporal.key.tenant_id
    )


def test_temporal_has_our_times_and_follows_each_change(user, add_agent, temporal):
    add_agent(say("Done"))
    cron, zone = "30 2 25-31 3,10 *", "Europe/Berlin"  # These days include both clock changes.

    schedule(user, cron=cron, timezone=zone)

    ahead = until(temporal.describe).info.next_action_times
    assert ahead == list(islice(cron_times(cron, zone, datetime.now(UTC)), 10))
    changed = user.patch("/api/schedules/report", {"cron": "0 0 29 2 *"})
    due = datetime.fromisoformat(changed["nextRunAt"])
    until(lambda: temporal.describe().info.next_action_times[0] == due)
    user.patch("/api/schedules/report", {"paused": True})
    until(lambda: temporal.describe() is None)
    user.patch("/api/schedules/report", {"paused": False})
    until(temporal.describe)
    user.delete("/api/schedules/report")
    until(lambda: temporal.describe() is None)


def test_many_firings_after_a_long_outage_start_one_run(user, add_agent, temporal, tables):
    add_agent(say("Done"))
    due = schedule(user, overlap="allow")["nextRunAt"]
    tables.rows("update continuity set since = '2001-01-01'")

    make_due(tables, temporal, ago=timedelta(days=2000))
    temporal.fire(times=8)

    assert len(runs(user)) == 1
    assert shown(user)["nextRunAt"] == due


def test_a_time_from_before_a_restore_is_not_run(user, add_agent, temporal, tables):
    add_agent(say("Done"))
    due = schedule(user)["nextRunAt"]

    tables.rows("update continuity set since = now()")
    make_due(tables, temporal, ago=timedelta(hours=1))
    temporal.fire(times=1)

    after = shown(user)
    assert (runs(user), after["lastSkip"]["code"], after["nextRunAt"]) == ([], "restored", due)


def test_a_lost_schedule_is_rebuilt_and_its_time_is_kept(user, add_agent, temporal, tables):
    add_agent(say("Done"))
    schedule(user)
    until(temporal.describe)

    temporal.lose()
    make_due(tables, temporal)

    assert user.ended(*runs(user, 1))["output"] == "Done"
    assert until(temporal.describe).info.next_action_times


def test_a_waiting_run_holds_it_back_through_a_new_workflow_and_temporal_sees_no_input(
    admin, user, add_agent, temporal, mark
):
    add_agent(call("pay", {"amount": 1, "to": "x"}))
    admin.tool("pay")
    admin.grant("pay", requireApproval=True)
    schedule(user, everySeconds=1, input=mark)
    run = user.wait(*runs(user, 1))

    temporal.do(lambda client: client.get_workflow_handle(run["id"]).terminate())
    rebuilt = f"WorkflowId = '{run['id']}~1'"
    until(lambda: temporal.do(lambda client: client.count_workflows(rebuilt)).count)

    assert next_skip(user)["code"] == "overlap"
    assert len(runs(user)) == 1
    described = temporal.describe()
    fired = described.info.recent_actions[0].action.workflow_id
    history = temporal.do(lambda client: client.get_workflow_handle(fired).fetch_history())
    held = b"".join(
        each.SerializeToString() for each in (*history.events, described.raw_description)
    )
    assert (b"fire_schedule" in held, mark.encode() in held) == (True, False)
