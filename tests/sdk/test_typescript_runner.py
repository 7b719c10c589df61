"""The TypeScript SDK's runner: on a deployment, and on a server that it starts itself."""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.sdk.embedding.test_embedded import is_alive
from tests.sdk.test_typescript import SDK, TAP, run_script
from tests.support import template_cluster
from tests.support.conversations import heard, last_words, llm
from tests.support.model_server import calls
from tests.support.node import node
from tests.support.processes import environment, family_of
from tests.test_docs import examples

PAGE = "docs/how-to/embedded-typescript.md"
PATH = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
HOLDS_A_RUN = """
import { agntz, tool, z } from '@agentic-platform/sdk';

const execute = () => new Promise(() => console.log('called'));
const add = tool({ name: 'add', description: '', input: z.object({}), execute });
const client = await agntz({ agents: './agents', tools: [add], dataDir: process.argv[2] });
await client.agents.run({ agentId: 'calculator', input: 'Go', sessionId: 'ada' });
"""


@pytest.fixture
def start(tmp_path, model):
    """Starts a program in a project that has the manual's manifests."""
    for folder in ("agents", "scratch"):
        (tmp_path / folder).mkdir()
    for name, text in zip(("calculator", "support"), examples(PAGE, "yaml"), strict=True):
        scripted = re.sub("model: .*", f"model: {model.spec}", text)
        (tmp_path / f"agents/{name}.yaml").write_text(scripted)

    def popen(code, *arguments, path=PATH):
        program = tmp_path / "main.mts"
        program.write_text(code.replace("@agentic-platform/sdk", str(SDK / "src/index.ts")))
        variables = environment(
            PATH=path, TMPDIR=tmp_path / "scratch", OPENAI_API_KEY="key-of-the-program"
        )
        return subprocess.Popen(
            [node(), "--import", SDK / "node_modules/tsx/dist/loader.mjs", program, *arguments],
            cwd=tmp_path,
            env=variables | {"TSX_DISABLE_CACHE": "1"},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    return popen


def left_behind(tmp_path):
    return list(tmp_path.glob("scratch/orchestrator*"))


def test_the_runner_on_a_deployment(admin, model):
    def answer(body):
        last, tools = body["messages"][-1], model.offered()
        if "selection" in tools and last["role"] == "user":
            return calls("reply", {"text": "One moment."})
        if last["content"] == "Sent.":
            return calls("selection", id="call_2")
        if last["role"] == "user":
            return calls("pay", {"amount": int(last["content"])})
        return last["content"]

    model.turns = [answer]
    step = {"kind": "local", "name": "pay", "params": {"amount": "{{amount}}"}}
    fields = {"inputSchema": {"amount": "number"}}
    steps = [{"agent": {"id": "step", "kind": "tool", "tool": step, **fields}}]
    manifests = [
        llm("payer", model, tools=[{"kind": "local", "tools": ["pay"]}]),
        llm("editor", model, reply=True, tools=[{"kind": "client", "name": "selection"}]),
        json.dumps({"id": "pipeline", "kind": "sequential", "steps": steps, **fields}),
    ]
    admin.post("/api/agents/import", {"agents": [{"manifest": m} for m in manifests]})
    approvers = {"approvers": {"users": [admin.get("/api/me")["id"]]}, "excludeRequester": False}
    admin.post("/api/approval-policies", {"name": "own", **approvers})
    over = (
        'forbid (principal, action, resource == Tool::"client:pay") '
        'when {{ context.args.amount.greaterThan(decimal("{}.0")) }};'
    )
    cedar = f'@approval("own") {over.format(100)}\n{over.format(1000)}'
    admin.policy(cedar)

    assert "# pass 9\n" in run_script(TAP, "test/runner.ts", admin.url, admin.token)


def test_the_manuals_first_example_runs_and_leaves_nothing_behind(start, model, tmp_path):
    model.turns = [calls("add", {"a": 19, "b": 23}), last_words]

    assert start(examples(PAGE, "ts")[0]).communicate() == ("42\n", "")

    assert model.headers[0]["authorization"] == "Bearer key-of-the-program"
    offered = model.offered()["add"]
    assert offered["description"] == "Add two numbers."
    assert offered["parameters"]["required"] == ["a", "b"]
    assert left_behind(tmp_path) == []


def test_a_session_goes_on_after_ctrl_c_and_a_program_need_not_close(start, model, tmp_path):
    template_cluster.seed(tmp_path / "data")
    model.turns = [calls("add"), "Hello, Ada.", "You are Ada."]
    manuals = (manifest := tmp_path / "agents/support.yaml").read_text()
    manifest.write_text(manuals + "tools: [{kind: local, tools: [add]}]")
    with start(HOLDS_A_RUN.replace("calculator", "support"), "./data") as program:
        assert program.stdout.readline() == "called\n"
        program.send_signal(signal.SIGINT)
        assert (program.communicate(), program.returncode) == (("", ""), -signal.SIGINT)

    manifest.write_text(manuals)
    output = start(examples(PAGE, "ts")[1].replace("await client.close();", "")).communicate()

    assert output == (examples(PAGE, "text")[0], "")
    assert (heard(model)[0], *heard(model)[-3:]) == ("Go", "I am Ada.", "Hello, Ada.", "Who am I?")
    assert not (tmp_path / "data/serve.json").exists()


def test_the_server_goes_with_a_program_that_is_killed(start, model, tmp_path):
    model.turns = [calls("add")]
    with start(HOLDS_A_RUN) as program:
        assert program.stdout.readline() == "called\n"
        servers = family_of(program.pid)[1:]
        assert {"postgres", "temporal"} <= {each.name() for each in servers}

        program.kill()

        while alive := [each for each in servers if is_alive(each)]:
            psutil.wait_procs(alive, timeout=0.2)
    assert left_behind(tmp_path) == []


@pytest.mark.parametrize(
    ("agents", "path", "told"),
    [
        ("agents", "/nowhere", "not_installed Embedding needs the `orchestrator` program"),
        ("typo", PATH, "invalid_file typo: No such file"),
        ("agents", PATH, "missing_handler agents/calculator.yaml:6"),
    ],
    ids=["no program", "no folder", "no tool"],
)
def test_a_start_that_fails_says_why(start, tmp_path, agents, path, told):
    code = """
        import { agntz } from '@agentic-platform/sdk';
        await agntz({ agents: process.argv[2] }).catch((e) => console.log(e.code, e.message));
    """

    output, errors = start(code, agents, path=path).communicate()

    assert (output[: len(told)], errors) == (told, "")
    assert left_behind(tmp_path) == []
