"""The tool server. It is never killed, and a write counts as made the moment it arrives."""

import asyncio
import time
from concurrent.futures import Future
from dataclasses import dataclass

import mcp_types as types
from mcp.server import Server

from tests.support.tool_server import schema

IDEMPOTENT = {"pay": False, "reserve": True}
_SCHEMA = schema(ref="string", amount="integer", seconds="number")


@dataclass
class Write:
    tool: str
    arguments: dict
    key: str
    run_id: str
    port: int
    """The sender's end of the connection."""
    at: float
    is_open: bool = True


class Trap:
    """Keeps one write unanswered, so that a fault is sure to land in the middle of it."""

    def __init__(self):
        self.caught, self.released = Future(), Future()
        self.released.set_running_or_notify_cancel()  # a caller that hangs up cannot cancel it


class Witness:
    def __init__(self):
        self.writes = []
        self._traps = {}
        server = Server("witness", on_list_tools=self._list, on_call_tool=self._write)
        self.app = server.streamable_http_app()

    def trap(self, ref):
        return self._traps.setdefault(ref, Trap())

    def of(self, ref):
        return [write for write in self.writes if write.arguments["ref"] == ref]

    async def _list(self, context, params):
        tools = [{"name": name, "inputSchema": _SCHEMA} for name in IDEMPOTENT]
        return types.ListToolsResult(tools=tools)

    async def _write(self, context, params):
        meta = context.params["_meta"]
        write = Write(
            params.name,
            params.arguments,
            meta["orchestrator/idempotencyKey"],
            meta["orchestrator/runId"],
            context.request.client.port,
            time.time(),
        )
        self.writes.append(write)
        try:
            if trap := self._traps.pop(write.arguments["ref"], None):
                trap.caught.set_result(write)
                await asyncio.wrap_future(trap.released)
            await asyncio.sleep(write.arguments["seconds"])
        finally:
            write.is_open = False
        return types.CallToolResult(content=[{"type": "text", "text": "done"}])
