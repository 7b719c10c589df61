"""A turn late in a long session, beside the first turn of a new one."""

import time
from uuid import uuid4

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from benchmarks import figures, turns
from benchmarks.contenders.ours import ours
from benchmarks.scale import catalogue
from benchmarks.scripted_agent import reply, serving
from benchmarks.stack import Stack

TURNS = 200
_QUESTION = "Where is the order that I placed last week, and can it still be changed?"
_ANSWER = "It left the warehouse this morning and should be with you in two days. " * 5


class _Agent:
    """Makes one write in each turn and then answers. It counts the time that it takes."""

    seconds = 0.0

    async def answer(self, request: Request) -> Response:
        started = time.perf_counter()
        body = await request.json()
        is_first = body["messages"][-1]["role"] == "user"
        response = reply(body, _ANSWER, ("write", {"text": "x"}) if is_first else None)
        del body
        self.seconds += time.perf_counter() - started
        return response


async def measure(stack: Stack, rounds: int) -> None:
    agent = _Agent()
    async with (
        serving([Route("/", agent.answer, methods=["POST"])]) as url,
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
