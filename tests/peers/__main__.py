"""`make check-peers`: uses real MCP servers and A2A agents through `orchestrator serve`."""

import argparse
import signal
import sys
import tempfile
from functools import partial
from pathlib import Path

from tests.peers import agents, mcp_servers
from tests.support.agents import AgentServer
from tests.support.processes import Program
from tests.support.serving import serve_in_thread
from tests.support.stack import connected


def read_options():
    parser = argparse.ArgumentParser("make check-peers", description=__doc__)
    parser.add_argument("--scratch", type=Path, help="keep the installed packages in this folder")
    parser.add_argument("--only", default="", help="check the packages with this in their name")
    return parser.parse_args()


def passes(name, check):
    try:
        print(f"ok      {name}: {check()}", flush=True)
    except Exception as error:
        print(f"FAILED  {name}: {error!r}", flush=True)
        return False
    return True


def check_all(folder, scratch, only):
    with serve_in_thread(mcp_servers.SITE) as site, AgentServer() as scripted:
        workspace = folder / "workspace"
        servers = [s for s in mcp_servers.servers(workspace, site) if only in s.package]
        settings = {
            "ORCHESTRATOR_MCP_CONFIG": mcp_servers.set_up(servers, scratch, workspace),
            "ORCHESTRATOR_OUTBOUND_ALLOW": "127.0.0.1",
        }
        with (
            Program("serve", "--data-dir", folder / "data", cold=True, **settings) as serve,
            connected(serve.url, serve.token) as admin,
        ):
            checks = {
                f"{s.package} {s.version}": partial(mcp_servers.check, s, admin, scripted)
                for s in servers
            }
            for name, check in agents.CHECKS.items():
                if only in name:
                    checks[name] = partial(check, admin, scratch)
            results = [passes(name, check) for name, check in checks.items()]
            if not all(results):
                print(serve.log(), file=sys.stderr)
    print(f"{sum(results)} of {len(results)} passed")
    return bool(results) and all(results)


if __name__ == "__main__":
    options = read_options()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("Stopped"))  # unwinds, ending every process
    with tempfile.TemporaryDirectory(prefix="peers-") as temporary:
        folder = Path(temporary).resolve()
        scratch = (options.scratch or folder / "packages").resolve()
        scratch.mkdir(parents=True, exist_ok=True)
        sys.exit(0 if check_all(folder, scratch, options.only) else 1)
