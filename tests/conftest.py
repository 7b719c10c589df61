"""One `orchestrator serve` for all the tests that do not stop it. Each gets its own tenant."""

import json
import signal
from uuid import uuid4

import pytest

from agentic_sdk import PlatformClient
from tests.support.agents import AgentServer
from tests.support.model_server import model_server
from tests.support.node import NODE_MODULES, node
from tests.support.processes import Program
from tests.support.stack import connected
from tests.support.tool_server import ToolServer

# A shell's background job ignores Ctrl-C, and the programs under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


pytest_plugins = ["tests.support.scheduling"]


@pytest.fixture(scope="session")
def shared_folder(tmp_path_factory):
    """What the stdio server `files` may write to."""
    return tmp_path_factory.mktemp("files").resolve()


@pytest.fixture(scope="session")
def serve(tmp_path_factory, shared_folder):
    folder = tmp_path_factory.mktemp("serve")
    script = NODE_MODULES / "@modelcontextprotocol/server-filesystem/dist/index.js"
    files = {"command": str(node()), "args": [str(script), str(shared_folder)]}
    config = folder / "mcp.json"
    odd = {"Team Notes": files, "acme/notes": files, "locked": {"url": "${input:unset-address}"}}
    config.write_text(json.dumps({"mcpServers": {"files": files, **odd}}))
    # The tests' servers are on 127.0.0.1. Listing it spares their developers a review of it.
    settings = {"ORCHESTRATOR_MCP_CONFIG": config, "ORCHESTRATOR_OUTBOUND_ALLOW": "*, 127.0.0.1"}
    settings["ORCHESTRATOR_A2A_PUSH_ALLOW"] = "127.0.0.1"
    settings["ORCHESTRATOR_ALLOWED_ORIGINS"] = "https://app.example.com"
    with Program("serve", "--data-dir", folder / "data", **settings) as program:
        program.data_dir = folder / "data"
        yield program


@pytest.fixture
def operator(serve):
    """The first administrator. A traceback in the server's log fails the test that caused it."""
    logged = len(serve.log())
    with connected(serve.url, serve.token) as caller:
        yield caller
    assert "Traceback" not in (news := serve.log()[logged:]), news


@pytest.fixture
def admin(operator, tools):
    """The administrator of a new tenant, which has the MCP server `tools`."""
    admin = operator.tenant()
    admin.post("/api/mcp-servers", {"name": "tools", "url": tools.url})
    return admin


@pytest.fixture
async def client(admin):
    async with PlatformClient(admin.url, token=admin.token) as client:
        yield client


@pytest.fixture
def user(admin):
    return admin.user("requester")


@pytest.fixture(scope="session")
def agents():
    with AgentServer() as server:
        yield server


@pytest.fixture(scope="session")
def tools():
    with ToolServer() as server:
        yield server


@pytest.fixture
def model(request):
    """Says Hello, until a test gives it other `turns`."""
    with model_server() as server:
        yield server.add("Hello", name=getattr(request, "param", None))


@pytest.fixture
def add_agent(admin, agents):
    """Registers an agent that follows the given steps."""

    def add(*steps, name="agent", **fields):
        agent = agents.add(*steps)
        admin.post("/api/agents", {"name": name, "agUiUrl": agent.url, **fields})
        return agent

    return add


@pytest.fixture
def mark():
    """Tells this test's calls from the others' on the shared tool server."""
    return uuid4().hex
