import json

import pytest

from tests.cli.shell import Shell
from tests.support.tool_server import schema


def forbid(tool, condition, annotations=""):
    scope = f'(principal, action == Action::"{tool}", resource)'
    return f"{annotations} forbid {scope} when {{ {condition} }};"


def tool(name, **fields):
    return {"name": name, "mcpEndpoint": f"mcp://shop/{name}", **fields}


def grant(name, agent="agent", **fields):
    return {"agentId": agent, "toolId": name, "permissions": ["read", "execute", "write"]} | fields


PAY = tool("pay", inputSchema=schema(amount="number", to="string", optional=["to"]))


@pytest.fixture
def offline():
    """A shell that knows no server."""
    return Shell(ORCHESTRATOR_MCP_CONFIG="")


@pytest.fixture
def write(tmp_path):
    def write(**resources):
        (path := tmp_path / "rules.yaml").write_text(json.dumps(resources, indent=1))
        return path

    return write
