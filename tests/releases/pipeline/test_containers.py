"""The lifecycle API, against a stand-in for the Docker engine."""

import base64
import json
from uuid import uuid4

import pytest

from agentic_sdk import AgenticAgent, create_server, done, request_tools, tool_call
from tests.operations.retention.conftest import until
from tests.releases.pipeline.test_releases import reached
from tests.support.docker_engine import docker_engine
from tests.support.processes import Program

SIGN_IN = base64.b64encode(b"robot:the:password").decode()


@pytest.fixture(scope="module")
def engine():
    with docker_engine() as engine:
        yield engine


@pytest.fixture(scope="module")
def serve(tmp_path_factory, engine):
    folder = tmp_path_factory.mktemp("containers")
    (folder / "config.json").write_text(json.dumps({"auths": {"registry.test": {"auth": SIGN_IN}}}))
    settings = engine.settings | {
        "ORCHESTRATOR_DOCKER_CONFIG": folder / "config.json",
        "ORCHESTRATOR_DOCKER_KEEP_SECONDS": 3,
    }
    with Program("serve", "--data-dir", folder / "data", **settings) as program:
        yield program


@pytest.fixture
def push(engine):
    def image(answer):
        class Agent(AgenticAgent):
            name = "agent"

            async def on_turn(self, request):
                if request.messages[-1].content == "pay":
                    return request_tools(tool_calls=[tool_call("pay", {"amount": 1})])
                return done(answer)

        name = f"registry.test/us/agent:{uuid4().hex}"
        engine.registry[name] = answer and create_server(Agent())
        return name

    return image


def deploy(caller, image, expect=None, **container):
    if not caller.items("/api/agents"):
        caller.post("/api/agents", {"name": "agent"})
    body = {"agent": {"container": {"image": image, **container}}}
    return caller.post("/api/agents/agent/releases", body, wait=60, expect=expect)


def test_a_release_starts_a_confined_container(admin, user, engine, push):
    admin.post("/api/credentials", {"key": "KEY", "value": "the-models-key"})
    image = push("Hi")

    released = deploy(admin, image, memoryMb=128, cpus=0.5, env={"API_KEY": "{{secrets.KEY}}"})

    assert (released["status"], user.run()["output"]) == ("promoted", "Hi")
    (container,) = engine.of(image)
    host = container.configuration["HostConfig"]
    assert container.configuration["User"] == "10001:10001"
    assert (host["CapDrop"], host["ReadonlyRootfs"]) == (["ALL"], True)
    assert (host["Memory"], host["NanoCpus"]) == (128 * 2**20, 500_000_000)
    assert host["PortBindings"]["8000/tcp"][0]["HostIp"] == "127.0.0.1"
    assert "API_KEY=the-models-key" in container.configuration["Env"]
    signed_in = {"username": "robot", "password": "the:password", "serveraddress": "registry.test"}
    assert engine.sign_ins[-1] == signed_in

    path = "/api/agents/agent/containers/2/logs"
    (first,) = admin.items(path)
    container.print("Using the-models-key", stream=2)
    (second,) = admin.items(path, since=first["at"])
    assert (first["text"], second["stream"]) == ("Listening", "stderr")
    assert second["text"].startswith("Using ")
    assert "the-models-key" not in second["text"]


def test_a_container_is_stopped_started_and_replaced_if_lost(admin, user, engine, push):
    deploy(admin, image := push("Hi"))
    path = "/api/agents/agent/containers/2"

    assert admin.post(f"{path}/stop")["state"] == admin.get(path)["state"] == "exited"
    run = user.run(wait=0)
    assert admin.post(f"{path}/start")["state"] == "running"
    assert user.ended(run)["output"] == "Hi"

    (name,) = [name for name, each in engine.containers.items() if each in engine.of(image)]
    engine.containers.pop(name).serving.close()
    assert user.run()["output"] == "Hi"


def test_a_replaced_container_stays_for_its_waiting_run_and_returns_on_rollback(
    admin, user, engine, push
):
    unused, old, new = push("Unused"), push("Old"), push("New")
    for image in (unused, old):
        deploy(admin, image)
    admin.tool("pay")
    admin.grant("pay", requireApproval=True)
    waiting = user.run("pay")
    deploy(admin, new)

    until(lambda: not engine.of(unused))
    user.approve(*user.pending(waiting))
    assert user.ended(waiting)["output"] == "Old"
    until(lambda: [each["image"] for each in admin.items("/api/agents/agent/containers")] == [new])

    admin.post("/api/agents/agent/rollback")
    assert engine.of(old)
    assert user.run()["output"] == "Old"


@pytest.mark.parametrize(("exists", "named"), [(True, "ended with 1"), (False, "manifest unknown")])
def test_a_container_that_does_not_start_fails_its_release(admin, push, exists, named):
    released = deploy(admin, push(None) if exists else "registry.test/us/none:1")

    start = released["stages"][0]
    assert (released["status"], start["name"]) == ("failed", "start")
    assert named in start["detail"]


@pytest.mark.parametrize(
    ("image", "env", "status"),
    [
        ("registry.test/users/agent:1", {}, 422),
        ("registry.test/us/../them/agent:1", {}, 422),
        ("registry.test/us/agent", {}, 422),
        ("registry.test/us/agent:1", {"API_KEY": "in the clear"}, 422),
        ("registry.test/us/agent:1", {"API_KEY": "{{secrets.KEY}}"}, 403),
    ],
)
def test_what_a_developer_may_not_run_is_refused(admin, engine, image, env, status):
    deploy(admin.user("developer", "developer"), image, expect=status, env=env)

    assert (admin.items("/api/releases"), engine.of(image)) == ([], [])


def test_a_developer_starts_no_container_with_a_withdrawn_credential(admin, push):
    developer, image = admin.user("developer", "developer"), push("Hi")
    admin.post("/api/credentials", {"key": "KEY", "value": "the-models-key"})
    developer.post("/api/agents", {"name": "agent"})
    for env in ({"API_KEY": "{{secrets.KEY}}"}, {}):
        admin.patch("/api/agents/agent", {"container": {"image": image, "env": env}})

    developer.post("/api/agents/agent/containers/2/start", expect=403)
    developer.post("/api/agents/agent/containers/3/start")


def test_a_container_with_other_settings_counts_as_another_address(admin, push):
    developer, image = admin.user("developer", "developer"), push("Hi")
    deploy(developer, image, env={"UPSTREAM": "unseen"})
    deploy(developer, image)
    developer.post("/api/datasets", {"name": "suite", "cases": [{"input": "x", "expected": "Hi"}]})
    container = {"image": image, "env": {"UPSTREAM": "unseen"}}
    body = {"agent": {"container": container}, "pipelineConfig": {"canaryPercent": 50}}
    begun = reached(developer, developer.post("/api/agents/agent/releases", body), "canary")

    admin.tool("pay")
    admin.grant("pay")

    assert admin.get(f"/api/releases/{begun['id']}")["status"] == "rolled_back"
    body = {"agentId": "agent", "datasetId": "suite", "version": 4}
    assert not developer.post("/api/evaluations", body, wait=60)["liveReads"]


def test_a_new_image_does_not_inherit_secret_headers(admin, push):
    developer = admin.user("developer", "developer")
    deploy(developer, push("Hi"))
    admin.patch("/api/agents/agent", {"headers": {"X-Key": "the-administrators"}})

    assert "does not inherit" in deploy(developer, push("Ho"), expect=422)["detail"]


def test_a_log_hides_the_credential_that_its_container_was_given(admin, engine, push):
    given = admin.post("/api/credentials", {"key": "KEY", "value": "first-line\nsecond-line"})
    deploy(admin, image := push("Hi"), env={"API_KEY": "key={{secrets.KEY}}", "MODE": "careful"})
    (container,) = engine.of(image)
    for text in ("first-line", "second-line", "careful"):
        container.print(text)

    def log():
        return [line["text"] for line in admin.items("/api/agents/agent/containers/2/logs")][1:]

    hidden = ["[redacted]", "[redacted]", "careful"]
    assert log() == hidden
    admin.patch(f"/api/credentials/{given['id']}", {"value": "its-successor"})
    assert log() == hidden
    admin.delete(f"/api/credentials/{given['id']}")
    assert log() == hidden
