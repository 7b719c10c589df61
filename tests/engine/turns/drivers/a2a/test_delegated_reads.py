"""A delegation's token reads only what its whole chain may, and only while it lasts."""

import asyncio

import pytest
from mcp import MCPError

from tests.support.a2a_agents import ask, done
from tests.support.library_server import library_server
from tests.support.mcp_callers import mcp_client


def delegated(user, remote_leaf):
    leaf = remote_leaf(ask("Sure?"), done("Done"))
    run = user.run()
    return run, {"X-Delegation-Token": leaf.turns[0].headers["x-delegation-token"]}


async def test_every_agent_of_the_chain_needs_the_grant(admin, user, remote_leaf):
    _, headers = await asyncio.to_thread(delegated, user, remote_leaf)
    with library_server("wiki") as wiki:
        wiki.texts = {"wiki://pay": "A lot"}
        admin.post("/api/mcp-servers", {"name": "wiki", "url": wiki.url})
        for agent in ("leaf", "agent"):
            admin.post("/api/mcp-servers/wiki/import", {"agentId": agent})
        async with mcp_client(admin.url, headers) as client:
            assert (await client.list_resources()).resources == []
            with pytest.raises(MCPError):
                await client.read_resource("wiki://pay")
            assert (await client.call_tool("wiki_resources", {"uri": "wiki://pay"})).is_error
            assert wiki.reads == []

            admin.post("/api/mcp-servers/wiki/import", {"agentId": "middle"})
            assert (await client.read_resource("wiki://pay")).contents[0].text == "A lot"


def test_a_stream_ends_with_its_delegation(user, remote_leaf):
    run, headers = delegated(user, remote_leaf)
    headers["Accept"] = "text/event-stream"
    with user.http.stream("GET", "/mcp", headers=headers, timeout=12) as stream:
        assert stream.status_code == 200
        user.answer(*user.pending(run), value="Yes")
        assert b"data:" not in stream.read()
