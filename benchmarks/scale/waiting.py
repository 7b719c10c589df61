"""Turns while many runs wait for people, and while many readers follow them."""

import asyncio
import statistics
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial

import psutil

from benchmarks import figures, turns
from benchmarks.contenders.ours import Ours, ours
from benchmarks.stack import Installation, Stack
from orchestrator.infra.db.database import POOL_SIZE

FEW, MANY, STREAMS = 1_000, 10_000, 1_000
_TIMINGS: dict[str, Callable[[Ours], Awaitable[float]]] = {
    "A turn": partial(turns.time_turn, "write 1"),
    "An approval": turns.time_approval,
}


async def measure(stack: Stack, rounds: int) -> None:
    async with stack.orchestrator("waiting") as it, ours(it, stack.peer_url) as serve:
        await serve.turn("write 1")
        figures.heading("Waiting runs and open streams, ms")
        figures.verdict("MB of our process, idle", _megabytes(it), at_most=300)
        idle = await _timings(serve, "idle", rounds)
        run_ids = await _leave_waiting(serve, FEW)
        await _timings(serve, f"{FEW:,} waiting", rounds)
        memory = _megabytes(it)
        await _leave_waiting(serve, MANY - FEW)
        many = await _timings(serve, f"{MANY:,} waiting", rounds)
        for name, median in many.items():
            figures.verdict(f"{name}, times the idle one", median / idle[name], at_most=1.2)
        grown = f"memory, times the {memory:.0f} MB with {FEW:,}"
        figures.verdict(grown, _megabytes(it) / memory, at_most=1.2)
        # Last, or what the readers took would be counted as the waiting runs' memory.
        async with _following(it, run_ids[:STREAMS]):
            connections, megabytes = await _connections(it), _megabytes(it)
            print(f"  {STREAMS:,} readers: {connections} database connections, {megabytes:.0f} MB")
            read = await _timings(serve, f"{STREAMS:,} streams", rounds)
        figures.verdict("times slower with streams", read["A turn"] / many["A turn"], at_most=1.5)


async def _timings(serve: Ours, label: str, rounds: int) -> dict[str, float]:
    await asyncio.sleep(5)  # for the audit trail to be sealed
    medians = {}
    for name, once in _TIMINGS.items():
        # These sizes cannot alternate, so each timing must outlast noise and the periodic jobs.
        taken = [await once(serve) for _ in range(turns.WARM_UP + 10 * rounds)][turns.WARM_UP :]
        figures.row(f"{name}, {label}", taken)
        medians[name] = statistics.median(taken)
    return medians


async def _leave_waiting(serve: Ours, count: int) -> list[str]:
    to_start, run_ids = iter(range(count)), []

    async def one_caller() -> None:
        for _ in to_start:
            run = await serve.start("guarded 1")
            assert run["status"] == "awaiting_input", run
            run_ids.append(run["id"])

    await asyncio.gather(*(one_caller() for _ in range(16)))
    return run_ids


@asynccontextmanager
async def _following(it: Installation, run_ids: list[str]) -> AsyncIterator[None]:
    """On bare sockets, since a client's pool of this size would slow the timed requests."""
    host, _, port = it.url.removeprefix("http://").partition(":")
    writers = []
    for run_id in run_ids:
        reader, writer = await asyncio.open_connection(host, int(port))
        writers.append(writer)
        request = f"GET /api/runs/{run_id}/events HTTP/1.1\r\nHost: {host}\r\n"
        writer.write(f"{request}Authorization: Bearer {it.token}\r\n\r\n".encode())
        await reader.readuntil(b"RUN_STARTED")
    yield
    # More readers than the pool has connections, all still open, and turns went through.
    assert len(psutil.Process(it.pids[0]).net_connections()) > len(run_ids) > POOL_SIZE
    for writer in writers:
        writer.close()


async def _connections(it: Installation) -> int:
    query = "select count(*) - 1 from pg_stat_activity where datname = current_database()"
    async with it.database() as database:
        return int(await database.fetchval(f"{query} and backend_type = 'client backend'"))


def _megabytes(it: Installation) -> float:
    return sum(psutil.Process(pid).memory_info().rss for pid in it.pids) / 1e6
