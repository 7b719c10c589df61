"""The TypeScript SDK on the real orchestrator. Its agents are in sdk/typescript/test/agents.ts."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import httpx
import pytest

from tests.sdk.served import own_run
from tests.support.agents import call, echo_results
from tests.support.node import node
from tests.support.paths import ROOT
from tests.support.processes import environment
from tests.support.stack import WAIT

SDK = ROOT / "sdk" / "typescript"
TAP = "--test-reporter=tap"


def tsx(*arguments):
    return [node(), "--import", "tsx", *arguments]


def run_script(*arguments, **settings):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    ended = subprocess.run(
        tsx(*arguments),
        cwd=SDK,
        env=environment(PATH=path, **settings),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=180,
    )
    assert ended.returncode == 0, ended.stdout + ended.stderr
    return ended.stdout


class NodeAgents:
    def __init__(self, platform_url):
        self._platform_url, self._port = platform_url, "0"

    def start(self):
        command = tsx("test/agents.ts", self._port, self._platform_url)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._process = subprocess.Popen(command, cwd=SDK, text=True, **pipes)
        self._port = str(int(self._process.stdout.readline()))
        self.url = f"http://127.0.0.1:{self._port}"

    def kill(self):
        with self._process:
            self._process.kill()


@pytest.fixture(scope="module")
def host(serve):
    agents = NodeAgents(serve.url)
    agents.start()
    yield agents
    agents.kill()


@pytest.fixture(params=["called", "delegated"])
def name(request):
    return "agent" if request.param == "called" else "worker"


@pytest.fixture
def install(admin, add_agent, host, name, mark):
    """A run of `agent` reaches it: at once over AG-UI, or by delegation over A2A."""

    def set_up(path, **tools):
        url = f"{host.url}/{path}"
        if name == "agent":
            admin.post("/api/agents", {"name": name, "agUiUrl": f"{url}/ag-ui"})
        else:
            admin.post("/api/agents", {"name": name, "a2aUrl": url})
            add_agent(call("invoke_agent", {"agentId": name, "message": mark}), echo_results)
            admin.post("/api/agents/agent/delegates", {"agentId": name})
        for tool, conditions in tools.items():
            admin.tool(tool)
            for holder in {"agent", name}:
                admin.grant(tool, holder, **conditions)
        return url

    return set_up


def until_paused(user, run, tokens):
    """Over A2A an approval opens while the task still works. Its pause reports the turn's usage."""
    deadline = time.monotonic() + WAIT
    while own_run(user, run)["usage"]["totalTokens"] != tokens:
        assert time.monotonic() < deadline, "The task did not pause"
        time.sleep(0.02)


@pytest.mark.parametrize("confirmed", [True, False], ids=["approved and killed", "rejected"])
def test_it_asks_a_question_and_waits_for_approval(user, install, host, tools, mark, confirmed):
    install("Refunds", pay={"requireApproval": True}, lookup={})

    run = user.run(mark)
    for kind, context in [("agent", {"value": "12"}), ("tool_approval", {"confirmed": confirmed})]:
        assert user.wait(run)["status"] == "awaiting_input"
        (surface,) = user.pending(run)
        assert surface["kind"] == kind
        if confirmed:
            until_paused(user, run, tokens=10 if kind == "tool_approval" else 0)
            host.kill()
            host.start()
        assert tools.calls("pay", to=mark) == []
        user.answer(surface, **context)

    assert json.loads(user.ended(run)["output"]) == {
        "paid": "paid 12" if confirmed else "rejected",
        "order": {"id": mark, "status": "shipped"},
        "context": ["asked", "to"],
        "asked": "requester",
        "roles": ["user", "assistant", "user", "assistant", "tool", "tool"],
        "tools": ["lookup", "pay"],
    }
    assert own_run(user, run)["usage"]["totalTokens"] == 20
    assert len(tools.calls("pay", to=mark)) == confirmed
    (lookup,) = tools.calls("lookup", id=mark)
    assert run["traceId"] in lookup["meta"]["traceparent"]


def test_a_two_phase_agent_answers_a_second_question(admin, user, host):
    admin.post("/api/agents", {"name": "agent", "agUiUrl": f"{host.url}/Phased/ag-ui"})
    admin.tool("echo")
    admin.grant("echo")

    first = user.run("one")
    second = user.run("two", sessionId=first["sessionId"])

    assert [first["output"], second["output"]] == ["Found one in 3", "Found two in 7"]


def test_a_streamed_reply_is_the_output_once(user, install, mark):
    install("Phased", echo={})

    assert user.ended(user.run(mark))["output"] == f"Found {mark} in 3"


def test_the_platform_shows_each_built_surface(user, install):
    install("Builders")

    run = user.run()
    for component in ("Button", "ChoicePicker", "TextField", "TextField"):
        user.wait(run)
        (surface,) = user.pending(run)
        parts = surface["envelopes"][1]["updateComponents"]["components"]
        assert component in [part["component"] for part in parts]
        assert surface["envelopes"][0]["createSurface"]["surfaceId"].startswith("hitl-")
        offered = [option["value"] for part in parts for option in part.get("options", ())]
        user.answer(surface, **({"selected": offered[:1]} if offered else {}))

    assert user.ended(run)["output"] == "Thanks."


def test_an_exception_fails_the_run_and_keeps_its_text_at_home(user, install):
    install("Broken")

    error = own_run(user, user.ended(user.run()))["error"]

    assert error["code"] == "agent_error"
    assert "RangeError" in error["message"]
    assert "sk-secret" not in error["message"]


def test_two_delegations_at_once_keep_their_own_rights(admin, user, add_agent, host, mark):
    admin.post("/api/agents", {"name": "worker", "a2aUrl": f"{host.url}/Paired"})
    for boss in ("granted", "ungranted"):
        invocation = call("invoke_agent", {"agentId": "worker", "message": mark})
        add_agent(invocation, echo_results, name=boss)
        admin.post(f"/api/agents/{boss}/delegates", {"agentId": "worker"})
    admin.tool("echo")
    admin.grant("echo", "worker")
    admin.grant("echo", "granted")

    runs = [user.run(agent=boss, wait=0) for boss in ("granted", "ungranted")]

    assert [user.ended(run)["output"] for run in runs] == [mark, "denied"]


def test_it_can_answer_only_its_platform(admin, user, install, host, name):
    url = install(f"Guarded/{admin.get('/api/me')['tenantId']}/{name}")
    other = f"{host.url}/Guarded/another-tenant/other/ag-ui"
    admin.post("/api/agents", {"name": "other", "agUiUrl": other})

    assert user.ended(user.run())["output"] == "Hello, requester."
    assert "401" in user.run(agent="other")["error"]["message"]
    assert [httpx.post(url + path, json={}).status_code for path in ("/ag-ui", "/")] == [401, 401]


def test_the_example_files_a_ticket(admin):
    said = run_script(
        "../../examples/agent-examples/demo.ts",
        AGENTIC_PLATFORM_URL=admin.url,
        AGENTIC_TOKEN=admin.token,
    )

    assert "- Checkout timeouts: They began" in said
    assert said.count("[y/N]") == 2
    assert said.endswith("Filed TICKET-1.\n")


def test_the_client(admin, host):
    settings = {"AGENTIC_PLATFORM_URL": admin.url, "AGENTIC_TOKEN": admin.token}

    assert "# fail 0" in run_script(TAP, "test/client.ts", AGENTS_URL=host.url, **settings)


def test_what_needs_no_platform():
    assert "# fail 0" in run_script(TAP, "test/all.ts")
