"""A server that a program starts for itself."""

import re
import shutil
import subprocess
import sys
import sysconfig
import venv

import psutil
import pytest

from agentic_sdk import PlatformError, embedded
from tests.support import template_cluster
from tests.support.conversations import last_words, llm
from tests.support.model_server import calls
from tests.support.processes import environment, family_of
from tests.test_docs import ROOT, examples

EXAMPLE = ROOT / "examples/declarative"
HOLDS_A_SERVER = """
import asyncio, os, sys
from agentic_sdk import embedded

async def main():
    async with embedded() as client:
        print((await client.me())["id"], flush=True)
        if fork := os.fork():
            print(fork, flush=True)
        sys.stdin.read()
        os._exit(0)

asyncio.run(main())
"""


def test_the_example_is_the_manuals_and_leaves_nothing_behind(model, tmp_path):
    copy = shutil.copytree(EXAMPLE, tmp_path / "example")
    manifest, program = copy / "agents/calculator.yaml", copy / "main.py"
    assert manifest.read_text() in examples("docs/how-to/embedded.md", "yaml")
    assert program.read_text() in examples("docs/how-to/embedded.md", "python")
    manifest.write_text(re.sub("model: .*", f"model: {model.spec}", manifest.read_text()))
    model.turns = [calls("add", {"a": 19, "b": 23}), last_words]
    (scratch := tmp_path / "scratch").mkdir()
    variables = environment(TMPDIR=scratch, OPENAI_API_KEY="key-of-the-program")

    ended = subprocess.run([sys.executable, program], env=variables, capture_output=True, text=True)

    assert (ended.stdout, ended.stderr) == ("42.0\n", "")
    assert model.headers[0]["authorization"] == "Bearer key-of-the-program"
    assert list(scratch.iterdir()) == []


async def test_a_data_directory_keeps_sessions_runs_and_traces(model, tmp_path, monkeypatch):
    monkeypatch.setenv("ORCHESTRATOR_DATABASE_URL", "not even an address")
    monkeypatch.setenv("orchestrator_temporal_tls", "neither yes nor no")
    monkeypatch.setenv("NOTES_TOKEN", "token-of-the-program")
    monkeypatch.delenv("ORCHESTRATOR_CREDENTIAL_ENV", raising=False)
    headers = {"Authorization": "Bearer {{env.NOTES_TOKEN}}"}
    notes = {"kind": "http", "name": "notes", "url": model.spec["baseUrl"], "headers": headers}
    (file := tmp_path / "chat.yaml").write_text(llm("chat", model, tools=[notes]))
    template_cluster.seed(tmp_path / "data")

    async with embedded(file, data_dir=tmp_path / "data") as client:
        first = await client.run("chat", "I am Ada", session_id="talk")
        await client.aclose()

    async with embedded(file, data_dir=tmp_path / "data") as client:
        assert [m["content"] for m in await client.list_messages("talk")] == ["I am Ada", "Hello"]
        assert await client.get_run(first["id"]) == first
        assert (await client.get_trace(first["id"]))["spans"][0]["runId"] == first["id"]
        with pytest.raises(PlatformError, match=r"did not start\. Another orchestrator is using"):
            async with embedded(data_dir=tmp_path / "data"):
                pass
    assert not (tmp_path / "data/serve.json").exists()


def test_it_goes_with_a_parent_that_is_killed_though_a_fork_lives_on(tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    command, variables = [sys.executable, "-c", HOLDS_A_SERVER], environment(TMPDIR=tmp_path)
    with subprocess.Popen(command, env=variables, **pipes) as parent:
        assert parent.stdout.readline() == "admin\n"
        fork = int(parent.stdout.readline())
        servers = [each for each in family_of(parent.pid)[1:] if each.pid != fork]
        assert {"postgres", "temporal"} <= {each.name() for each in servers}

        parent.kill()

        while alive := [each for each in servers if is_alive(each)]:
            psutil.wait_procs(alive, timeout=0.2)
    assert list(tmp_path.iterdir()) == []


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_the_light_sdk_alone_says_what_to_install(tmp_path):
    venv.create(tmp_path, symlinks=True)
    libraries = f"{ROOT / 'sdk/python'}:{sysconfig.get_path('purelib')}"
    command = [tmp_path / "bin/python", "-c", HOLDS_A_SERVER]

    ended = subprocess.run(
        command,
        env={"PATH": str(tmp_path), "PYTHONPATH": libraries},
        capture_output=True,
        text=True,
    )

    assert "only the SDK is installed. Install agentic-orchestrator" in ended.stderr


async def test_a_folder_without_manifests_is_named(tmp_path):
    for path, complaint in ((tmp_path, r"holds no \*.yaml"), (tmp_path / "typo", "No such file")):
        with pytest.raises(PlatformError, match=f"{path}: .*{complaint}"):
            async with embedded(path):
                pass
