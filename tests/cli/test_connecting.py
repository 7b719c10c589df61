import json
import pkgutil
import subprocess
import sys

import pytest
from starlette.responses import HTMLResponse

from orchestrator_cli import commands
from tests.cli.shell import Shell
from tests.support.serving import serve_in_thread


@pytest.fixture
def stranger():
    """A web server that is no orchestrator. Yields its URL and the requests that it gets."""
    requests = []

    async def app(scope, receive, send):
        if scope["type"] == "http":
            requests.append(scope)
            await HTMLResponse("<h1>Welcome</h1>")(scope, receive, send)

    with serve_in_thread(app) as url:
        yield url, requests


def test_the_local_token_goes_to_the_local_serve_alone(serve, stranger):
    url, requests = stranger
    local = {"ORCHESTRATOR_DATA_DIR": serve.data_dir}
    assert (
        Shell(**local, http_proxy=url, no_proxy="")("runs", "list", "--agent", "x") == "No runs.\n"
    )
    complaint = Shell(**local, AGENTIC_PLATFORM_URL=url)("runs", "list", expect=1)
    assert "set AGENTIC_TOKEN" in complaint
    assert requests == []


def test_an_empty_token_is_not_taken_for_the_administrators(serve):
    shell = Shell(ORCHESTRATOR_DATA_DIR=serve.data_dir, AGENTIC_TOKEN="")

    assert "AGENTIC_TOKEN is empty" in shell("audit", "list", expect=1)


def test_each_way_of_missing_the_platform_is_named(serve, stranger, tmp_path):
    def code(url="", token=""):
        shell = Shell(ORCHESTRATOR_DATA_DIR=tmp_path, AGENTIC_PLATFORM_URL=url, AGENTIC_TOKEN=token)
        return json.loads(shell("runs", "list", "--json", expect=1))["code"]

    assert code() == "no_server"
    assert code("localhost", "t") == "bad_url"
    assert code(stranger[0], "t") == "unexpected_answer"
    assert code(serve.url, "wrong") == "unauthenticated"
    assert code(serve.url, "töken") == "bad_token"


def test_the_commands_load_nothing_of_the_server():
    names = [each.name for each in pkgutil.iter_modules(commands.__path__)]
    script = f"import sys; from {commands.__name__} import {', '.join(names)}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {"fastapi", "sqlalchemy", "temporalio", "mcp", "pydantic"}.isdisjoint(loaded)


def test_the_version_is_shown():
    assert Shell()("--version").startswith("orchestrator 0.")
