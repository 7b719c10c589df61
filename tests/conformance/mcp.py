"""Runs the MCP conformance suite on /mcp. docs/reference/tested-with.md has the results.

    python -m tests.conformance.mcp

It needs `npx` of Node 22 or later, and fails if a check fails that is not excused below.
"""

import json
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import ExitStack
from fnmatch import fnmatch
from pathlib import Path

from tests.conformance import mcp_fixtures
from tests.conformance.mcp_proxy import adding_token
from tests.support.library_server import library_server
from tests.support.processes import Program
from tests.support.serving import serve_in_thread
from tests.support.stack import connected

SUITES = {
    "handshake": ["@modelcontextprotocol/conformance@0.1.16", "server"],
    "2026-07-28": [
        "@modelcontextprotocol/conformance@0.2.0-alpha.12",
        "server",
        "--requirements",
        "2026-07-28",
    ],
}
# Patterns of SCENARIO/CHECK. These are left out of the count whether they pass or fail.
NOT_OFFERED = [
    "logging-*",
    "tools-call-with-logging/*",
    "tasks-*",
    # Asking the client for something. Our questions go to people, as surfaces.
    "tools-call-sampling/*",
    "tools-call-elicitation/*",
    "elicitation-*",
    "input-required-result-*",
    "server-stateless/sep-2575-server-rejects-undeclared-capability",
    "server-stateless/sep-2575-missing-capability-http-400",
]


def main():
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        serve = stack.enter_context(Program("serve", "--data-dir", folder / "data"))
        admin = stack.enter_context(connected(serve.url, serve.token))
        admin.post("/api/agents", {"name": "suite"})
        triggers = changing_grants(admin, stack.enter_context(library_server("more")))
        fixtures = stack.enter_context(serve_in_thread(mcp_fixtures.app(triggers)))
        admin.post("/api/mcp-servers", {"name": "fixtures", "url": f"{fixtures}/mcp"})
        admin.post(
            "/api/mcp-servers/fixtures/import", {"agentId": "suite", "requireApproval": False}
        )
        key = admin.post("/api/agents/suite/keys")["token"]
        url = stack.enter_context(serve_in_thread(adding_token(serve.url, key)))
        return sum(report(name, run(name, f"{url}/mcp", folder / name)) for name in SUITES)


def changing_grants(admin, library):
    """The lists of /mcp change when a grant does, so each of the suite's triggers changes one."""
    admin.post("/api/mcp-servers", {"name": "more", "url": library.url})
    admin.post("/api/mcp-servers/more/import")
    held = {}

    def toggle(tool):
        if grant := held.pop(tool, None):
            admin.delete(f"/api/grants/{grant['id']}")
        else:
            held[tool] = admin.grant(tool, "suite")

    return {
        "test_trigger_tool_change": lambda: toggle("find"),
        "test_trigger_prompt_change": lambda: toggle("more_prompts"),
    }


def run(name, url, results):
    """The checks of each scenario."""
    command = ["npx", "--yes", *SUITES[name], "--url", url, "--output-dir", str(results)]
    ran = subprocess.run(command, capture_output=True, text=True, cwd=results.parent, check=False)
    found = sorted(results.glob("*/checks.json"))
    assert found, f"The suite did not run:\n{ran.stdout}{ran.stderr}"
    # A folder is named server-SCENARIO-TIME, and the time has five dashes in it.
    return {
        path.parent.name.removeprefix("server-").rsplit("-", 6)[0]: json.loads(path.read_text())
        for path in found
    }


def report(name, scenarios):
    """Returns how many checks failed with no excuse."""
    checks, applying = Counter(), set()
    for scenario, results in scenarios.items():
        for check in results:
            label, status = f"{scenario}/{check['id']}", check["status"].lower()
            if any(fnmatch(label, each) for each in NOT_OFFERED):
                status = "not offered"
            else:
                applying.add(scenario)
            if status in ("failure", "warning", "skipped"):
                print(f"{status}: {label}: {check.get('errorMessage')}")
            checks[status] += 1
    print(f"{name}: {len(applying)} of {len(scenarios)} scenarios apply. Checks: {dict(checks)}")
    return checks["failure"]


if __name__ == "__main__":
    sys.exit(1 if main() else 0)
