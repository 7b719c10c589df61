"""A decision that reads a total, after few and after many calls under its key."""

import time

from benchmarks import figures, turns
from benchmarks.contenders.ours import Ours, ours
from benchmarks.stack import Installation, Stack

FEW, MANY = 10, 1_000_000
_TOTAL = {"name": "writes", "tools": ["write"], "per": ["args.text"], "windowSeconds": 86_400}
_RULE = (
    'forbid (principal, action == Action::"write", resource) '
    "when { context.totals.writes > 2000000 };"
)
_CALL = {"agentId": "agent", "tool": "write", "arguments": {"text": "x"}}
# Copies the entry of one real call over the 23 hours before it.
_COPY = """
    insert into total_entries (call_id, key, amount, series, tool, at, running)
    select gen_random_uuid(), key, amount, series, tool,
        at - interval '23 hours' * (($1 - n)::float / $1), n
    from total_entries, generate_series(1, $1::int - 1) n
"""


async def measure(stack: Stack, rounds: int) -> None:
    async with (
        stack.orchestrator("few") as small,
        stack.orchestrator("many") as large,
        ours(small, stack.peer_url) as few,
        ours(large, stack.peer_url) as many,
    ):
        await _fill(small, few, FEW)
        await _fill(large, many, MANY)
        sizes = {f"{FEW} past calls": few, f"{MANY:,}": many}
        for title, once in (("A decision over HTTP", _decide), ("A turn with one call", _turn)):
            heading = f"{title}, with a total, ms"
            less, more = (
                await turns.alternate(heading, sizes, once, rounds, turns.WARM_UP)
            ).values()
            figures.verdict(f"times the time with {FEW}", more / less, at_most=2)


async def _fill(installation: Installation, serve: Ours, count: int) -> None:
    resources = {"totals": [_TOTAL], "policies": [{"name": "writes", "cedar": _RULE}]}
    await serve.request("/api/apply", {"resources": resources})
    await _turn(serve)
    async with installation.database() as database:
        await database.execute("update total_entries set running = $1", count)
        await database.execute(_COPY, count)
        await database.execute("analyze total_entries")
    explanation = await serve.request("/api/decisions/explain", _CALL)
    assert explanation["facts"]["totals"]["writes"] == count + 1, explanation


async def _decide(serve: Ours) -> float:
    started = time.perf_counter()
    explanation = await serve.request("/api/decisions/explain", _CALL)
    assert explanation["verdict"] == "allow", explanation
    return (time.perf_counter() - started) * 1000


async def _turn(serve: Ours) -> float:
    """Its call locks the key, reads the total and adds to it."""
    started = time.perf_counter()
    assert await serve.turn("write 1") == "x"
    return (time.perf_counter() - started) * 1000
