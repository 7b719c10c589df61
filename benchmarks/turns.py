"""The contenders, taking turns in a shuffled order, so that a noisy moment falls on all alike."""

import asyncio
import statistics
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AsyncExitStack
from functools import partial
from random import Random
from typing import TypeAlias, TypeVar
from uuid import uuid4

import httpx

from benchmarks import figures, peers
from benchmarks.contenders import Contender
from benchmarks.contenders.langgraph import langgraph
from benchmarks.contenders.no_engine import NoEngine, calls
from benchmarks.contenders.ours import Ours, ours
from benchmarks.contenders.plain_temporal import plain_temporal
from benchmarks.stack import Stack

T = TypeVar("T")
Medians: TypeAlias = dict[str, float]

SERVE, PLAIN, GRAPH = "orchestrator serve", "Plain Temporal", "LangGraph"
TUNED = "Tuned Temporal"
WARM_UP, AT_ONCE, TURNS_EACH, BURSTS = 5, 32, 4, 3
# A contender may go on working after it has answered, and the next should not pay for that.
_SETTLE_SECONDS, _SETTLE_AFTER_BURST = 0.03, 2


async def compare(stack: Stack, rounds: int) -> dict[str, Medians]:
    async with AsyncExitStack() as running:
        enter = running.enter_async_context
        direct = await enter(calls(stack.peer_url))
        untuned = running.enter_context(stack.untuned_temporal())
        serve = await enter(ours(await enter(stack.orchestrator("serve")), stack.peer_url))
        split = await enter(stack.orchestrator("split", split=True))
        contenders: dict[str, Contender] = {
            SERVE: serve,
            "orchestrator api and worker": await enter(ours(split, stack.peer_url)),
            PLAIN: await enter(plain_temporal(untuned, direct, eager=False)),
            TUNED: await enter(plain_temporal(stack.temporal_address, direct, eager=True)),
            GRAPH: await enter(langgraph(await stack.new_database("langgraph"), direct)),
            "No engine": NoEngine(direct),
        }
        results: dict[str, Medians] = {}
        timings: list[tuple[str, Callable[[Contender], Awaitable[float]], str, float]] = [
            ("A turn with one tool, ms", partial(time_turn, "write 1"), TUNED, 0.6),
            ("Five tools in sequence, ms", partial(time_turn, "write 5"), TUNED, 0.5),
            ("Approval to answer, ms", time_approval, TUNED, 0.75),
            ("Five read-only tools in sequence, ms", partial(time_turn, "read 5"), GRAPH, 4),
        ]
        for title, once, rival, most in timings:
            results[title] = it = await alternate(title, contenders, once, rounds, WARM_UP)
            figures.verdict(f"times {rival}", it[SERVE] / it[rival], at_most=most)
        title = f"Turns a second, {AT_ONCE} at once"
        results[title] = it = await alternate(
            title, contenders, turns_a_second, BURSTS, 0, _SETTLE_AFTER_BURST
        )
        figures.verdict(f"times {TUNED}", it[SERVE] / it[TUNED], at_least=1.6)
        await _first_tokens(serve, stack.peer_url, rounds)
    return results


async def alternate(
    title: str,
    contenders: Mapping[str, T],
    once: Callable[[T], Awaitable[float]],
    rounds: int,
    warm_up: int,
    settle_seconds: float = _SETTLE_SECONDS,
) -> Medians:
    samples: dict[str, list[float]] = {name: [] for name in contenders}
    order = Random(1)
    for _ in range(warm_up + rounds):
        for name in order.sample(list(contenders), len(contenders)):
            samples[name].append(await once(contenders[name]))
            await asyncio.sleep(settle_seconds)
    figures.heading(title)
    for name, taken in samples.items():
        figures.row(name, taken[warm_up:])
    return {name: statistics.median(taken[warm_up:]) for name, taken in samples.items()}


async def _timed(answering: Awaitable[str]) -> float:
    started = time.perf_counter()
    answer = await answering
    assert answer == "x", answer
    return (time.perf_counter() - started) * 1000


async def time_turn(script: str, contender: Contender) -> float:
    return await _timed(contender.turn(script))


async def time_approval(contender: Contender) -> float:
    approve = await contender.until_approval("guarded 1")
    await asyncio.sleep(0.1)  # nobody approves before the engine has come to rest
    return await _timed(approve())


async def turns_a_second(contender: Contender) -> float:
    async def one_caller() -> None:
        for _ in range(TURNS_EACH):
            await time_turn("write 1", contender)

    started = time.perf_counter()
    await asyncio.gather(*(one_caller() for _ in range(AT_ONCE)))
    return AT_ONCE * TURNS_EACH / (time.perf_counter() - started)


async def _first_tokens(serve: Ours, peer_url: str, rounds: int) -> None:
    async with httpx.AsyncClient(base_url=peer_url, trust_env=False) as direct:
        ways = {SERVE: (serve.http, "/api/agents/talker/ag-ui"), "The agent": (direct, "/talker")}
        it = await alternate("First token, ms", ways, _first_token, rounds, WARM_UP)
    figures.verdict("ms later than from the agent", it[SERVE] - it["The agent"], at_most=50)


async def _first_token(way: tuple[httpx.AsyncClient, str]) -> float:
    (http, path), id = way, uuid4().hex
    body = {"threadId": id, "runId": id, "messages": [{"id": id, "role": "user", "content": "Go"}]}
    started = time.perf_counter()
    async with http.stream("POST", path, json=body) as response:
        seen = [
            time.perf_counter() async for text in response.aiter_text() if peers.FIRST_TOKEN in text
        ]
    return (seen[0] - started) * 1000
