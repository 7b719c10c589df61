"""An agent with many tools is given two that search and call them."""

import pytest

from agentic_sdk.mcp_client import PlatformMCPClient
from orchestrator.api.mcp.listing import MOST_LISTED
from orchestrator.api.mcp.tool_index import ToolIndex
from orchestrator.domain.segments import OfferedTool
from tests.support.mcp_callers import (
    AT_ONCE,
    GENERATIONS,
    bearer,
    failure_of,
    mcp_client,
    new_agent_key,
    run_of,
)
from tests.support.typescript_mcp_client import typescript_client

BOTH = ["call_tool", "search_tools"]


@pytest.fixture
def key(admin):
    return new_agent_key(admin, toolListing="search")


async def names(client):
    return [tool.name for tool in (await client.list_tools()).tools]


async def test_a_long_list_is_replaced_unless_the_agent_or_the_client_wants_it_whole(admin):
    key = new_agent_key(admin)
    many = [f"tool_{number}" for number in range(MOST_LISTED)]
    tools = [
        {"name": name, "mcpEndpoint": f"mcp://later/{name}", "inputSchema": {"type": "object"}}
        for name in many
    ]
    grants = [{"toolId": name, "agentId": "agent", "permissions": ["read"]} for name in many]
    admin.post("/api/apply", {"resources": {"tools": tools, "grants": grants}})

    async with mcp_client(admin.url, bearer(key)) as client:
        assert await names(client) == sorted(many)
        admin.tool("echo")
        admin.grant("echo")
        assert await names(client) == BOTH
        assert (await client.call_tool("echo", {"text": "direct"})).content[0].text == "direct"
        async with PlatformMCPClient(admin.url, token=key["token"]) as sdk:
            assert len(await sdk.list_tools()) == MOST_LISTED + 1
        admin.patch("/api/agents/agent", {"toolListing": "all"})
        assert len(await names(client)) == MOST_LISTED + 1
    misspelt = admin.http.post("/mcp", headers=bearer(key) | {"X-Tool-Listing": "al"}, json={})
    assert misspelt.status_code == 422


@pytest.mark.parametrize("mode", GENERATIONS)
async def test_a_call_by_name_is_the_named_tools_own_call(admin, key, tools, mark, mode):
    admin.tool("echo")
    admin.tool("pay")
    admin.grant("pay", requireApproval=True)
    payment = {"amount": 5, "to": mark}
    wrapped = {"name": "pay", "arguments": payment}

    async with mcp_client(admin.url, bearer(key), mode) as client:
        first = await client.call_tool("call_tool", wrapped, meta=AT_ONCE)
        direct = await client.call_tool("pay", payment, meta=AT_ONCE)
        admin.approve({"id": failure_of(first)["surfaceId"]})
        paid = await client.call_tool("call_tool", wrapped)
        refused = [
            failure_of(await client.call_tool(*bad))["code"]
            for bad in [
                ("call_tool", {"name": "echo", "arguments": {"text": mark}}),
                ("call_tool", {"name": "call_tool"}),
                ("call_tool", {"name": "pay", "amount": 5}),
                ("search_tools", {"query": "pay", "limit": 0}),
            ]
        ]

    assert run_of(first) == run_of(direct) == run_of(paid)
    assert paid.content[0].text == "paid 5"
    assert len(tools.calls(to=mark)) == 1
    assert {
        e["data"]["tool"] for e in admin.audit(run_of(paid)) if e["type"].startswith("tool:")
    } == {"pay"}
    assert refused == ["denied", "unknown_tool", "invalid_arguments", "invalid_arguments"]


def test_a_search_follows_the_grants_and_gives_schemas(admin, key):
    admin.tool("pay")
    admin.tool("lookup")
    admin.grant("lookup")
    query = {"query": "paying for orders"}

    with typescript_client(admin.url, key) as client:
        (found,) = client.call("search_tools", query)["structuredContent"]["tools"]
        order = client.call("call_tool", {"name": found["name"], "arguments": {"id": "7"}})
        admin.grant("pay")
        later = client.call("search_tools", query)["structuredContent"]["tools"]

    assert [tool["name"] for tool in client.tools] == BOTH
    assert (found["inputSchema"]["required"], found["outputSchema"]["required"]) == (
        ["id"],
        ["id", "status"],
    )
    assert order["structuredContent"] == {"id": "7", "status": "shipped"}
    assert {tool["name"] for tool in later} == {"lookup", "pay"}


async def test_a_granted_tool_keeps_its_name(admin, key):
    admin.post("/api/tools", {"name": "call_tool", "mcpEndpoint": "mcp://tools/echo"})
    admin.grant("call_tool")

    async with mcp_client(admin.url, bearer(key)) as client:
        assert await names(client) == ["orchestrator_call_tool", "search_tools"]
        assert (await client.call_tool("call_tool", {"text": "own"})).content[0].text == "own"


CATALOGUE = {
    "createJiraIssue": "Opens a ticket.",
    "github.create-issue": "Opens an issue in a repository.",
    "list_issues": "Lists what createJiraIssue and others have made.",
    "getHTTPHeaders": "Fetches a page's metadata.",
    "list_repositories": "Lists those of an owner.",
    "wetter": "Vorhersage für München.",
}


@pytest.mark.parametrize(
    ("query", "best"),
    [
        ("creating jira issues", "createJiraIssue"),
        ("GitHub issue", "github.create-issue"),
        ("http header", "getHTTPHeaders"),
        ("list my repos", "list_repositories"),
        ("CREATEJIRAISSUE", "createJiraIssue"),
        ("read", "getHTTPHeaders"),
        ("munchen", "wetter"),
        ('ticket" NOT (name: *', "createJiraIssue"),
        ("?! \0", None),
        ("zebra", None),
    ],
)
def test_ranking(query, best):
    index = ToolIndex([OfferedTool(name, about, {}) for name, about in CATALOGUE.items()])

    assert [tool.name for tool in index.search(query, 1)] == ([best] if best else [])
