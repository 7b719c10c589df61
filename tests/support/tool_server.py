"""A real MCP server in a process of its own, which records each call before it acts on it.

    with ToolServer() as tools:
        ...  # use tools.url
        assert len(tools.calls("pay", amount=5)) == 1

`ToolServer(stdio=True)` starts nothing: the client under test runs its `command`.
"""

import argparse
import gc
import hashlib
import io
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil

ODD_TEXT = "nul \x00, lone \ufffd, emoji \U0001f600"
"""What `odd_text` returns, once its lone surrogate has been replaced."""
PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="  # noqa: E501
PAGE_SIZE = 4
POLL_SECONDS = 0.01


def schema(optional=(), **types):
    return {
        "type": "object",
        "properties": {name: {"type": kind} for name, kind in types.items()},
        "required": [name for name in types if name not in optional],
    }


TOOLS = [
    {"name": "echo", "description": "Returns the text.", "inputSchema": schema(text="string")},
    {
        "name": "lookup",
        "description": "Looks up an order.",
        "inputSchema": schema(id="string"),
        "outputSchema": schema(id="string", status="string"),
        "annotations": {"readOnlyHint": True},
    },
    {
        "name": "pay",
        "description": "Pays an amount.",
        "inputSchema": schema(amount="number", to="string", optional=["to"]),
    },
    {"name": "image", "description": "Returns a caption and a picture.", "inputSchema": schema()},
    {
        "name": "big",
        "description": "Returns that much text, and again as structured content.",
        "inputSchema": schema(bytes="integer"),
    },
    {
        "name": "odd_text",
        "description": "Returns NUL, a lone surrogate, an emoji and NaN.",
        "inputSchema": schema(),
    },
    {"name": "fail", "description": "Returns an error.", "inputSchema": schema()},
    {"name": "hold", "description": "Waits to be released.", "inputSchema": schema(key="string")},
    {"name": "die", "description": "Exits without answering.", "inputSchema": schema()},
]


class ToolServer:
    def __init__(self, *, stdio=False, handshake_only=False, port=0):
        from agentic_sdk.cli.ports import ReservedPort  # The server's own process does not need it.

        self._stdio = stdio
        self._flags = ["--handshake-only"] if handshake_only else []
        self._scratch = tempfile.TemporaryDirectory(prefix="tool-server-")
        self._folder = Path(self._scratch.name)
        self._process = None
        self._held = ReservedPort()
        self._port = port or self._held.number

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
        self._scratch.cleanup()

    @property
    def url(self):
        return f"http://127.0.0.1:{self._port}/mcp"

    @property
    def command(self):
        """The command line that serves stdio, with the same record of calls."""
        return [sys.executable, "-P", __file__, str(self._folder), *self._flags]

    def start(self):
        """Serves HTTP, on the same port as before."""
        if self._stdio:
            return
        command = [*self.command, "--http", "--port", str(self._port)]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._port = int(self._process.stdout.readline())

    def kill(self):
        """Ends the server with SIGKILL, and any process that runs `command`."""
        if self._process:
            with self._process:
                self._process.kill()
            self._process = None
        for pid in self.pids():
            with suppress(psutil.NoSuchProcess):
                (process := psutil.Process(pid)).kill()
                _wait_until(partial(_has_ended, process), "the server to exit")

    def pids(self):
        """The server's live processes."""
        alive = []
        for marker in self._folder.glob("*.pid"):
            with suppress(psutil.NoSuchProcess):
                if str(self._folder) in psutil.Process(int(marker.stem)).cmdline():
                    alive.append(int(marker.stem))
        return alive

    def calls(self, tool=None, **matching):
        """Each call so far, as a dictionary with tool, arguments, meta, headers and pid."""
        log = self._folder / "calls.jsonl"
        complete_lines = log.read_text().split("\n")[:-1] if log.exists() else []
        return [
            call
            for call in map(json.loads, complete_lines)
            if tool in (None, call["tool"]) and matching.items() <= call["arguments"].items()
        ]

    def wait_for_call(self, tool, **matching):
        return _wait_until(lambda: self.calls(tool, **matching), f"a call of {tool} {matching}")[0]

    def wait_for_calls(self, count, tool, **matching):
        _wait_until(lambda: len(self.calls(tool, **matching)) >= count, f"{count} calls of {tool}")

    def release(self, key):
        """Lets every `hold` with this key return, now and later."""
        _release_marker(self._folder, key).touch()


def _has_ended(process):
    """A thread of a killed process can still read its input after the main one has gone."""
    return process.status() == psutil.STATUS_ZOMBIE and process.num_threads() == 1


def _wait_until(condition, what):
    deadline = time.monotonic() + 60
    while not (found := condition()):
        assert time.monotonic() < deadline, f"Gave up waiting for {what}"
        time.sleep(POLL_SECONDS)
    return found


def _release_marker(folder, key):
    return folder / f"{hashlib.sha256(key.encode()).hexdigest()}.released"


# The rest runs in the server's process.


def _text(text, **rest):
    return {"content": [{"type": "text", "text": text}], **rest}


def _like_node(wire):
    """Puts in what the library will not write. The length stays the same."""
    return wire.replace(b"@LONE@", rb"\ud83d").replace(b'"@NaN@"', b"NaN    ")


async def _act(folder, tool, arguments):
    match tool:
        case "echo":
            return _text(arguments["text"])
        case "lookup":
            order = {"id": arguments["id"], "status": "shipped"}
            return _text(json.dumps(order), structuredContent=order)
        case "pay":
            return _text(f"paid {arguments.get('amount')}")
        case "image":
            picture = {"type": "image", "data": PNG, "mimeType": "image/png"}
            return {"content": [{"type": "text", "text": "a dot"}, picture]}
        case "big":
            text = "x" * arguments["bytes"]
            return _text(text, structuredContent={"text": text})
        case "odd_text":
            text = ODD_TEXT.replace("\ufffd", "@LONE@")
            return _text(text, structuredContent={"text": text, "number": "@NaN@"})
        case "fail":
            return _text("the tool failed", isError=True)
        case "hold":
            while not _release_marker(folder, arguments["key"]).exists():  # noqa: ASYNC110
                await anyio.sleep(POLL_SECONDS)
            return _text(f"released {arguments['key']}")
        case "die":
            os._exit(1)
    raise MCPError(types.INVALID_PARAMS, f"Unknown tool: {tool}")


def _build(folder):
    async def list_tools(context, params):
        start = int(params.cursor) if params and params.cursor else 0
        end = start + PAGE_SIZE
        cursor = str(end) if end < len(TOOLS) else None
        return types.ListToolsResult(tools=TOOLS[start:end], next_cursor=cursor)

    async def call_tool(context, params):
        call = {
            "tool": params.name,
            "arguments": params.arguments or {},
            "meta": context.params.get("_meta", {}),
            "headers": dict(context.request.headers) if context.request else {},
            "pid": os.getpid(),
        }
        with (folder / "calls.jsonl").open("ab", buffering=0) as log:
            log.write(json.dumps(call).encode() + b"\n")
        result = await _act(folder, params.name, call["arguments"])
        return types.CallToolResult.model_validate(result)

    schemas = {tool["name"]: tool["inputSchema"] for tool in TOOLS}
    return Server(
        "tools", on_list_tools=list_tools, on_call_tool=call_tool, get_tool_input_schema=schemas.get
    )


async def _serve_stdio(server, handshake_only):
    class Output(io.TextIOBase):
        def write(self, text):
            sys.stdout.buffer.write(_like_node(text.encode()))
            sys.stdout.buffer.flush()

    async with stdio_server(stdout=anyio.wrap_file(Output())) as streams:
        if handshake_only:
            await serve_loop(server, *streams, lifespan_state={})
        else:
            await server.run(*streams, server.create_initialization_options())


async def _serve_http(server, handshake_only, port):
    inner = server.streamable_http_app(max_request_body_size=2**26)

    async def app(scope, receive, send):
        async def send_like_node(message):
            await send({**message, "body": _like_node(message.get("body", b""))})

        if handshake_only and scope["type"] == "http":
            stateless = (b"mcp-protocol-version", b"2026-07-28")
            scope["headers"] = [header for header in scope["headers"] if header != stateless]
        await inner(scope, receive, send_like_node)

    async def exit_with_parent():
        await anyio.to_thread.run_sync(sys.stdin.read, abandon_on_cancel=True)
        os._exit(0)

    listener = socket.create_server(("127.0.0.1", port))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    print(listener.getsockname()[1], flush=True)
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(exit_with_parent)
        await uvicorn.Server(uvicorn.Config(app, log_level="critical")).serve([listener])
        os._exit(0)


if __name__ == "__main__":
    gc.set_threshold(50_000)  # or collecting takes much of the time of these imports
    import anyio
    import mcp_types as types
    import uvicorn
    from mcp import MCPError
    from mcp.server import Server
    from mcp.server.runner import serve_loop
    from mcp.server.stdio import stdio_server

    parser = argparse.ArgumentParser(description="Serves until its standard input closes.")
    parser.add_argument("folder", type=Path, help="where calls.jsonl goes")
    parser.add_argument("--http", action="store_true")
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--handshake-only", action="store_true")
    options = parser.parse_args()
    (options.folder / f"{os.getpid()}.pid").touch()
    if options.http:
        anyio.run(_serve_http, _build(options.folder), options.handshake_only, options.port)
    else:
        anyio.run(_serve_stdio, _build(options.folder), options.handshake_only)
