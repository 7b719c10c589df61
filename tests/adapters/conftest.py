from contextlib import ExitStack

import pytest

from agentic_sdk import create_server
from tests.support.serving import serve_in_thread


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

            def restart():
                running.close()
                port = int(url.rpartition(":")[2])
                running.enter_context(serve_in_thread(create_server(build()), port))

            return restart

        yield start
