"""Runs the A2A TCK against an orchestrator of its own. See docs/reference/tested-with.md.

python -m tests.conformance.a2a_tck TCK_CHECKOUT [PYTEST_ARGUMENTS]
"""

import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.conformance import a2a_agent
from tests.conformance.a2a_proxy import Proxy
from tests.support.a2a_agents import RemoteAgent
from tests.support.agents import AgentServer
from tests.support.processes import Program
from tests.support.serving import serve_in_thread
from tests.support.stack import connected

# The TCK's receiver is on loopback, and nothing else may be reached.
LOOPBACK = dict.fromkeys(
    ["ORCHESTRATOR_A2A_PUSH_ALLOW", "ORCHESTRATOR_OUTBOUND_ALLOW"], "127.0.0.1"
)


def main(checkout, *arguments):
    checkout, proxy = Path(checkout).resolve(), Proxy()
    with (
        TemporaryDirectory() as data,
        AgentServer() as agents,
        serve_in_thread(proxy) as url,
        Program(
            "serve", "--data-dir", Path(data, "data"), ORCHESTRATOR_PUBLIC_URL=url, **LOOPBACK
        ) as serve,
        connected(serve.url, serve.token) as admin,
        ExitStack() as stack,
    ):
        stack.callback((files := RemoteAgent(a2a_agent.MAKE_FILE).start()).stop)
        admin.post("/api/agents", {"name": "files", "a2aUrl": files.url})
        admin.post("/api/agents", {"name": "tck", "agUiUrl": agents.add(a2a_agent.step).url})
        admin.post("/api/agents/tck/delegates", {"agentId": "files"})
        proxy.caller = admin.user("tester")
        tck = [checkout / ".venv/bin/python", "run_tck.py", "--sut-host", f"{url}/a2a/tck"]
        options = ["--transport", "jsonrpc", "--", "--webhook-host=127.0.0.1", *arguments]
        plugin = {
            "PYTHONPATH": str(Path(__file__).parent / "plugin"),
            "PYTEST_PLUGINS": "on_loopback",
        }
        outcome = subprocess.run(
            [*tck, *options], cwd=checkout, env=os.environ | plugin, check=False
        )
        print(serve.log(), file=sys.stderr)
    return outcome.returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if sys.argv[1:] else __doc__)
