"""What one turn leaves behind and how much processor time it takes, to size a deployment from."""

import asyncio
from collections import Counter
from contextlib import suppress

import psutil
from temporalio.api.enums.v1 import EventType
from temporalio.client import Client

from benchmarks import turns
from benchmarks.contenders.ours import ours
from benchmarks.stack import Installation, Stack

BURSTS = 3


async def measure(stack: Stack, rounds: int) -> None:
    async with stack.orchestrator("footprint") as it, ours(it, stack.peer_url) as serve:
        await turns.turns_a_second(serve)
        before = await _totals(it)
        for _ in range(BURSTS):
            await turns.turns_a_second(serve)
        after = await _totals(it)
        print(f"\nFor each turn with one write, {turns.AT_ONCE} at once")
        for name in after:
            each = (after[name] - before[name]) / (BURSTS * turns.AT_ONCE * turns.TURNS_EACH)
            print(f"  {name:44}{each:10,.1f}")
        temporal = await Client.connect(stack.temporal_address, namespace=it.namespace)
        handle = temporal.get_workflow_handle((await serve.start("write 1"))["id"])
        await handle.result()
        events = (await handle.fetch_history()).events
        for name, count in Counter(EventType.Name(event.event_type) for event in events).items():
            print(f"  {name.removeprefix('EVENT_TYPE_').lower():44}{count:10}")


async def _totals(it: Installation) -> Counter[str]:
    await asyncio.sleep(3)  # for the audit trail to be sealed
    totals: Counter[str] = Counter()
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            if (name := process.name()) in ("orchestrator", "temporal", "postgres"):
                totals[f"processor time of {name}, ms"] += round(
                    sum(process.cpu_times()[:4]) * 1000
                )
    async with it.database() as database:
        for (table,) in await database.fetch("select relname from pg_stat_user_tables"):
            totals["rows"] += await database.fetchval(f'select count(*) from "{table}"')
        size = "select pg_database_size(current_database())"
        totals["bytes of tables and indexes"] = await database.fetchval(size)
        log = "select (pg_current_wal_lsn() - '0/0')::bigint"
        totals["bytes of write-ahead log"] = await database.fetchval(log)
        written = "select txid_snapshot_xmax(txid_current_snapshot())"
        totals["transactions that write"] = await database.fetchval(written)
    return totals
