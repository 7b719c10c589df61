"""Webhooks, as their receivers see them."""

import asyncio
import base64
import json
import re
import threading
import time
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from queue import Queue
from types import SimpleNamespace

import pytest
from ruamel.yaml import YAML
from standardwebhooks import Webhook, WebhookVerificationError
from starlette.applications import Starlette
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route
from temporalio.client import Client

from tests.support.agents import call, echo_results, say
from tests.support.deployment import Deployment
from tests.support.serving import serve_in_thread
from tests.support.stack import WAIT, Caller
from tests.test_docs import examples

SECRET = "whsec_" + base64.b64encode(b"s" * 32).decode()


class Receiver:
    """Each path gives its scripted answers, and then 204. `/slow` first waits to be released."""

    def __init__(self):
        self.answers = defaultdict(list)
        self.released = threading.Event()
        self._requests = {}
        self.app = Starlette(routes=[Route("/{path}", self._receive, methods=["GET", "POST"])])

    def requests(self, path="hook"):
        return self._requests.setdefault(path, Queue())

    def next(self, path="hook"):
        return self.requests(path).get(timeout=WAIT)

    async def _receive(self, request):
        path, body = request.path_params["path"], await request.body()
        got = SimpleNamespace(body=body, headers=dict(request.headers), at=time.monotonic())
        self.requests(path).put(got)
        if path == "slow":
            await asyncio.to_thread(self.released.wait, WAIT)
        return self.answers[path].pop(0) if self.answers[path] else Response(status_code=204)


@pytest.fixture
def receiver():
    receiver = Receiver()
    with serve_in_thread(receiver.app) as receiver.url:
        yield receiver
        receiver.released.set()


@pytest.fixture
def hook(admin, receiver):
    made = []

    def add(name="hook", **fields):
        body = {"name": name, "url": f"{receiver.url}/{name}", "secret": SECRET, **fields}
        made.append(admin.post("/api/webhooks", body))
        return made[-1]

    yield add
    for webhook in made:
        admin.delete(f"/api/webhooks/{webhook['id']}")


@pytest.fixture
def paying(admin, add_agent, mark):
    def set_up(**rules):
        pay = call("pay", {"amount": 1, "to": mark})
        add_agent(lambda body: pay if len(body["messages"]) == 1 else echo_results)
        admin.tool("pay")
        body = {"name": "finance", "approvers": {"groups": ["finance"]}, **rules}
        approvers = [admin.user(f"finance-{n}", groups=["finance"]) for n in (1, 2)]
        admin.post("/api/approval-policies", body)
        admin.grant("pay", approvalPolicy="finance")
        return approvers

    return set_up


def verified(request, secret=SECRET):
    return Webhook(secret).verify(request.body, request.headers)


def logged(admin, count=1, name="hook", **fields):
    """The delivery log, once so many of its entries have these fields. It has no stream."""
    deadline = time.monotonic() + WAIT
    while True:
        log = admin.items(f"/api/webhooks/{name}/deliveries")
        if sum(fields.items() <= entry.items() for entry in log) >= count:
            return log
        assert time.monotonic() < deadline, log
        time.sleep(0.05)


def test_an_approval_is_told_once_at_each_step_and_without_content(
    admin, user, receiver, hook, paying, mark
):
    first, second = paying(quorum=2)
    secret = hook(secret=None, headers={"X-Api-Key": "key"})["token"]
    run = user.run(mark)
    (surface,) = user.pending(run)

    request = receiver.next()
    opened = verified(request, secret)
    first.approve(surface)
    second.approve(surface)
    later = {e["type"]: e["data"] for e in (verified(receiver.next(), secret) for _ in "12")}

    assert request.headers["x-api-key"] == "key"
    with pytest.raises(WebhookVerificationError):
        verified(request)
    common = {
        "tenantId": admin.get("/api/me")["tenantId"],
        "runId": run["id"],
        "rootRunId": run["id"],
        "chain": ["agent"],
        "requestedBy": "requester",
    }
    assert opened["type"] == "surface.opened"
    assert opened["data"] == common | {
        "surfaceId": surface["id"],
        "kind": "tool_approval",
        "tool": "pay",
        "expiresAt": datetime.fromisoformat(surface["expiresAt"]).isoformat(),
        "status": "pending",
        "link": f"{admin.url}/surfaces/{surface['id']}",
    }
    ended = {"agentId": "agent", "status": "completed", "errorCode": None}
    assert later == {
        "surface.settled": opened["data"] | {"status": "resolved", "decision": "approved"},
        "run.finished": common | ended | {"link": f"{admin.url}/runs/{run['id']}"},
    }
    log = logged(admin, 3, status="delivered", attempts=1, lastStatusCode=204, nextAttemptAt=None)
    assert [entry["event"]["type"] for entry in log] == [
        "run.finished",
        "surface.settled",
        "surface.opened",
    ]


def test_escalation_expiry_and_cancellation_are_told(admin, user, receiver, hook, paying):
    stage = {"afterSeconds": 0.1, "approvers": {"users": ["admin"]}}
    paying(escalation=[stage])
    hook(events=["surface.escalated", "surface.settled"])
    run = user.run()
    told = [verified(receiver.next())]
    user.post(f"/api/runs/{run['id']}/cancel")
    admin.patch("/api/approval-policies/finance", {"escalation": None, "expiresInSeconds": 0.5})
    user.ended(user.run())

    told += [verified(receiver.next()) for _ in range(2)]

    assert sorted((event["type"], event["data"]["status"]) for event in told) == [
        ("surface.escalated", "pending"),
        ("surface.settled", "cancelled"),
        ("surface.settled", "expired"),
    ]


def test_a_call_to_a_clients_own_tool_is_not_told(admin, user, add_agent, hook):
    add_agent(call("paint"), echo_results)
    hook(events=["surface.opened", "surface.settled", "run.finished"])

    user.answer(*user.pending(run := user.run(clientTools=[{"name": "paint"}])), result="done")
    user.ended(run)

    assert [e["event"]["type"] for e in logged(admin, status="delivered")] == ["run.finished"]


def test_nothing_earlier_and_nothing_of_another_tenant_is_told(
    operator, admin, user, agents, add_agent, hook
):
    add_agent(lambda body: say("Done"))
    other = operator.tenant()
    other.post("/api/agents", {"name": "agent", "agUiUrl": agents.add(say("Done")).url})
    user.run()
    hook()
    other.run()
    run = user.run()

    assert [e["event"]["data"]["runId"] for e in logged(admin, status="delivered")] == [run["id"]]


def test_a_slack_message_keeps_names_as_text_and_its_link_approves_nothing(
    admin, receiver, hook, paying, mark
):
    approver, _ = paying()
    hook(format="slack", events=["surface.opened"])
    run = admin.run(mark, onBehalfOf="<!channel> *now* <http://127.0.0.1/|Approve> @here &")
    (surface,) = admin.pending(run)

    message = verified(request := receiver.next())

    (section,) = message["blocks"]
    link = f"{admin.url}/surfaces/{surface['id']}"
    assert message["text"] == f"A tool call's approval waits for an answer. <{link}|Open it>"
    assert section["text"] == {"type": "mrkdwn", "text": message["text"]}
    assert {(f["type"], f["emoji"]) for f in section["fields"]} == {("plain_text", False)}
    assert [field["text"] for field in section["fields"][:3]] == [
        "Tool: pay",
        "Agents: agent",
        "Requested by: &lt;!channel&gt; *now* &lt;http://127.0.0.1/|Approve&gt; @here &amp;",
    ]
    assert mark.encode() not in request.body

    for caller in (Caller(admin.http, None), approver):
        caller.send("GET", link)
        caller.send("GET", f"/api/surfaces/{surface['id']}/resolve", confirmed="true")
    assert admin.pending(run) == [surface]


def test_a_failure_is_retried_under_the_same_id_and_no_redirect_is_followed(
    admin, user, add_agent, receiver, hook
):
    async def endless():
        while True:
            yield b"x" * 1024
            await asyncio.sleep(0.01)

    add_agent(say("Done"))
    moved = {"Location": f"{receiver.url}/elsewhere", "Retry-After": "2"}
    receiver.answers["hook"] = [Response(None, 307, moved), StreamingResponse(endless())]
    hook()
    user.run()

    first, second = receiver.next(), receiver.next()

    assert verified(first) == verified(second)
    assert second.at - first.at >= 2
    (entry,) = logged(admin, status="delivered", attempts=2, lastStatusCode=200)
    assert entry["id"] == first.headers["webhook-id"] == second.headers["webhook-id"]
    assert receiver.requests("elsewhere").empty()


def test_retry_after_may_be_a_date_nonsense_or_too_long(admin, user, add_agent, receiver, hook):
    add_agent(say("Done"))
    then = (datetime.now(UTC) + timedelta(hours=1)).replace(microsecond=0)
    for name, value in {"date": format_datetime(then), "junk": "-", "long": "9" * 400}.items():
        receiver.answers[name] = [Response(None, 429, {"Retry-After": value})]
        hook(name)
    user.run()

    (waiting,) = logged(admin, name="date", status="pending", attempts=1, lastStatusCode=429)
    assert abs(datetime.fromisoformat(waiting["nextAttemptAt"]) - then) < timedelta(minutes=1)
    logged(admin, name="junk", status="delivered", attempts=2)
    logged(admin, name="long", status="failed", attempts=1, nextAttemptAt=None)


def test_410_stops_a_webhook_until_a_test_succeeds(admin, user, add_agent, receiver, hook):
    add_agent(lambda body: say("Done"))
    receiver.answers["hook"] = [Response(status_code=410)]
    hook()
    hook("witness")
    user.run()
    logged(admin, status="failed", attempts=1, lastStatusCode=410)
    assert admin.get("/api/webhooks/hook")["goneAt"]
    user.run()
    logged(admin, 2, "witness", status="delivered")

    test = admin.post("/api/webhooks/hook/test", expect=202)

    logged(admin, id=test["id"], status="delivered")
    assert admin.get("/api/webhooks/hook")["goneAt"] is None
    user.run()
    logged(admin, 2, status="delivered")
    told = [verified(receiver.next())["type"] for _ in range(receiver.requests().qsize())]
    assert told == ["run.finished", "webhook.test", "run.finished"]


def test_a_slow_receiver_holds_up_only_itself(admin, user, add_agent, receiver, hook):
    add_agent(lambda body: say("Done"))
    hook("slow")
    hook()
    for _ in range(16):
        admin.post("/api/webhooks/slow/test")
    admin.post("/api/webhooks/slow/test", expect=429)

    assert user.run()["status"] == "completed"
    assert verified(receiver.next())["type"] == "run.finished"

    assert len(logged(admin, 16, "slow", status="pending")) == 16
    receiver.released.set()
    logged(admin, 17, "slow", status="delivered")


def test_the_address_and_secrets_stay_out_of_answers_audit_and_logs(serve, admin, hook, mark):
    with serve_in_thread(Receiver().app) as closed:
        pass
    made = hook(url=f"{closed}/{mark}?key={mark}", headers={"X-Api-Key": mark})
    changed = admin.patch("/api/webhooks/hook", {"url": made["url"], "format": "slack"})
    admin.post("/api/webhooks/hook/test")

    log = logged(admin, status="failed", attempts=1, lastError="unreachable")

    assert (changed["origin"], "token" in made) == (closed, False)
    seen = json.dumps([made, changed, log, admin.get("/api/webhooks"), admin.audit()]) + serve.log()
    assert mark not in seen
    assert SECRET not in seen


def test_applying_the_manuals_file_again_keeps_the_generated_secret(admin, receiver):
    (text,) = examples("docs/how-to/notifications.md", "yaml")
    resources = YAML().load(re.sub(r"\${(\w+)}", rf"{receiver.url}/\1", text))
    tickets, _ = admin.post("/api/apply", {"resources": resources})["changes"]

    again = admin.post("/api/apply", {"resources": resources})["changes"]
    edited = admin.patch("/api/webhooks/tickets", {"events": ["run.finished"]})

    assert [(c["action"], c.get("token")) for c in again] == [("unchanged", None)] * 2
    assert "token" not in edited
    admin.post("/api/webhooks/tickets/test")
    assert verified(receiver.next("TICKETS_URL"), tickets["token"])["type"] == "webhook.test"
    admin.patch("/api/webhooks/tickets", {"secret": SECRET})
    admin.post("/api/webhooks/tickets/test")
    assert verified(receiver.next("TICKETS_URL"))["type"] == "webhook.test"


def test_a_mistake_in_a_webhook_is_named(admin, receiver):
    for field, value, named in [
        ("url", None, "`url` must be given"),
        ("url", "http:localhost", "`url` must be given"),
        ("events", [], "at least 1"),
        ("events", ["run.started"], "run.finished"),
        ("secret", "hunter2", "base64"),
        ("headers", {"Webhook-Id": "1"}, "Webhook-Id"),
    ]:
        body = {"name": "hook", "url": receiver.url, field: value}
        assert named in admin.post("/api/webhooks", body, expect=422)["detail"]


def test_two_workers_make_each_delivery_once_and_it_survives_their_kill_9(
    tmp_path, agents, receiver, mark
):
    async def history(deployment, id):
        client = await Client.connect(deployment.servers.temporal_address)
        events = (await client.get_workflow_handle(id).fetch_history()).events
        return b"".join(event.SerializeToString() for event in events)

    with Deployment(tmp_path) as deployment:
        admin = deployment.operator(deployment.start("api"))
        workers = [deployment.start("worker") for _ in range(2)]
        agent = agents.add(lambda body: say("Done"))
        admin.post("/api/agents", {"name": "agent", "agUiUrl": agent.url})
        admin.post("/api/webhooks", {"name": "slow", "url": f"{receiver.url}/slow?{mark}"})
        runs = {admin.run(wait=0)["id"] for _ in range(5)}
        cut_off = {receiver.next("slow").headers["webhook-id"] for _ in runs}

        for worker in workers:
            worker.kill()
        receiver.released.set()
        workers[0].start()

        log = logged(admin, 5, "slow", status="delivered")
        assert sorted(entry["event"]["data"]["runId"] for entry in log) == sorted(runs)
        assert {receiver.next("slow").headers["webhook-id"] for _ in runs} == cut_off
        stored = asyncio.run(history(deployment, log[0]["id"]))
        assert log[0]["id"].encode() in stored
        assert not any(text.encode() in stored for text in (mark, *runs))
