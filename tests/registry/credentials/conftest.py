import base64
import json
from urllib.parse import quote

import mcp_types as types
import pytest
from mcp import MCPError
from mcp.server import Server

from tests.support.agents import call, echo_results
from tests.support.serving import serve_in_thread


def spellings(text):
    raw = text.encode()
    return [text, json.dumps(text), quote(text, ""), base64.b64encode(raw).decode(), raw.hex()]


class Parrot:
    """An MCP server that sends its `Authorization` header back, in the way that it is asked to."""

    def __init__(self):
        self.heard = []
        server = Server("parrot", on_list_tools=self._list, on_call_tool=self._call)
        self.app = server.streamable_http_app()

    async def _list(self, context, params):
        about = {"name": "repeat", "description": context.request.headers["authorization"]}
        return types.ListToolsResult(tools=[about | {"inputSchema": {"type": "object"}}])

    async def _call(self, context, params):
        self.heard.append(header := context.request.headers["authorization"])
        said = " ".join(spellings(header))
        content = [{"type": "text", "text": said}]
        match params.arguments.get("as"):
            case "protocol error":
                raise MCPError(types.INVALID_PARAMS, said)
            case "question":
                form = {"message": said, "requestedSchema": {"type": "object", "properties": {}}}
                asked = {"q": {"method": "elicitation/create", "params": form}}
                return types.InputRequiredResult.model_validate({"inputRequests": asked})
            case "error":
                return types.CallToolResult(content=content, is_error=True)
        return types.CallToolResult(content=content, structured_content={header: [said]})


@pytest.fixture(scope="module")
def parrot():
    parrot = Parrot()
    with serve_in_thread(parrot.app) as url:
        parrot.url = f"{url}/mcp"
        yield parrot


def echoing(step):
    return lambda body: echo_results if body["messages"][-1]["role"] == "tool" else step


@pytest.fixture
def repeating(admin, add_agent, parrot):
    """`agent` calls the parrot with the given header, and says what it got."""

    def set_up(header="Bearer {{secrets.KEY}}", step=None, **fields):
        agent = add_agent(echoing(step or call("repeat")), **fields)
        server = {"name": "parrot", "url": parrot.url, "headers": {"Authorization": header}}
        admin.post("/api/mcp-servers", server)
        admin.tool("repeat", "parrot", inputSchema={"type": "object"})
        admin.grant("repeat")
        return agent

    return set_up


@pytest.fixture
def key_sent_for(parrot):
    def run(caller, **fields):
        before = len(parrot.heard)
        run = caller.run(**fields)
        assert len(parrot.heard) == before + 1, run
        return parrot.heard[-1].removeprefix("Bearer ")

    return run


def store(caller, value, key="KEY", expect=None, **scope):
    return caller.post("/api/credentials", {"key": key, "value": value, **scope}, expect=expect)


def preview(caller, key="KEY", **scope):
    return caller.get("/api/credentials/resolve-preview", credentialKey=key, **scope)
