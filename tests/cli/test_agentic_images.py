"""`agentic deploy --registry`, with stand-ins for the `docker` program and the engine."""

import json
import re
import secrets
import signal
import socket
import sys
from pathlib import Path

import pytest

from agentic_sdk import AgenticAgent, create_server, done
from tests.cli.shell import Agentic
from tests.support.docker_engine import docker_engine
from tests.support.processes import Program
from tests.support.serving import serve_in_thread
from tests.test_docs import examples

REGISTRY = "registry.example.com/team"
ENTRY = """
from agentic_sdk import AgenticAgent, run

class Helper(AgenticAgent):
    name, description = "helper", "From the entry"

    async def on_turn(self, request): ...

run(Helper())
"""


class Helper(AgenticAgent):
    name = "helper"
    description = "From dev"

    async def on_turn(self, request):
        return done("Contained")


@pytest.fixture(scope="module")
def engine():
    with docker_engine() as engine:
        yield engine


@pytest.fixture(scope="module")
def serve(tmp_path_factory, engine):
    settings = engine.settings | {"ORCHESTRATOR_DOCKER_REGISTRIES": REGISTRY}
    with Program("serve", "--data-dir", tmp_path_factory.mktemp("images"), **settings) as program:
        yield program


@pytest.fixture
def agentic(admin, tmp_path, monkeypatch):
    """In a new project, whose `dev` is running."""
    docker = tmp_path / "docker"
    docker.write_text(
        f"#!{sys.executable}\n{Path(__file__).with_name('docker_program.py').read_text()}"
    )
    docker.chmod(0o755)
    shell = Agentic.of(admin, PATH=tmp_path, PUSHED_DIGEST=f"sha256:{secrets.token_hex(32)}")
    shell("init", tmp_path / "helper")
    monkeypatch.chdir(tmp_path / "helper")
    with serve_in_thread(create_server(Helper())) as shell.dev:
        settle(port=int(shell.dev.rpartition(":")[2]), registry=REGISTRY)
        yield shell


@pytest.fixture
def image(agentic, engine):
    name = f"{REGISTRY}/helper@{agentic.variables['PUSHED_DIGEST']}"
    engine.registry[name] = create_server(Helper())
    return name


def settle(**settings):
    Path("agentic.yaml").write_text(json.dumps({"name": "helper", **settings}))


def docker_calls():
    return [json.loads(line) for line in Path("docker-calls.jsonl").read_text().splitlines()]


def test_a_project_is_built_pushed_started_and_tailed(agentic, admin, engine, image):
    Path("agent.py").write_text(ENTRY)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        settle(port=unused.getsockname()[1], container={"memoryMb": 128, "env": {"TONE": "dry"}})
        shown = agentic.paste(examples("docs/how-to/releases.md", "sh")[0].splitlines()[0])

    assert shown == "Promoted version 2 of helper.\n"
    build, (push, tag) = docker_calls()
    assert (build, push) == (["build", "--file=Dockerfile", f"--tag={tag}", "."], "push")
    assert admin.get("/api/agents/helper")["description"] == "From the entry"
    assert admin.run(agent="helper")["output"] == "Contained"
    (container,) = engine.of(image)
    assert "TONE=dry" in container.configuration["Env"]
    assert container.configuration["HostConfig"]["Memory"] == 128 * 2**20
    assert re.search("Container +version 2, running", agentic("status"))
    with agentic.start("logs", "--follow", terminal=False) as logs:
        logs.until("container 2  Listening")
        container.print("\x1b[2JLater")
        logs.until(r"container 2  ⟨U\+001B⟩\[2JLater")
        assert logs.text.count("Listening") == 1

    agentic("deploy", "--url", agentic.dev)
    assert "container" not in admin.get("/api/agents/helper")
    assert f"Version 2 of helper is live: {image}" in agentic("rollback")


def test_a_container_that_crashes_leads_to_its_output(agentic, admin, engine, image):
    engine.registry[image] = None

    shown = agentic("deploy", expect=1)

    assert "It crashed" in agentic.paste(re.search("`(agentic logs .*)`", shown)[1])
    assert "no version is live" in agentic("status")
    assert admin.get("/api/agents/helper")["description"] == "From dev"


def test_an_image_without_a_digest_is_named_by_its_tag(agentic):
    agentic.variables["PUSHED_DIGEST"] = ""

    agentic("deploy", "--detach")

    assert agentic.json("versions")[0]["agent"]["container"]["image"] == docker_calls()[1][1]


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"DOCKER_FAILS_AT": "build"}, "`docker build` failed"),
        ({"DOCKER_FAILS_AT": "push"}, "access is refused"),
        ({"PATH": "none"}, "`docker` is not here"),
    ],
)
def test_without_an_image_nothing_is_released(agentic, admin, variables, cause):
    agentic.variables |= variables

    shown = agentic("deploy", expect=1)

    assert cause in shown
    assert "\x1b" not in shown
    assert admin.items("/api/agents") == []


def test_an_entry_that_fails_shows_why(agentic):
    settle(name=None, registry=REGISTRY)
    Path("agent.py").write_text("raise SystemExit('No key is set')")

    assert "No key is set" in agentic("deploy", expect=1)


def test_ctrl_c_ends_a_build(agentic, admin):
    agentic.variables["DOCKER_HANGS_AT"] = "build"

    with agentic.start("deploy") as screen:
        screen.until("begins")
        screen.process.send_signal(signal.SIGINT)
        screen.ends(130)

    assert (len(docker_calls()), admin.items("/api/agents")) == (1, [])


def test_following_goes_on_after_the_server_is_killed(agentic, admin, serve, image):
    settle(**json.loads(Path("agentic.yaml").read_text()), pipelineConfig={"signOff": True})

    with agentic.start("deploy") as screen:
        link = screen.until(r"/surfaces/\S+\s").strip()
        serve.kill()
        screen.until("Waiting for it")
        serve.start()
        admin.approve({"id": link.rpartition("/")[2]})
        assert "Promoted" in screen.ends(0)
