"""An MCP server and an HTTP API whose one tool, `pay`, a test can redefine and script."""

import time
from contextlib import contextmanager

from starlette.applications import Starlette
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from tests.support.agents import call, echo_results
from tests.support.serving import serve_in_thread
from tests.support.tool_server import schema

PAID = {"result": {"content": [{"type": "text", "text": "paid"}]}}


def pays_once(body):
    """A step for an agent that calls `pay` in each of its runs, and reports the result."""
    return echo_results if body["messages"][-1]["role"] == "tool" else call("pay", {"amount": 500})


class Bank:
    def __init__(self):
        self.url = None
        self.tools = [
            {"name": "pay", "description": "Pays cents.", "inputSchema": schema(amount="number")}
        ]
        self.answers = []
        """For the next calls: a response, or the fields of a JSON-RPC answer. Then it pays."""
        self.listing_answer = None
        self.call_times = []
        self.listings = 0

    def redefine(self, **fields):
        self.tools = [self.tools[0] | fields]

    def _next_answer(self, otherwise):
        self.call_times.append(time.monotonic())
        return self.answers.pop(0) if self.answers else otherwise

    async def http(self, request):
        return self._next_answer(Response("paid"))

    async def mcp(self, request):
        message = await request.json()
        match message["method"]:
            case "initialize":
                info = {"name": "bank", "version": "1"}
                agreed = {"protocolVersion": "2025-11-25", "capabilities": {}, "serverInfo": info}
                answer = {"result": agreed}
            case "tools/list":
                self.listings += 1
                answer = self.listing_answer or {"result": {"tools": self.tools}}
            case "tools/call":
                answer = self._next_answer(PAID)
            case _:
                answer = Response(status_code=400 if "id" in message else 202)
        if isinstance(answer, Response):
            return answer
        return JSONResponse({"jsonrpc": "2.0", "id": message["id"], **answer})


@contextmanager
def serving_bank(admin):
    """Registered as the MCP server `bank`. Its HTTP API is `POST /pay`."""
    bank = Bank()
    routes = [Route("/mcp", bank.mcp, methods=["POST"]), Route("/pay", bank.http, methods=["POST"])]
    with serve_in_thread(Starlette(routes=routes)) as bank.url:
        admin.post("/api/mcp-servers", {"name": "bank", "url": f"{bank.url}/mcp"})
        yield bank
