"""An AG-UI agent and an MCP tool that answer at once, in a process of their own.

The agent reads its script from the user's message, `TOOL COUNT`: it calls that tool so many times,
one after the other, and then answers.
"""

import json
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from uuid import uuid4

import uvicorn
from mcp.server import MCPServer
from starlette.requests import Request
from starlette.responses import Response

server = MCPServer("instant", log_level="ERROR")


@server.tool()
async def plain(text: str) -> str:
    return text


@server.tool()
async def guarded(text: str) -> str:
    return text


async def agent(request: Request) -> Response:
    body = await request.json()
    tool, count = body["messages"][0]["content"].split()
    id = uuid4().hex
    events: list[dict[str, Any]]
    if sum(message["role"] == "tool" for message in body["messages"]) < int(count):
        events = [
            {
                "type": "TOOL_CALL_CHUNK",
                "toolCallId": id,
                "toolCallName": tool,
                "delta": '{"text": "x"}',
            }
        ]
    else:
        events = [
            {
                "type": "TEXT_MESSAGE_CHUNK",
                "messageId": id,
                "delta": body["messages"][-1]["content"],
            }
        ]
    run = {"threadId": body["threadId"], "runId": body["runId"]}
    events = [{"type": "RUN_STARTED", **run}, *events, {"type": "RUN_FINISHED", **run}]
    stream = "".join(f"data: {json.dumps(event)}\n\n" for event in events)
    return Response(stream, media_type="text/event-stream")


@contextmanager
def running() -> Iterator[str]:
    """Gives the base address. The agent is at /ag-ui, and the tools at /mcp."""
    with subprocess.Popen([sys.executable, "-m", __name__], stdout=subprocess.PIPE) as process:
        assert process.stdout
        try:
            yield f"http://127.0.0.1:{int(process.stdout.readline())}"
        finally:
            process.terminate()


if __name__ == "__main__":
    app = server.streamable_http_app(stateless_http=True, json_response=True)
    app.add_route("/ag-ui", agent, methods=["POST"])
    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="error")).run([listener])
