"""A turn late in a long session, beside the first turn of a new one."""

import asyncio
import json
import socket
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from uuid import uuid4

import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from benchmarks import figures, turns
from benchmarks.contenders.ours import ours
from benchmarks.scale import catalogue
from benchmarks.stack import Stack

TURNS = 200
_QUESTION = "Where is the order that I placed last week, and can it still be changed?"
_ANSWER = "It left the warehouse this morning and should be with you in two days. " * 5


class _Agent:
    """Makes one write in each turn and then answers. It counts the time that it takes."""

    seconds = 0.0

    async def answer(self, request: Request) -> Response:
        started = time.perf_counter()
        body, id = await request.json(), uuid4().hex
        run = {"threadId": body["threadId"], "runId": body["runId"]}
        step = {"type": "TEXT_MESSAGE_CHUNK", "messageId": id, "delta": _ANSWER}
        if body["messages"][-1]["role"] == "user":
            call = {"toolCallId": id, "toolCallName": "write", "delta": '{"text": "x"}'}
            step = {"type": "TOOL_CALL_CHUNK", **call}
        events = ({"type": "RUN_STARTED", **run}, step, {"type": "RUN_FINISHED", **run})
        stream = "".join(f"data: {json.dumps(event)}\n\n" for event in events)
        del body
        self.seconds += time.perf_counter() - started
        return Response(stream, media_type="text/event-stream")

    @asynccontextmanager
    async def serving(self) -> AsyncIterator[str]:
        app = Starlette(routes=[Route("/", self.answer, methods=["POST"])])
        server = uvicorn.Server(uvicorn.Config(app, log_level="error"))
        with socket.create_server(("127.0.0.1", 0)) as listener:
            task = asyncio.create_task(server.serve([listener]))
            try:
                yield f"http://127.0.0.1:{listener.getsockname()[1]}/"
            finally:
                server.should_exit = True
                await task


async def measure(stack: Stack, rounds: int) -> None:
    agent = _Agent()
    async with (
        agent.serving() as url,
        stack.orchestrator("sessions") as it,
        ours(it, stack.peer_url) as serve,
    ):
        await serve.request("/api/agents", {"name": "clerk", "agUiUrl": url})
        await serve.request("/api/grants", catalogue.grant("write", "clerk"))

        async def turn(session: str | None) -> float:
            body = {"agentId": "clerk", "input": _QUESTION, "sessionId": session or uuid4().hex}
            started, agent.seconds = time.perf_counter(), 0
            run = await serve.request("/api/runs?wait=120", body)
            assert run["output"] == _ANSWER, run
            return (time.perf_counter() - started - agent.seconds) * 1000

        # The session grows while it is measured, so its median turn is the one named.
        for _ in range(TURNS - turns.WARM_UP - rounds // 2):
            await turn("long")
        sessions = {"The first turn": None, f"Turn {TURNS}": "long"}
        title = "A turn, less the agent's own time, ms"
        first, late = (await turns.alternate(title, sessions, turn, rounds, turns.WARM_UP)).values()
    figures.verdict("times the first turn", late / first, at_most=1.3)
