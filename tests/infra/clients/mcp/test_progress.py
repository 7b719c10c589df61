"""A call gets its own progress from a stream that it shares, however much there is."""

import asyncio
import sys

from orchestrator.infra.clients.mcp import McpClients, StdioServer
from orchestrator.infra.clients.mcp.progress import listening
from orchestrator.infra.clients.mcp.transport import MAX_MESSAGES
from tests.infra.clients.mcp.calling import call, text

COUNTER = """
import json, sys
for request in map(json.loads, sys.stdin):
    params, answer = request.get("params", {}), {"error": {"code": -32601, "message": "No"}}
    if request["method"] == "server/discover":
        answer = {"result": {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}},
                             "resultType": "complete", "ttlMs": 0, "cacheScope": "private"}}
    if request["method"] == "tools/call":
        for done in range(params["arguments"]["to"]):
            report = {"progressToken": params["_meta"]["progressToken"], "progress": done}
            print(json.dumps({"method": "notifications/progress", "params": report}))
        answer = {"result": {"content": [{"type": "text", "text": "counted"}]}}
    print(json.dumps({"jsonrpc": "2.0", "id": request.get("id"), **answer}), flush=True)
"""


async def test_progress_goes_to_its_own_call_and_never_costs_the_result():
    server = StdioServer(sys.executable, ("-c", COUNTER))

    async def count(to):
        reports = []
        with listening(reports.append):
            result = await call(clients, server, "count", {"to": to})
        return text(result), len(reports)

    async with McpClients() as clients:
        counted = await asyncio.gather(count(MAX_MESSAGES + 1), count(3))

    assert counted == [("counted", MAX_MESSAGES + 1), ("counted", 3)]
