"""A2A push notifications, as callers and their receivers see them."""

import asyncio
import json

import pytest
from a2a.compat.v0_3 import types as v03
from a2a.compat.v0_3.conversions import to_core_task
from a2a.types import (
    DeleteTaskPushNotificationConfigRequest,
    GetTaskPushNotificationConfigRequest,
    ListTaskPushNotificationConfigsRequest,
    SendMessageRequest,
    StreamResponse,
    TaskPushNotificationConfig,
)
from a2a.utils.errors import TaskNotFoundError
from google.protobuf.json_format import MessageToDict, Parse, ParseDict
from starlette.responses import Response

from orchestrator.domain.errors import Invalid
from orchestrator.infra.clients.addresses import entries
from orchestrator.operations.notifications.push.receivers import ReceiverRules
from tests.api import test_a2a_entrance as entrance
from tests.api.test_a2a_entrance import ASK, message, output, rpc, send, state
from tests.operations.notifications import test_webhooks as webhooks
from tests.operations.retention import conftest as retention
from tests.operations.retention.conftest import until
from tests.support.agents import Gate, say
from tests.support.deployment import Deployment
from tests.support.private_host import PrivateHost
from tests.test_docs import examples

anyio_backend, connect = entrance.anyio_backend, entrance.connect
receiver, tables = webhooks.receiver, retention.tables
CREATE, LIST = "CreateTaskPushNotificationConfig", "ListTaskPushNotificationConfigs"


def start(user, url=None, **config):
    configuration = {"taskPushNotificationConfig": {"url": url, **config}} if url else {}
    return rpc(user, "SendMessage", message=message("Go"), configuration=configuration)


def task_id(answer):
    return answer["result"]["task"]["id"]


def told(receiver, wanted, path="hook", version="1.0"):
    """The next notification that is not about work under way, which must have the state wanted."""
    while True:
        got = receiver.next(path)
        if version == "1.0":
            got.task = Parse(got.body, StreamResponse()).task
        else:
            got.task = to_core_task(v03.Task.model_validate_json(got.body))
        if state(got.task) != "WORKING" or wanted == "WORKING":
            assert state(got.task) == wanted
            return got


async def test_a_receiver_hears_of_each_question_and_of_the_end_in_the_callers_version(
    request, connect, add_agent, receiver
):
    add_agent(ASK, ASK, say("Done"))
    client, version = await connect(), request.node.callspec.params["connect"]
    config = {"taskPushNotificationConfig": {"url": f"{receiver.url}/hook", "token": "mine"}}
    first = ParseDict({"message": message("Go"), "configuration": config}, SendMessageRequest())

    (task,) = [each.task async for each in client.send_message(first)]

    for answer in ("A-1", "A-2"):
        asked = told(receiver, "INPUT_REQUIRED", version=version)
        assert (asked.task.id, asked.task.status.message) == (task.id, task.status.message)
        task = await send(client, message(answer, task=task.id))
    done = told(receiver, "COMPLETED", version=version)
    assert output(done.task) == ["Done"]
    assert done.headers["x-a2a-notification-token"] == "mine"
    assert "authorization" not in done.headers


async def test_configurations_are_kept_without_showing_their_secrets(
    connect, add_agent, admin, receiver, tables, serve, mark
):
    add_agent(ASK, say("Done"))
    client = await connect()
    task = await send(client, message("Go"))
    for id in ("kept", "dropped"):
        shown = {"taskId": task.id, "id": id, "url": f"{receiver.url}/{id}?{mark}"}
        secrets = {"token": mark, "authentication": {"scheme": "Basic", "credentials": mark}}
        config = ParseDict(shown | secrets, TaskPushNotificationConfig())
        created = await client.create_task_push_notification_config(config)
        assert MessageToDict(created) == shown | {"authentication": {"scheme": "Basic"}}
        assert receiver.next(id).headers["authorization"] == f"Basic {mark}"
    dropped = {"task_id": task.id, "id": "dropped"}
    get = GetTaskPushNotificationConfigRequest(**dropped)
    assert await client.get_task_push_notification_config(get) == created
    for text in (mark, mark.encode().hex()):
        assert await asyncio.to_thread(tables.holding, text) == set()

    for _ in range(2):
        delete = DeleteTaskPushNotificationConfigRequest(**dropped)
        await client.delete_task_push_notification_config(delete)

    with pytest.raises(TaskNotFoundError):
        await client.get_task_push_notification_config(get)
    listing = ListTaskPushNotificationConfigsRequest(task_id=task.id)
    (left,) = (await client.list_task_push_notification_configs(listing)).configs
    assert (left.id, left.token, left.authentication.credentials) == ("kept", "", "")
    await send(client, message("A-1", task=task.id))
    until(lambda: b"Done" in receiver.next("kept").body)
    assert receiver.requests("dropped").empty()
    events = [event["data"] for event in admin.audit({"id": task.id}, type="run:push")]
    assert [(data["action"], data.get("origin")) for data in events] == [
        *[("set", receiver.url)] * 2,
        ("deleted", None),
    ]
    assert mark not in serve.log()


def test_the_manuals_example_is_retried_under_one_id_and_a_repeat_adds_nothing(
    user, add_agent, receiver
):
    add_agent([gate := Gate(), say("Refunded")])
    example = next(
        text for text in examples("docs/reference/a2a.md", "json") if "PushNotif" in text
    )
    params = json.loads(example.replace("https://shop.example.com", receiver.url))
    receiver.answers["tasks"] = [Response(status_code=307, headers={"location": "/elsewhere"})]

    id = task_id(rpc(user, "SendMessage", **params))

    failed, again = (told(receiver, "WORKING", "tasks") for _ in range(2))
    assert task_id(rpc(user, "SendMessage", **params)) == id
    gate.open()
    done = receiver.next("tasks")
    assert json.loads(done.body)["task"]["artifacts"][0]["parts"] == [{"text": "Refunded"}]
    assert failed.headers["webhook-id"] == again.headers["webhook-id"] != done.headers["webhook-id"]
    assert done.headers["authorization"] == "Bearer s3cret"
    assert [each["id"] for each in rpc(user, LIST, taskId=id)["result"]["configs"]] == [id]
    assert receiver.requests("elsewhere").empty()


def test_a_later_state_waits_for_the_notification_under_way(user, add_agent, receiver):
    add_agent(ASK, say("Done"))
    id = task_id(start(user))
    for path in ("slow", "hook"):
        rpc(user, CREATE, taskId=id, id=path, url=f"{receiver.url}/{path}")
        told(receiver, "INPUT_REQUIRED", path)

    rpc(user, "SendMessage", message=message("A-1", task=id))

    told(receiver, "COMPLETED")
    assert receiver.requests("slow").empty()
    receiver.answers["slow"] = [Response(status_code=503)]
    receiver.released.set()
    assert b"COMPLETED" in receiver.next("slow").body


def test_a_bad_configuration_is_refused_by_name_and_starts_nothing(user, add_agent, receiver):
    add_agent()
    url = f"{receiver.url}/hook"
    with PrivateHost(url) as private:
        for cause, config in (
            ("A2A_PUSH_ALLOW", {"url": private.url}),
            ("A2A_PUSH_ALLOW", {"url": private.url.replace("http:", "https:")}),
            ("url", {"url": "hook"}),
            ("password", {"url": url.replace("//", "//me:hidden@")}),
            ("token", {"url": url, "token": "hidden\r\nX-Other: b"}),
            ("8192", {"url": url, "token": "hidden" * 2000}),
            ("credentials", {"url": url, "authentication": {"scheme": "Bearer"}}),
            ("scheme", {"url": url, "authentication": {"credentials": "hidden"}}),
            ("`id`", {"url": url, "id": "\0"}),
        ):
            error = start(user, **config)["error"]
            assert (error["code"], cause in error["message"]) == (-32602, True), error
            assert "hidden" not in str(error)
    assert user.items("/api/runs") == []


@pytest.mark.parametrize(
    ("url", "is_permitted"),
    [
        ("https://shop.example.com/tasks", True),
        ("http://shop.example.com/tasks", False),
        ("https://localhost/", False),
        ("https://[::ffff:10.0.0.1]/", False),
        ("https://tools.corp.internal/", False),
        ("http://HOOKS.corp.internal./", True),
        ("http://10.20.0.7:8080/", True),
        ("http://10.20.0.7:8081/", False),
    ],
)
def test_an_address_is_public_https_or_listed(url, is_permitted):
    rules = ReceiverRules(entries("hooks.corp.internal, 10.20.0.7:8080"))
    if is_permitted:
        rules.require_permitted(url)
    else:
        with pytest.raises(Invalid, match="public https"):
            rules.require_permitted(url)


def test_a_task_has_ten_configurations_which_only_its_owner_reaches(
    admin, user, add_agent, receiver
):
    add_agent(say("Done"))
    id, url = task_id(start(user)), f"{receiver.url}/hook"

    answers = [rpc(user, CREATE, taskId=id, id=str(n), url=url) for n in (*range(11), 3)]

    assert "10 push configurations" in answers.pop(10)["error"]["message"]
    assert all("result" in answer for answer in answers)
    page = rpc(user, LIST, taskId=id, pageSize=7)["result"]
    rest = rpc(user, LIST, taskId=id, pageToken=page["nextPageToken"])["result"]
    assert [each["id"] for each in page["configs"] + rest["configs"]] == list("0123456789")
    assert not rest.get("nextPageToken")
    for caller, code in ((admin.user("stranger"), -32001), (admin, -32004)):
        for method, params in (
            (CREATE, {"id": "3", "url": url}),
            (LIST, {}),
            ("GetTaskPushNotificationConfig", {"id": "3"}),
            ("DeleteTaskPushNotificationConfig", {"id": "3"}),
        ):
            assert rpc(caller, method, taskId=id, **params)["error"]["code"] == code
    assert len({told(receiver, "COMPLETED").headers["webhook-id"] for _ in range(10)}) == 10


@pytest.mark.parametrize("path", ["/api/users/requester/content", "/api/users/requester", None])
def test_a_configuration_goes_with_its_task_or_its_account(
    admin, user, add_agent, receiver, tables, path
):
    add_agent(ASK, say("Done"), retention=None if path else {"mode": "none", "graceSeconds": 0.01})
    id = task_id(start(user, f"{receiver.url}/hook"))
    stored = "select id from push_configs where run_id = $1"
    assert tables.rows(stored, id) == [(id,)]

    rpc(user, "SendMessage", message=message("A-1", task=id))
    if path:
        admin.delete(path)

    until(lambda: not tables.rows(stored, id))


def test_a_notification_outlives_the_worker_that_was_sending_it(tmp_path, agents, receiver):
    with Deployment(tmp_path) as deployment:
        settings = {"ORCHESTRATOR_A2A_PUSH_ALLOW": "127.0.0.1"}
        admin = deployment.operator(deployment.start("api", **settings))
        worker = deployment.start("worker", **settings)
        admin.post("/api/agents", {"name": "agent", "agUiUrl": agents.add(say("Done")).url})
        rpc(admin, CREATE, taskId=task_id(start(admin)), url=f"{receiver.url}/slow")
        cut_off = told(receiver, "COMPLETED", "slow")

        worker.kill()
        receiver.released.set()
        worker.start()

        again = told(receiver, "COMPLETED", "slow")
        assert again.headers["webhook-id"] == cut_off.headers["webhook-id"]
