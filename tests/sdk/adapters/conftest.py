import socket
import subprocess
import sys
from contextlib import ExitStack

import pytest

from agentic_sdk import create_server
from tests.support.serving import serve_in_thread
from tests.test_docs import ROOT

SERVE = """
import gc
gc.disable()  # collecting is a third of what these imports cost
import uvicorn
from agentic_sdk import create_server
from {module} import {build}
uvicorn.run(create_server({build}()), fd={fd}, ws="none")
"""


@pytest.fixture
def host(admin):
    """Serves and registers what `build` makes. Returns a function that restarts it."""
    with ExitStack() as running:

        def start(build, over="ag-ui"):
            url = running.enter_context(serve_in_thread(create_server(build())))
            address = {"a2aUrl": url} if over == "a2a" else {"agUiUrl": f"{url}/ag-ui"}
            admin.post("/api/agents", {"name": "agent", **address})
            admin.tool("pay")
            admin.grant("pay", requireApproval=True)

            def restart(*, in_a_new_process=False):
                running.close()
                port = int(url.rpartition(":")[2])
                if not in_a_new_process:
                    running.enter_context(serve_in_thread(create_server(build()), port))
                    return
                # Requests queue on this socket while the process starts.
                fd = running.enter_context(socket.create_server(("127.0.0.1", port))).fileno()
                script = SERVE.format(module=build.__module__, build=build.__name__, fd=fd)
                process = subprocess.Popen([sys.executable, "-c", script], pass_fds=[fd], cwd=ROOT)
                running.enter_context(process)
                running.callback(process.kill)

            return restart

        yield start
