"""The tests' side of scenarios.py: an agent in the frameworks' environment, and its tenant."""

import json
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

from tests.sdk.apart.harness import PYTHON
from tests.support.paths import ROOT
from tests.support.stack import Caller
from tests.support.tool_server import _wait_until
from tests.test_docs import examples

CARD = "4111 1111 1111 1111"
PAGE = "docs/how-to/govern-adk-and-claude.md"


@contextmanager
def scenarios(module, folder, environment):
    assert PYTHON.exists(), "`make test` creates .venv-frameworks"
    environment = environment | {"PYTHONPATH": ROOT / "sdk/python"}
    command = [PYTHON, Path(__file__).with_name("scenarios.py"), module]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        ThreadPoolExecutor(1) as reader,
        subprocess.Popen(command, env=environment, cwd=folder, **pipes) as process,
    ):
        try:
            yield SimpleNamespace(
                process=process, reader=reader, folder=folder, environment=environment
            )
        finally:
            process.kill()
    outside = folder / "outside-host"
    assert not outside.exists(), f"{module} tried to reach {outside.read_text()}"


class GovernedAgent:
    def __init__(self, host, admin):
        self._host, self._admin, self.folder = host, admin, host.folder
        self._approver = admin.user("approver", "admin")
        self.settings = {"AGENTIC_PLATFORM_URL": admin.url}

    def start(self, name="run", **options):
        request = {"name": name, "options": options, "environment": self.settings}
        print(json.dumps(request), file=self._host.process.stdin, flush=True)
        return self._host.reader.submit(self._read)

    def _read(self):
        answer = json.loads(self._host.process.stdout.readline())
        return SimpleNamespace(**{"value": None, "error": None} | answer)

    def finish(self, started):
        answer = started.result(60)
        assert not answer.error, answer.error
        return answer

    def run(self, name="run", **options):
        return self.finish(self.start(name, **options))

    def register(self, **options):
        """Registers and grants the agent's tools, so that only policies ask for approval."""
        declared = self.run("declare", **options).value
        functions = [each | {"requireApproval": False} for each in declared]
        answer = self._admin.post("/api/functions", {"agent": "agent", "functions": functions})
        self.settings["AGENTIC_AGENT_KEY"] = answer["agentKey"]
        return {each["name"]: each for each in declared}

    def register_documented(self, integration):
        """Saves the manual's program, and registers it with the manual's command."""
        (code,) = (each for each in examples(PAGE, "python") if f".{integration} " in each)
        (self.folder / "shop.py").write_text(code)
        arguments = examples(PAGE, "sh")[0].splitlines()[0].split()[1:]
        done = subprocess.run(
            [PYTHON, "-m", "agentic_sdk.cli", *arguments],
            env=self._host.environment | self.settings | {"AGENTIC_TOKEN": self._admin.token},
            cwd=self.folder,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        self.settings |= re.findall(r"export (\w+)='?([^\s']+)", done.stdout)
        return "shop.py"

    def forbid(self, tool, when="true", approval=False):
        if approval:
            policy = {
                "name": "edits",
                "approvers": {"users": ["approver"]},
                "allowEdit": True,
            }
            self._admin.post("/api/approval-policies", policy)
        rule = f'forbid (principal, action == Action::"{tool}", resource) when {{ {when} }};'
        self._admin.policy('@approval("edits") ' * approval + rule)

    def guard_results(self, action):
        guardrail = {"name": "cards", "detector": "personal-data", "stages": ["results"]}
        self._admin.post("/api/guardrails", guardrail | {"action": action})

    def call(self, id):
        return Caller(self._admin.http, self.settings["AGENTIC_AGENT_KEY"]).get(f"/api/calls/{id}")

    def approve(self, started, **context):
        (surface,) = _wait_until(lambda: self._pending(started), "an approval")
        self._approver.answer(surface, confirmed=True, **context)

    def _pending(self, started):
        assert not started.done(), started.result()
        return self._admin.items("/api/surfaces", status="pending")
