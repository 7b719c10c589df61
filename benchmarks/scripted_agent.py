"""Serves an AG-UI agent in the benchmark's own process, so that the benchmark can time it."""

import asyncio
import json
import socket
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any
from uuid import uuid4

import uvicorn
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route


def reply(body: dict[str, Any], text: str = "", call: tuple[str, Any] | None = None) -> Response:
    """Answers the request with a call, given as a tool and its arguments, or else with text."""
    run, id = {"threadId": body["threadId"], "runId": body["runId"]}, uuid4().hex
    step = {"type": "TEXT_MESSAGE_CHUNK", "messageId": id, "delta": text}
    if call:
        step = {"type": "TOOL_CALL_CHUNK", "toolCallId": id, "toolCallName": call[0]}
        step["delta"] = json.dumps(call[1])
    events = ({"type": "RUN_STARTED", **run}, step, {"type": "RUN_FINISHED", **run})
    stream = "".join(f"data: {json.dumps(event)}\n\n" for event in events)
    return Response(stream, media_type="text/event-stream")


@asynccontextmanager
async def serving(routes: Sequence[Route]) -> AsyncIterator[str]:
    server = uvicorn.Server(uvicorn.Config(Starlette(routes=routes), log_level="error"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        task = asyncio.create_task(server.serve([listener]))
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/"
        finally:
            server.should_exit = True
            await task
