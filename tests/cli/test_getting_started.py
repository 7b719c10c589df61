"""The tutorial, and the guides to the ways in that no other test follows."""

import json
import runpy
import shlex
import subprocess
import sys

import pytest

from agentic_sdk.cli.ports import ReservedPort
from tests.support.a2a_agents import RemoteAgent, echo
from tests.support.model_server import calls
from tests.support.paths import ROOT
from tests.support.processes import environment
from tests.support.serving import serve_in_thread
from tests.support.walkthrough import follow, require_shell_programs, without_ids_and_times
from tests.test_docs import examples

TUTORIAL = "docs/tutorial/first-governed-call.md"
CONNECTING = "docs/how-to/connect-an-agent.md"
MANIFEST = "docs/how-to/agent-in-yaml.md"
QUICKSTART = ROOT / "examples" / "quickstart"
OWN_URL = "http://127.0.0.1:8000"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def shop():
    port = ReservedPort()
    source = examples(TUTORIAL, "python")[0].replace("8000", str(port.number))
    with subprocess.Popen([sys.executable, "-c", source], stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"The shop is open.\n"
        yield f"http://127.0.0.1:{port.number}"
        process.terminate()


@pytest.fixture
def stand_ins():
    server = runpy.run_path(str(QUICKSTART / "stand_ins.py"))["server"]
    with serve_in_thread(server.streamable_http_app()) as url:
        yield url


def run_and_approve(shell, command):
    with shell.start(*shlex.split(command)[1:]) as screen:
        screen.until(r"Approve\?.*\] ")
        screen.type("y")
        return screen.ends()


def test_the_tutorial_prints_what_it_shows(admin, shop, tmp_path):
    tenant = admin.get("/api/me")["tenantId"]

    follow(
        TUTORIAL, "## 3.", admin, tmp_path, {OWN_URL: shop, "tenant default": f"tenant {tenant}"}
    )


def test_the_tutorials_function_says_why_a_key_is_refused(admin):
    (function,) = [block for block in examples(TUTORIAL, "sh") if block.startswith("refund()")]
    script = function.replace("http://127.0.0.1:4000", admin.url) + "KEY=wrong refund A-17 2500"
    require_shell_programs()

    printed = subprocess.check_output(["bash", "-c", script], env=environment(no_proxy="127.0.0.1"))

    assert "key" in json.loads(printed)["detail"]


def test_a_script_asks_and_reports_with_curl(admin, tmp_path):
    follow("docs/how-to/plain-http.md", "## ", admin, tmp_path, {})

    assert [event["data"]["status"] for event in admin.audit(type="tool:result")] == ["succeeded"]


def test_an_ag_ui_agent_reaches_an_approved_call(shell, stand_ins, tmp_path, capsys):
    configuration = examples(CONNECTING, "yaml")[0]
    assert configuration == (QUICKSTART / "orchestrator.yaml").read_text()
    (tmp_path / "orchestrator.yaml").write_text(configuration.replace(OWN_URL, stand_ins))
    apply, start = examples(CONNECTING, "sh")[0].splitlines()

    assert "4 created." in shell.paste(apply)
    printed = run_and_approve(shell, start)

    assert without_ids_and_times(printed) == without_ids_and_times(examples(CONNECTING, "text")[0])
    assert capsys.readouterr().out == "save_note ran with 'Buy milk'\n"


def test_an_a2a_agent_needs_only_its_address(admin, shell, tmp_path, request):
    remote = RemoteAgent(echo).start()
    request.addfinalizer(remote.stop)
    configuration = examples(CONNECTING, "yaml")[1].replace("http://127.0.0.1:9000", remote.url)
    (tmp_path / "orchestrator.yaml").write_text(configuration)

    shell("apply", "orchestrator.yaml")

    assert admin.run("Hello", agent="researcher")["output"] == "Hello"


def test_a_manifest_asks_before_its_write(shell, stand_ins, models, tmp_path, capsys):
    model = models.add(calls("save_note", {"text": "Buy milk"}), "I noted that.")
    manifest = examples(MANIFEST, "yaml")[0].replace(OWN_URL, stand_ins)
    manifest = manifest.replace("{provider: openai, name: gpt-4.1-mini}", json.dumps(model.spec))
    (tmp_path / "notes.yaml").write_text(manifest)

    assert "I noted that." in run_and_approve(shell, examples(MANIFEST, "sh")[0])
    assert capsys.readouterr().out == "save_note ran with 'Buy milk'\n"
