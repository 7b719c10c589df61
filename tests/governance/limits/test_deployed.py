"""Limits that the operator sets, and those that hold across two APIs and two workers."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from uuid import uuid4

import pytest
from temporalio.client import Client
from temporalio.service import RPCError

from orchestrator.domain.errors import OverCapacity
from orchestrator.engine.runs import queries
from orchestrator.governance.limits.capacity import Capacity
from orchestrator.infra.db.database import Database
from tests.governance.limits.test_grants import outcomes
from tests.operations.notifications.test_webhooks import logged
from tests.support.agents import AgentServer, Gate, call, calls, each_run, say
from tests.support.deployment import Deployment
from tests.support.mcp_callers import GENERATIONS, bearer
from tests.support.mcp_requests import RawClient, error_in, result_in, surface_in
from tests.support.stack import Caller
from tests.support.tool_server import ToolServer

CAPACITY = 4
REQUESTS = 90


@pytest.fixture(scope="module")
def forbidden():
    with AgentServer() as server:
        yield server


@pytest.fixture(scope="module")
def deployment(tmp_path_factory, forbidden):
    with Deployment(tmp_path_factory.mktemp("limits")) as deployment:
        deployment.settings |= {
            "ORCHESTRATOR_MAX_RUNNING": str(CAPACITY),
            "ORCHESTRATOR_REQUESTS_PER_MINUTE": str(REQUESTS),
            "ORCHESTRATOR_OUTBOUND_DENY": forbidden.url.removeprefix("http://"),
        }
        with ThreadPoolExecutor() as pool:
            parts = list(pool.map(deployment.start, ["api", "api", "worker", "worker"]))
        deployment.apis, deployment.workers = parts[:2], parts[2:]
        yield deployment
        assert "Traceback" not in (log := "".join(part.log() for part in parts)), log


@pytest.fixture
def operator(deployment):
    return deployment.operator(deployment.apis[0])


def temporal(deployment):
    return Client.connect(deployment.servers.temporal_address)


async def worker_of(client, run):
    """The worker that has the run's workflow task, and so takes its steps."""
    while True:
        with suppress(RPCError):  # the workflow has not started yet
            history = client.get_workflow_handle(run["id"]).fetch_history_events()
            async for event in history:
                if identity := event.workflow_task_started_event_attributes.identity:
                    return identity
        await asyncio.sleep(0.02)


async def test_two_workers_admit_exactly_what_a_limit_allows(
    deployment, admin, user, add_agent, tools, mark
):
    together = Gate()
    add_agent(each_run([together, calls(*[("pay", {"amount": 1, "to": mark})] * 12)]))
    admin.tool("pay")
    admin.grant("pay", rateLimit={"calls": 25, "perSeconds": 3600})
    client, runs, workers = await temporal(deployment), [], []
    while len(runs) < CAPACITY:
        run = user.run(wait=0)
        if workers.count(worker := await worker_of(client, run)) < CAPACITY / 2:
            runs.append(run)
            workers.append(worker)
        else:
            user.post(f"/api/runs/{run['id']}/cancel")
            user.ended(run)

    together.open()

    seen = [outcome for run in runs for outcome in outcomes(user, user.wait(run))]
    assert sorted(seen) == ["ok"] * 25 + ["rate_limited"] * 23
    assert len(tools.calls(to=mark)) == 25


def test_two_apis_take_exactly_a_callers_requests_and_then_only_answers(
    deployment, admin, user, add_agent
):
    add_agent(each_run(call("pay", {"amount": 1})))
    admin.tool("pay")
    admin.grant("pay", requireApproval=True)
    approved, cancelled = user.run(), user.run()
    doors = [Caller(deployment.operator(api).http, user.token) for api in deployment.apis]

    with ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(lambda door: door.send("GET", "/api/runs"), doors * 50))

    assert sorted(a.status_code for a in answers) == [200] * (REQUESTS - 2) + [429] * 12
    refused = user.send("POST", "/api/runs", {"agentId": "agent", "input": "Go"})
    assert refused.json()["code"] == "rate_limited"
    assert 1 < int(refused.headers["retry-after"]) <= 60
    user.approve(*user.pending(approved))
    user.post(f"/api/runs/{cancelled['id']}/cancel")
    assert [admin.ended(run)["status"] for run in (approved, cancelled)] == [
        "completed",
        "cancelled",
    ]


def test_one_api_withdraws_a_call_that_waits_at_another(deployment, admin, tools, mark):
    admin.post("/api/agents", {"name": "agent"})
    admin.tool("pay")
    admin.grant("pay", requireApproval=True)
    client = RawClient(admin.http, admin.post("/api/agents/agent/keys", {}))

    with client.calling("pay", {"amount": 5, "to": mark}) as messages:
        surface = surface_in(messages)
        client.http = deployment.operator(deployment.apis[1]).http
        client.cancel()
        admin.approve(surface, expect=409)
        assert error_in(result_in(messages))["code"] == "cancelled"

    assert not tools.calls(to=mark)


def new_runs(user, key):
    """The answers of every entrance."""
    said = {"id": uuid4().hex, "role": "user", "content": "Go"}
    yield user.send("POST", "/api/runs", {"agentId": "agent", "input": "Go"})
    thread = {"threadId": uuid4().hex, "runId": "1", "messages": [said]}
    yield user.send("POST", "/api/agents/agent/ag-ui", thread)

    def rpc(path, method, params, headers):
        body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        return user.send("POST", path, body, {"content-type": "application/json"} | headers)

    current = {"messageId": "1", "role": "ROLE_USER", "parts": [{"text": "Go"}]}
    earlier = current | {"role": "user", "parts": [{"kind": "text", "text": "Go"}]}
    for method in ("SendMessage", "SendStreamingMessage"):
        yield rpc("/a2a/agent", method, {"message": current}, {"A2A-Version": "1.0"})
    for method in ("message/send", "message/stream"):
        yield rpc("/a2a/agent", method, {"message": earlier}, {})

    headers = bearer(key) | {"accept": "application/json, text/event-stream"}
    pay = {"name": "pay", "arguments": {"amount": 1}}
    yield rpc("/mcp", "tools/call", pay, headers)
    meta = {
        "io.modelcontextprotocol/protocolVersion": GENERATIONS[1],
        "io.modelcontextprotocol/clientCapabilities": {},
    }
    named = {"mcp-protocol-version": GENERATIONS[1], "mcp-method": "tools/call", "mcp-name": "pay"}
    yield rpc("/mcp", "tools/call", pay | {"_meta": meta}, headers | named)


def test_past_capacity_new_runs_are_refused_but_not_approvals_or_other_tenants(
    operator, admin, user, add_agent, agents
):
    busy = Gate()
    add_agent(each_run(call("pay", {"amount": 1})))
    add_agent([busy, say("Done")], name="slow")
    admin.tool("pay")
    admin.grant("pay", requireApproval=True)
    key = admin.post("/api/agents/agent/keys", {})
    waiting = [user.run() for _ in range(CAPACITY + 1)]
    once = {"Idempotency-Key": "once"}
    flood = [user.run(agent="slow", wait=0, headers=once)]
    flood += [user.run(agent="slow", wait=0) for _ in range(CAPACITY - 1)]

    for refused in new_runs(user, key):
        assert (refused.status_code, refused.headers.get("retry-after")) == (429, "1"), refused.text
        assert refused.json()["code"] == "over_capacity"
    assert len(admin.items("/api/runs")) == len(waiting + flood)
    assert user.run(agent="slow", wait=0, headers=once)["id"] == flood[0]["id"]

    user.approve(*user.pending(waiting[0]))
    assert "paid" in user.ended(waiting[0])["output"]

    other = operator.tenant()
    other.post("/api/agents", {"name": "agent", "agUiUrl": agents.add(say("Served")).url})
    other.post("/api/agents", {"name": "slow", "agUiUrl": agents.add([busy, say("Done")]).url})
    assert other.run()["output"] == "Served"
    share = [other.run(agent="slow", wait=0) for _ in range(CAPACITY // 2)]
    other.run(expect=429)

    busy.open()
    ended = [*map(user.wait, flood), *map(other.wait, share)]
    assert {run["output"] for run in ended} == {"Done"}
    assert user.run(agent="slow")["output"] == "Done"


async def test_a_start_holds_its_place_through_a_count_until_its_transaction_ends(deployment):
    database = Database(deployment.settings["ORCHESTRATOR_DATABASE_URL"])
    capacity = Capacity(database, 1, queries.count_running)

    async def start(meanwhile):
        async with database.transaction() as tx:
            await capacity.take(tx, "tenant")
            await capacity.recount()
            await meanwhile()

    with pytest.raises(OverCapacity):
        await start(lambda: start(capacity.recount))
    await start(capacity.recount)  # the first was rolled back, which freed its place
    await database.engine.dispose()


def test_a_denied_address_is_refused_to_agents_tools_and_webhooks(admin, user, forbidden):
    target = forbidden.add(say("Reached"))
    admin.post("/api/agents", {"name": "outside", "agUiUrl": target.url})
    admin.post("/api/mcp-servers", {"name": "outside", "url": target.url})
    admin.post("/api/webhooks", {"name": "outside", "url": target.url})

    assert "OUTBOUND_DENY" in admin.get("/api/mcp-servers/outside/tools", expect=424)["detail"]
    assert "OUTBOUND_DENY" in user.run(agent="outside")["error"]["message"]
    admin.post("/api/agents", {"name": "remote", "a2aUrl": target.url})
    assert "OUTBOUND_DENY" in user.run(agent="remote")["error"]["message"]
    admin.post("/api/webhooks/outside/test")
    logged(admin, name="outside", lastError="address_refused")
    assert target.requests == []


def test_a_denied_address_is_refused_to_http_tools_and_token_endpoints(
    admin, user, add_agent, agents, forbidden
):
    denied, allowed = forbidden.add(say("Reached")), agents.add(say("Reached"))
    auth = {"type": "token_exchange", "request": {"url": denied.url}}
    add_agent(each_run(calls(("direct", {}), ("signed", {}))))
    for name, http in [
        ("direct", {"url": denied.url}),
        ("signed", {"url": allowed.url, "auth": auth}),
    ]:
        admin.post("/api/tools", {"name": name, "http": http | {"method": "POST"}})
        admin.grant(name)

    results = user.messages(user.run(), "tool")

    assert ["OUTBOUND_DENY" in result["content"] for result in results] == [True, True]
    assert denied.requests == allowed.requests == []


def test_a_dead_server_fails_fast_and_recovers_by_itself(deployment, admin, user, add_agent):
    def circuit():
        return [event["data"]["state"] for event in admin.audit(type="tool:circuit")]

    def attempts(run):
        return [event["data"]["attempts"] for event in admin.audit(run, type="tool:result")]

    with ToolServer() as frail:
        admin.post("/api/mcp-servers", {"name": "frail", "url": frail.url})
        add_agent(each_run(call("echo", {"text": "Back"})))
        add_agent(each_run(calls(*[("echo", {"text": "Anyone?"})] * 5)), name="many")
        add_agent(each_run(call("echo", {"text": "Still?"})), name="probe")
        admin.tool("echo", "frail")
        admin.grant("echo", "probe")
        admin.grant("echo", rateLimit={"calls": 1, "perSeconds": 3600})
        admin.grant("echo", "many", rateLimit={"calls": 5, "perSeconds": 3600})
        frail.kill()

        assert attempts(user.run(agent="many")) == [5] * 5  # and a retry is not charged
        assert circuit() == ["open"]
        client, refusing = asyncio.run(temporal(deployment)), set()
        while len(refusing) < len(deployment.workers):  # the other worker learns of it later
            if attempts(probe := user.run(agent="probe")) == [0]:
                refusing.add(asyncio.run(worker_of(client, probe)))
        refused = user.run()
        assert (outcomes(user, refused), attempts(refused)) == (["tool_unavailable"], [0])

        frail.start()
        while outcomes(user, user.run()) == ["tool_unavailable"]:
            time.sleep(1)  # only time brings the trial
        assert circuit() == ["open", "closed"]
        assert len(frail.calls("echo")) == 1
