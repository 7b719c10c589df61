"""`governed` in the TypeScript SDK, on the real orchestrator."""

import json
import re
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.sdk.test_typescript import SDK, TAP, run_script, tsx
from tests.support.paths import ROOT
from tests.support.processes import environment
from tests.support.stack import WAIT


@pytest.fixture
def examples():
    """The manual's files, where the SDK's packages can be imported."""
    page = (ROOT / "docs/how-to/typescript.md").read_text()
    with tempfile.TemporaryDirectory(prefix="manual-", dir=SDK / "test") as folder:
        for name, code in re.findall(r"^```ts\n// (\S+)\n(.*?)^```", page, re.S | re.M):
            (Path(folder) / name).write_text(code)
        yield Path(folder)


def test_governed_functions(admin):
    said = run_script(
        TAP,
        "test/governed.ts",
        AGENTIC_PLATFORM_URL=admin.url,
        AGENTIC_TOKEN=admin.token,
        DEVELOPER_TOKEN=admin.user("dev", "developer").token,
    )

    assert "# fail 0" in said


def test_the_manuals_examples_wait_and_resume_in_a_new_process(admin, examples):
    settings = {"AGENTIC_PLATFORM_URL": admin.url}
    exported = run_script(examples / "register.ts", AGENTIC_TOKEN=admin.token, **settings)
    settings["AGENTIC_AGENT_KEY"] = exported.strip().removeprefix("export AGENTIC_AGENT_KEY=")

    def approve(said, order):
        (surface,) = admin.items("/api/surfaces", status="pending")
        assert surface["id"] in said
        assert order in json.dumps(surface)
        admin.approve(surface)

    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    command = tsx(examples / "main.ts")
    with subprocess.Popen(command, cwd=SDK, env=environment(**settings), text=True, **pipes) as it:
        try:
            approve(it.stderr.readline(), "A-1")
            assert it.communicate(timeout=WAIT)[0] == "Refunded 40 for A-1.\n"
        finally:
            it.kill()

    approve(run_script(examples / "resume.ts", **settings), "B-2")
    assert run_script(examples / "resume.ts", **settings) == "Refunded 15 for B-2.\n"
