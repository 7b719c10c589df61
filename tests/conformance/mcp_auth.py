"""Runs the MCP conformance suite's `auth` client scenarios through `orchestrator serve`.

    python -m tests.conformance.mcp_auth [FOLDER_FOR_RESULTS]

It needs `npx` of Node 22 or later. docs/reference/tested-with.md has the results.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from fnmatch import fnmatch
from pathlib import Path

from tests.conformance.mcp import SUITES
from tests.support.processes import Program

USER = f"{sys.executable} {Path(__file__).with_name('mcp_auth_user.py')}"
SELECTIONS = {"handshake": ["--suite", "all"], "2026-07-28": ["--requirements", "2026-07-28"]}
# Optional extensions of MCP, in which no person consents or tokens are bound to a key.
NOT_OFFERED = ["client-credentials-*", "cross-app-*", "enterprise-*", "wif-*", "dpop*"]


def main():
    with tempfile.TemporaryDirectory() as folder:
        results = Path(sys.argv[1] if sys.argv[1:] else folder).resolve()
        with Program("serve", "--data-dir", Path(folder, "data")) as serve:
            return sum(report(name, run(name, serve, results / name)) for name in SELECTIONS)


def run(name, serve, results):
    """The checks of each scenario."""
    results.mkdir(parents=True)
    options = ["--command", USER, "--timeout", "300000", "--output-dir", str(results)]
    command = ["npx", "--yes", SUITES[name][0], "client", *SELECTIONS[name], *options]
    env = os.environ | {"SUITE_URL": serve.url, "SUITE_TOKEN": serve.token}
    ran = subprocess.run(command, capture_output=True, text=True, cwd=results, env=env, check=False)
    (results / "output.txt").write_text(ran.stdout + ran.stderr)
    found = sorted(results.glob("auth/*/checks.json"))
    assert found, f"The suite did not run:\n{ran.stdout}{ran.stderr}"
    # A folder is named SCENARIO-TIME, and the time has five dashes in it.
    return {path.parent.name.rsplit("-", 6)[0]: json.loads(path.read_text()) for path in found}


def report(name, scenarios):
    """Returns how many scenarios failed."""
    outcomes = Counter()
    for scenario, checks in scenarios.items():
        faults = [check for check in checks if check["status"] in ("FAILURE", "WARNING")]
        if any(fnmatch(scenario, each) for each in NOT_OFFERED):
            outcome, faults = "not offered", []
        elif any(fault["status"] == "FAILURE" for fault in faults):
            outcome = "failed"
        else:
            outcome = "passed with a warning" if faults else "passed"
        outcomes[outcome] += 1
        print(f"{name}: {scenario}: {outcome}")
        for fault in faults:
            print(f"    {fault['id']}: {fault['description']}")
    print(f"{name}: {dict(outcomes)}")
    return outcomes["failed"]


if __name__ == "__main__":
    sys.exit(1 if main() else 0)
