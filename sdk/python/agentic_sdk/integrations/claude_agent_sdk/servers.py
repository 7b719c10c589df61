"""Keeps a `@governed` function behind an in-process MCP server from being asked about twice.

The server runs its tools in tasks of its own, which do not inherit the context of a hook.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from weakref import WeakSet

from claude_agent_sdk import ClaudeAgentOptions
from mcp.types import CallToolRequest

from agentic_sdk.calls import CallOptions, already_governed, call_context


@dataclass(eq=False)
class Permit:
    """A call that the orchestrator has allowed. It lasts while its hook holds on to it."""

    tool: str
    arguments: dict[str, Any]
    options: CallOptions


_permits: WeakSet[Permit] = WeakSet()
_watched: WeakSet[Any] = WeakSet()


def permit(tool: str, arguments: dict[str, Any], options: CallOptions) -> Permit:
    _permits.add(given := Permit(tool, arguments, options))
    return given


def tool_name(server: str, tool: str) -> str:
    """What Claude Code calls an MCP server's tool."""
    return re.sub(r"[^a-zA-Z0-9_-]", "_", f"mcp__{server}__{tool}")


def watch(options: ClaudeAgentOptions) -> None:
    configs: dict[str, Any] = options.mcp_servers if isinstance(options.mcp_servers, dict) else {}
    for name, config in configs.items():
        if (server := config.get("instance")) and server not in _watched:
            _watched.add(server)
            _wrap_calls(name, server)


def _wrap_calls(name: str, server: Any) -> None:
    if hasattr(server, "get_request_handler"):  # mcp 2
        if entry := server.get_request_handler("tools/call"):

            async def handle(context: Any, params: Any) -> Any:
                with _permitted(name, params):
                    return await entry.handler(context, params)

            server.add_request_handler("tools/call", entry.params_type, handle)
    elif handler := server.request_handlers.get(CallToolRequest):

        async def handle_request(request: Any) -> Any:
            with _permitted(name, request.params):
                return await handler(request)

        server.request_handlers[CallToolRequest] = handle_request


@contextmanager
def _permitted(server: str, params: Any) -> Iterator[None]:
    called = (tool_name(server, params.name), params.arguments or {})
    found = next((each for each in list(_permits) if (each.tool, each.arguments) == called), None)
    if found is None:
        yield
        return
    _permits.discard(found)
    inner: CallOptions = {**found.options, "key": None, "hook": None}
    with (
        call_context(**inner),
        already_governed(params.name),
    ):
        yield
