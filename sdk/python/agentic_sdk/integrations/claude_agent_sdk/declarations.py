"""Lists the tools that a set of options gives Claude, for registering."""

import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import anyio
from claude_agent_sdk import ClaudeAgentOptions
from mcp import ClientSession, StdioServerParameters, stdio_client
from mcp.client import sse, streamable_http
from mcp.shared.memory import create_client_server_memory_streams
from mcp.types import PaginatedRequestParams

from agentic_sdk.integrations._common import declaration, run_apart
from agentic_sdk.integrations.claude_agent_sdk.hooks import CONTROL_TOOLS
from agentic_sdk.integrations.claude_agent_sdk.servers import tool_name
from agentic_sdk.starter.configuration import resources

_DEFAULT_TOOLS = (
    "Bash",
    "Edit",
    "Glob",
    "Grep",
    "NotebookEdit",
    "Read",
    "WebFetch",
    "WebSearch",
    "Write",
)
_LISTING_SECONDS = 60
_REPORT_SECONDS = 3600


def tools_of(options: object) -> list[dict[str, Any]] | None:
    """Declares the built-in tools of a `ClaudeAgentOptions`, and those of its MCP servers."""
    if not isinstance(options, ClaudeAgentOptions):
        return None
    tools = _built_in(options)
    for name, config in _servers(options).items():
        try:
            tools += run_apart(_list_tools(name, config))
        except Exception as error:
            raise ValueError(
                f"The MCP server {name!r} did not list its tools. Check its entry in "
                "mcp_servers, and that it is running."
            ) from error
    # Claude Code may put its own question to the user after the orchestrator has allowed a call.
    return [{"timeoutSeconds": _REPORT_SECONDS} | tool for tool in tools]


def _built_in(options: ClaudeAgentOptions) -> list[dict[str, Any]]:
    # Names are shared with `agentic hook claude-code`, so the declarations must be the same.
    known = {tool["name"]: tool for tool in resources()["tools"]}
    names = options.tools if isinstance(options.tools, list) else _DEFAULT_TOOLS
    return [
        {field: value for field, value in known[name].items() if field != "runsIn"}
        if name in known
        else declaration(name, f"Claude Code's {name} tool.", {"type": "object"})
        for name in names
        if name not in CONTROL_TOOLS and name not in options.disallowed_tools
    ]


def _servers(options: ClaudeAgentOptions) -> dict[str, Any]:
    if isinstance(options.mcp_servers, dict):
        return options.mcp_servers
    text = str(options.mcp_servers)
    if not text.lstrip().startswith("{"):
        text = Path(options.cwd or ".", text).read_text()
    return dict(json.loads(text)["mcpServers"])


async def _list_tools(server: str, config: dict[str, Any]) -> list[dict[str, Any]]:
    tools, cursor = [], None
    with anyio.fail_after(_LISTING_SECONDS):
        async with _connect(config) as streams, ClientSession(streams[0], streams[1]) as session:
            await session.initialize()
            while True:
                listed = await session.list_tools(params=PaginatedRequestParams(cursor=cursor))
                page = listed.model_dump(by_alias=True)
                tools += page["tools"]
                if not (cursor := page["nextCursor"]):
                    break
    return [
        declaration(tool_name(server, tool["name"]), tool["description"], tool["inputSchema"])
        for tool in tools
    ]


def _connect(config: dict[str, Any]) -> Any:
    match config.get("type", "stdio"):
        case "sdk":
            return _in_process(config["instance"])
        case "sse":
            return sse.sse_client(config["url"], headers=config.get("headers"))
        case "http":
            return _over_http(config)
        case _:
            return stdio_client(StdioServerParameters.model_validate(config))


@asynccontextmanager
async def _over_http(config: dict[str, Any]) -> AsyncIterator[Any]:
    # mcp 1 and mcp 2 need clients of different HTTP libraries, and this makes the right one.
    async with (
        streamable_http.create_mcp_http_client(config.get("headers")) as http,  # type: ignore[attr-defined]
        streamable_http.streamable_http_client(config["url"], http_client=http) as streams,
    ):
        yield streams


@asynccontextmanager
async def _in_process(server: Any) -> AsyncIterator[Any]:
    async with (
        create_client_server_memory_streams() as (client, (read, write)),
        anyio.create_task_group() as tasks,
    ):
        tasks.start_soon(server.run, read, write, server.create_initialization_options())
        yield client
        tasks.cancel_scope.cancel()
