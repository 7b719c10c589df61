"""An AG-UI agent and an MCP tool that answer at once, in a process of their own.

The agent reads its script from the user's message, `TOOL COUNT`: it calls that tool so many times,
one after the other, and then answers with the last message that it got. With the tool `slow`,
the agent and the tool both take their time.
"""

import asyncio
import json
import socket
import subprocess
import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from typing import Any
from uuid import uuid4

import uvicorn
from mcp.server import MCPServer
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from benchmarks.features import agents

TOOLS = ("write", "read", "guarded")
FIRST_TOKEN = "Firstly"
SLOW_SECONDS = 3
WORDS, WORDS_A_SECOND = 500, 50

server = MCPServer("instant", log_level="ERROR")


async def echo(text: str) -> str:
    return text


async def slow(text: str) -> str:
    await asyncio.sleep(SLOW_SECONDS)
    return text


for name in TOOLS:
    server.add_tool(echo, name)
server.add_tool(slow)
server.add_tool(echo, structured_output=False)  # Sends its result once, as a function does.


def _frames(*events: dict[str, Any]) -> str:
    return "".join(f"data: {json.dumps(event)}\n\n" for event in events)


async def agent(request: Request) -> Response:
    body = await request.json()
    tool, count, *_ = body["messages"][0]["content"].split(maxsplit=2)
    if tool == "slow":
        await asyncio.sleep(SLOW_SECONDS)
    id, run = uuid4().hex, {"threadId": body["threadId"], "runId": body["runId"]}
    if sum(message["role"] == "tool" for message in body["messages"]) < int(count):
        call = {"toolCallId": id, "toolCallName": tool, "delta": '{"text": "x"}'}
        step = {"type": "TOOL_CALL_CHUNK", **call}
    else:
        said = body["messages"][-1]["content"]
        step = {"type": "TEXT_MESSAGE_CHUNK", "messageId": id, "delta": said}
    stream = _frames({"type": "RUN_STARTED", **run}, step, {"type": "RUN_FINISHED", **run})
    return Response(stream, media_type="text/event-stream")


async def counter(request: Request) -> Response:
    """Counts down through the tool from the number in the last message."""
    body = await request.json()
    left = int(body["messages"][-1]["content"])
    id, run = uuid4().hex, {"threadId": body["threadId"], "runId": body["runId"]}
    step = {"type": "TEXT_MESSAGE_CHUNK", "messageId": id, "delta": "x"}
    if left:
        call = {"toolCallId": id, "toolCallName": "read", "delta": f'{{"text": "{left - 1}"}}'}
        step = {"type": "TOOL_CALL_CHUNK", **call}
    stream = _frames({"type": "RUN_STARTED", **run}, step, {"type": "RUN_FINISHED", **run})
    return Response(stream, media_type="text/event-stream")


async def talker(request: Request) -> Response:
    """Gives its first token at once, and goes on for a while, as a model does."""
    body = await request.json()
    run = {"threadId": body["threadId"], "runId": body["runId"]}
    token = {"type": "TEXT_MESSAGE_CHUNK", "messageId": uuid4().hex, "delta": FIRST_TOKEN}

    async def stream() -> AsyncIterator[str]:
        yield _frames({"type": "RUN_STARTED", **run}, token)
        await asyncio.sleep(0.3)
        yield _frames({"type": "RUN_FINISHED", **run})

    return StreamingResponse(stream(), media_type="text/event-stream")


async def writer(request: Request) -> Response:
    """Streams a long answer, a word at a time."""
    body = await request.json()
    run = {"threadId": body["threadId"], "runId": body["runId"]}
    token = {"type": "TEXT_MESSAGE_CHUNK", "messageId": uuid4().hex, "delta": FIRST_TOKEN}

    async def stream() -> AsyncIterator[str]:
        yield _frames({"type": "RUN_STARTED", **run}, token)
        for _ in range(WORDS - 1):
            await asyncio.sleep(1 / WORDS_A_SECOND)
            yield _frames(token | {"delta": " word"})
        yield _frames({"type": "RUN_FINISHED", **run})

    return StreamingResponse(stream(), media_type="text/event-stream")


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
    app.add_route("/counter", counter, methods=["POST"])
    app.add_route("/talker", talker, methods=["POST"])
    app.add_route("/writer", writer, methods=["POST"])
    app.routes.extend(agents.ROUTES)
    listener = socket.create_server(("127.0.0.1", 0), backlog=2048)
    print(listener.getsockname()[1], flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="error", timeout_keep_alive=3600)).run([listener])
