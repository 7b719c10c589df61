"""The tools. They are never killed, and a write counts as made the moment it arrives."""

import asyncio
import time
from collections import defaultdict
from concurrent.futures import Future
from dataclasses import dataclass

import mcp_types as types
from mcp.server import Server
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from tests.chaos import plan
from tests.chaos.provider import PROTECTED_PATH
from tests.support.tool_server import schema

SCHEMA = schema(ref="string", amount="integer", seconds="number", account="string")


@dataclass
class Write:
    ref: str
    tool: str
    arguments: dict
    at: float
    key: str | None = None
    """The call's id. Only tools that are sent a request get it."""
    run_id: str | None = None
    port: int | None = None
    """The other end of the connection."""
    is_open: bool = False


class Trap:
    """Keeps one write unanswered, so that a fault is sure to land in the middle of it."""

    def __init__(self):
        self.caught, self._released = Future(), Future()
        self._released.set_running_or_notify_cancel()  # a caller that hangs up cannot cancel it

    def release(self):
        if not self._released.done():
            self._released.set_result(None)

    async def hold(self, write):
        self.caught.set_result(write)
        await asyncio.wrap_future(self._released)


class Witness:
    def __init__(self, provider):
        self.writes = []
        self._by_ref, self._traps = defaultdict(list), {}
        server = Server("witness", on_list_tools=self._list, on_call_tool=self._over_mcp)
        served = server.streamable_http_app()
        served.router.routes += [
            *provider.routes,
            Route("/http/{tool}", self._over_http, methods=["POST"]),
        ]

        async def app(scope, receive, send):
            if scope.get("path") != PROTECTED_PATH:
                return await served(scope, receive, send)
            answer = provider.refusal(Request(scope)) or served
            return await answer(scope | {"path": "/mcp"}, receive, send)

        self.app = app

    def trap(self, ref):
        return self._traps.setdefault(ref, Trap())

    def of(self, ref):
        return self._by_ref.get(ref, [])

    def record(self, write):
        self.writes.append(write)
        self._by_ref[write.ref].append(write)

    async def _list(self, context, params):
        tools = [{"name": name, "inputSchema": SCHEMA} for name in plan.TOOLS]
        return types.ListToolsResult(tools=tools)

    async def _over_mcp(self, context, params):
        meta = context.params["_meta"]
        ids = meta["orchestrator/idempotencyKey"], meta["orchestrator/runId"]
        await self._write(params.name, params.arguments, *ids, context.request)
        return types.CallToolResult(content=[{"type": "text", "text": "done"}])

    async def _over_http(self, request):
        tool, body = request.path_params["tool"], await request.json()
        arguments = body["args"] if plan.TOOLS[tool].executor == "callback" else body
        await self._write(tool, arguments, request.headers["idempotency-key"], None, request)
        return JSONResponse("done")

    async def _write(self, tool, arguments, key, run_id, request):
        ref, port = arguments["ref"], request.client.port
        self.record(write := Write(ref, tool, arguments, time.time(), key, run_id, port, True))
        try:
            if trap := self._traps.pop(ref, None):
                await trap.hold(write)
            await asyncio.sleep(arguments["seconds"])
        finally:
            write.is_open = False
