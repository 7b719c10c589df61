"""A stdio server's resources are listed, read and watched."""

import asyncio
import sys

from orchestrator.infra.clients.mcp import Catalog, Feature, McpClients, StdioServer
from tests.infra.clients.mcp.calling import call
from tests.support.stack import WAIT

NOTES = """
import json, sys
RESULTS = {
    "initialize": {"protocolVersion": "2025-06-18", "serverInfo": {"name": "n", "version": "1"},
                   "capabilities": {"resources": {"subscribe": True}}},
    "resources/list": {"resources": [{"uri": "note://1", "name": "One"}]},
    "resources/read": {"contents": [{"uri": "note://1", "text": "Tea"}]},
    "resources/subscribe": {},
    "resources/unsubscribe": {},
}
def say(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)
for request in map(json.loads, sys.stdin):
    if (method := request["method"]) in RESULTS:
        say(id=request["id"], result=RESULTS[method])
    elif "id" in request:
        say(id=request["id"], error={"code": -32601, "message": "No"})
    if method == "resources/subscribe":
        say(method="notifications/resources/updated", params={"uri": "note://1"})
"""


async def test_a_watch_does_not_keep_a_read_from_the_only_process():
    server, updated = StdioServer(sys.executable, ("-c", NOTES)), asyncio.Event()
    async with McpClients(max_processes=1) as clients:
        entries = await clients.list_entries(Feature.RESOURCES, WAIT, server)
        assert [each["uri"] for each in entries[Catalog.RESOURCES]] == ["note://1"]
        assert await clients.takes_subscriptions(server)
        watching = asyncio.create_task(clients.watch("note://1", updated.set, server))
        await asyncio.wait_for(updated.wait(), WAIT)
        read = await call(clients, server, Feature.RESOURCES, {"uri": "note://1"})
        assert read.content[0]["resource"]["text"] == "Tea"
        watching.cancel()
        await asyncio.wait([watching])
