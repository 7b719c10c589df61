"""/mcp tells a client when its own list has changed, for as long as its key lives."""

from contextlib import ExitStack

import httpx
import pytest
from mcp.shared.subscriptions import ToolsListChanged

from orchestrator.api.mcp.list_changes import MAX_STREAMS_OF_A_CALLER
from tests.support.mcp_callers import bearer, mcp_client, new_agent_key
from tests.support.mcp_requests import HANDSHAKE, VERSIONS, RawClient
from tests.support.stack import NO_TLS
from tests.support.typescript_mcp_client import typescript_client

CHANGED = "notifications/tools/list_changed"


@pytest.fixture
def key(admin):
    return new_agent_key(admin)


@pytest.mark.parametrize("version", VERSIONS)
def test_only_changes_to_the_callers_list_are_announced(admin, key, version):
    admin.post("/api/agents", {"name": "other"})
    admin.tool("pay")

    with RawClient(admin.http, key, version).listening() as methods:
        grant = admin.grant("pay")
        assert next(methods) == CHANGED
        admin.patch("/api/tools/pay", {"description": "Pays at once."})
        assert next(methods) == CHANGED
        admin.delete(f"/api/grants/{grant['id']}")
        assert next(methods) == CHANGED
        admin.patch("/api/agents/agent", {"toolListing": "search"})
        assert next(methods) == CHANGED

        admin.grant("pay", "other")
        admin.grant("pay")  # The list is still the two tools that search and call.
        admin.delete(f"/api/agents/agent/keys/{key['id']}")
        assert list(methods) == []


def test_the_typescript_client_hears_of_a_grant(admin, key):
    admin.tool("pay")

    with typescript_client(admin.url, key) as client:
        admin.grant("pay")

        assert (client.tools, client.tools_after_a_change()[0]["name"]) == ([], "pay")


async def test_the_python_client_hears_of_a_grant(admin, key):
    admin.tool("pay")

    async with mcp_client(admin.url, bearer(key), "auto") as client:
        assert client.server_capabilities.tools.list_changed
        async with client.listen(tools_list_changed=True) as events:
            admin.grant("pay")

            assert await anext(aiter(events)) == ToolsListChanged()


def test_a_callers_streams_are_limited_and_its_calls_are_not_affected(admin, key):
    admin.tool("echo")
    admin.grant("echo")
    limits = httpx.Limits(max_connections=None)

    with (
        httpx.Client(base_url=admin.url, limits=limits, timeout=60, verify=NO_TLS) as http,
        ExitStack() as streams,
    ):
        client = RawClient(http, key, HANDSHAKE)
        for _ in range(MAX_STREAMS_OF_A_CALLER):
            streams.enter_context(client.listening())
        refused = http.get("/mcp", headers=bearer(key) | {"Accept": "text/event-stream"})

        assert (refused.status_code, refused.json()["code"]) == (429, "too_many_streams")
        assert client.call("echo", {"text": "still"})["content"][0]["text"] == "still"
