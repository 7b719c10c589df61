"""The least that can stand between a client and an agent: it parses each event and forwards it."""

import json
import socket
import sys
from collections.abc import AsyncIterator

import httpx
import uvicorn
from httpx_sse import aconnect_sse
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

_http = httpx.AsyncClient(timeout=60, trust_env=False, limits=httpx.Limits(max_connections=None))


async def relay(request: Request) -> Response:
    body = await request.json()

    async def events() -> AsyncIterator[str]:
        async with aconnect_sse(_http, "POST", sys.argv[1], json=body) as source:
            async for frame in source.aiter_sse():
                yield f"data: {json.dumps(frame.json())}\n\n"

    return StreamingResponse(events(), media_type="text/event-stream")


if __name__ == "__main__":
    app = Starlette(routes=[Route("/", relay, methods=["POST"])])
    listener = socket.create_server(("127.0.0.1", 0), backlog=2048)
    print(listener.getsockname()[1], flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="error")).run([listener])
