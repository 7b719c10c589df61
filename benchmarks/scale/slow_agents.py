"""What agents cost that take their time and stream, as real ones do."""

import asyncio
import statistics
import subprocess
import sys
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from uuid import uuid4

import httpx
import psutil

from benchmarks import figures, peers, turns
from benchmarks.contenders.ours import ours
from benchmarks.stack import Stack

AT_ONCE, CROWD = 20, 200
_REPEATED = """select (select count(*) from turns where attempt > segment)
    + (select count(*) from calls where attempt > 1 or maybe_ran)"""


async def measure(stack: Stack, rounds: int) -> None:
    async with (
        stack.orchestrator("slow") as it,
        ours(it, stack.peer_url) as serve,
        httpx.AsyncClient(timeout=180, limits=httpx.Limits(max_connections=None)) as http,
    ):
        await serve.request(
            "/api/agents", {"name": "writer", "agUiUrl": f"{stack.peer_url}/writer"}
        )
        await turns.turns_a_second(serve)
        instant = await _cpu_of_each(_servers, partial(turns.time_turn, "write 1", serve))
        slow = await _cpu_of_each(_servers, partial(turns.time_turn, "slow 1", serve))
        print(f"\nCPU for a turn, ms: {instant:.0f} if all answer at once, {slow:.0f} if in 3 s")
        figures.verdict("times the instant turn's", slow / instant, at_most=2)

        with _relay(f"{stack.peer_url}/writer") as (relay, url):
            governed = partial(_stream, serve.http, "/api/agents/writer/ag-ui")
            relayed = partial(_stream, http, url)
            await asyncio.gather(governed(), relayed())
            own, bare = (
                await _cpu_of_each(_servers, governed),
                await _cpu_of_each(lambda: [relay], relayed),
            )
            print(f"\nCPU for a {peers.WORDS}-word answer, ms: {own:.0f}, a relay {bare:.0f}")
            figures.verdict("times the relay's", own / bare, at_most=2)

            own, bare = await _first_word(governed), await _first_word(relayed)
            print(f"\nFirst word of {CROWD} streams, median ms: {own:.0f}, a relay {bare:.0f}")
            figures.verdict("times the relay's", own / bare, at_most=3)

        await asyncio.gather(*(turns.time_turn("slow 1", serve) for _ in range(CROWD)))
        async with it.database() as database:
            repeated = await database.fetchval(_REPEATED)
        print(f"\nAfter these and {CROWD} slow runs at once")
        figures.verdict("segments and calls that ran twice", repeated, at_most=0)


async def _stream(http: httpx.AsyncClient, url: str) -> float:
    """Reads a whole answer, and returns the milliseconds until its first word."""
    id, started, first, text = uuid4().hex, time.perf_counter(), 0.0, ""
    body = {"threadId": id, "runId": id, "messages": [{"id": id, "role": "user", "content": "Go"}]}
    async with http.stream("POST", url, json=body) as response:
        async for chunk in response.aiter_text():
            text += chunk
            if not first and peers.FIRST_TOKEN in text:
                first = time.perf_counter()
    assert "RUN_FINISHED" in text, text[-500:]
    return (first - started) * 1000


async def _first_word(stream: Callable[[], Awaitable[float]]) -> float:
    return statistics.median(await asyncio.gather(*(stream() for _ in range(CROWD))))


async def _cpu_of_each(
    processes: Callable[[], Iterable[psutil.Process]], once: Callable[[], Awaitable[float]]
) -> float:
    await asyncio.sleep(2)  # for earlier work to be sealed
    before = _cpu_seconds(processes())
    await asyncio.gather(*(once() for _ in range(AT_ONCE)))
    await asyncio.sleep(1)
    return (_cpu_seconds(processes()) - before) * 1000 / AT_ONCE


def _servers() -> Iterator[psutil.Process]:
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            if process.name() in ("orchestrator", "temporal", "postgres"):
                yield process


def _cpu_seconds(processes: Iterable[psutil.Process]) -> float:
    total = 0.0
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


@contextmanager
def _relay(agent_url: str) -> Iterator[tuple[psutil.Process, str]]:
    command = [sys.executable, "-m", "benchmarks.relay", agent_url]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout
        try:
            yield psutil.Process(process.pid), f"http://127.0.0.1:{int(process.stdout.readline())}"
        finally:
            process.terminate()
