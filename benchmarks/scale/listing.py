"""Lists over a small and a large history, which is one approved run copied in SQL."""

import time
from functools import partial

import asyncpg

from benchmarks import figures, turns
from benchmarks.contenders.ours import Ours, ours
from benchmarks.stack import Installation, Stack

FEW, MANY = 100_000, 1_000_000
_IDS = ("id", "run_id", "root_run_id", "session_id")
_LISTS = (
    "/api/runs",
    "/api/runs?status=failed",
    "/api/surfaces",
    "/api/surfaces?status=pending",
    "/api/audit?order=desc",
    "/api/audit?type=surface:expire",
    "/api/audit?runId={run}",
)


async def measure(stack: Stack, rounds: int) -> None:
    async with (
        stack.orchestrator("short") as short,
        stack.orchestrator("long") as long,
        ours(short, stack.peer_url) as few,
        ours(long, stack.peer_url) as many,
    ):
        sizes = {
            f"{FEW:,} events": (few, await _fill(short, few, FEW)),
            f"{MANY:,} events": (many, await _fill(long, many, MANY)),
        }
        for path in _LISTS:
            title, once = f"GET {path}, ms", partial(_list, path)
            less, more = (await turns.alternate(title, sizes, once, rounds, turns.WARM_UP)).values()
            figures.verdict(f"times the time at {FEW:,}", more / less, at_most=2)


async def _fill(it: Installation, serve: Ours, events: int) -> str:
    await (await serve.until_approval("guarded 1"))()
    async with it.database() as database:
        each = await database.fetchval("select count(*) from audit_events where run_id is not null")
        async with database.transaction():
            for table, run_id in (
                ("runs", "id"),
                ("turns", "run_id"),
                ("surfaces", "run_id"),
                ("audit_events", "run_id"),
            ):
                await _copy(database, table, run_id, events // each)
            await database.execute("delete from audit_unsealed")  # sealing is not what is timed
        await database.execute("vacuum analyze")
        return str(await database.fetchval("select id from runs order by seq limit 1"))


async def _copy(database: asyncpg.Connection, table: str, run_id: str, copies: int) -> None:
    described = (await database.prepare(f"select * from {table}")).get_attributes()
    columns = [column.name for column in described if column.name != "seq"]
    copied = (f"{name} || '-' || copy" if name in _IDS else f'"{name}"' for name in columns)
    await database.execute(
        f"insert into {table} ({', '.join(columns)}) select {', '.join(copied)} "
        f"from generate_series(1, {copies}) copy, {table} where {run_id} is not null order by copy"
    )


async def _list(path: str, where: tuple[Ours, str]) -> float:
    serve, run_id = where
    started = time.perf_counter()
    await serve.request(path.format(run=run_id))
    return (time.perf_counter() - started) * 1000
