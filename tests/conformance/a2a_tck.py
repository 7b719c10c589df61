"""Runs the A2A TCK against an orchestrator of its own. See docs/a2a.md.

python -m tests.conformance.a2a_tck TCK_CHECKOUT [PYTEST_ARGUMENTS]
"""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.conformance import a2a_agent
from tests.conformance.a2a_proxy import Proxy
from tests.support.agents import AgentServer
from tests.support.processes import Program
from tests.support.serving import serve_in_thread
from tests.support.stack import connected

# Their receiver listens on every interface, and the card declares no push notifications.
PUSH_TESTS = "tests/compatibility/core_operations/test_push_notifications.py"


def main(checkout, *arguments):
    checkout, proxy = Path(checkout).resolve(), Proxy()
    with (
        TemporaryDirectory() as data,
        AgentServer() as agents,
        serve_in_thread(proxy) as url,
        Program("serve", "--data-dir", Path(data, "data"), ORCHESTRATOR_PUBLIC_URL=url) as serve,
        connected(serve.url, serve.token) as admin,
    ):
        admin.post("/api/agents", {"name": "tck", "agUiUrl": agents.add(a2a_agent.step).url})
        proxy.caller = admin.user("tester")
        tck = [checkout / ".venv/bin/python", "run_tck.py", "--sut-host", f"{url}/a2a/tck"]
        options = ["--transport", "jsonrpc", "--", f"--ignore={PUSH_TESTS}", *arguments]
        outcome = subprocess.run([*tck, *options], cwd=checkout, check=False)
        print(serve.log(), file=sys.stderr)
    return outcome.returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if sys.argv[1:] else __doc__)
