"""What asking and reporting add to a function, beside the same write through `/mcp`."""

import secrets
import statistics
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack
from functools import partial
from uuid import uuid4

import httpx

from agentic_sdk.calls import CallClient, declaration_of
from benchmarks import figures, mcp_calls, turns
from benchmarks.calls import callers
from benchmarks.contenders.ours import Ours
from benchmarks.mcp_calls import AT_ONCE
from benchmarks.scale import catalogue
from benchmarks.stack import Installation

SMALL, LARGE, CALLS = 32, 100_000, 1_000
_MCP, _DIRECT = "Through /mcp", "The MCP server alone"
_BURSTS, _SETTLE_AFTER_BURST = 3, 0.3


async def measure(it: Installation, admin: Ours, peer_url: str, rounds: int) -> None:
    key = await _configure(admin)
    async with AsyncExitStack() as running:
        enter = running.enter_async_context
        https = await enter(callers.http_clients(it.url, key))
        threads = running.enter_context(ThreadPoolExecutor(AT_ONCE))
        client = CallClient(it.url, key)

        def in_sessions(*calls: Callable[[str, str], Awaitable[float]]) -> callers.Way:
            return callers.together([partial(call, uuid4().hex) for call in calls])

        ways = {
            "Plain HTTP": in_sessions(*(partial(callers.over_http, http) for http in https)),
            "@governed, async": in_sessions(*[partial(callers.through_async, client)] * AT_ONCE),
            "@governed, plain": in_sessions(
                *[partial(callers.through_plain, threads, client)] * AT_ONCE
            ),
            "governed() in TypeScript": await enter(callers.typescript(it.url, key)),
        }
        for name, url, token in ((_MCP, it.url, key), (_DIRECT, peer_url, "none")):
            clients = await enter(mcp_calls.clients(f"{url}/mcp", token, "echo"))
            ways[name] = callers.together([each.time_call for each in clients])

        for size, times in ((SMALL, rounds), (LARGE, max(rounds // 3, 2))):
            title = f"A call of {size:,} bytes, ms"
            once = partial(_mean, size, 1, 1)
            _judge(await turns.alternate(title, ways, once, times, turns.WARM_UP))
        for size, each in ((SMALL, 4), (LARGE, 1)):
            title = f"A call of {size:,} bytes, {AT_ONCE} at once, ms"
            once = partial(_mean, size, AT_ONCE, each)
            _judge(await turns.alternate(title, ways, once, _BURSTS, 1, _SETTLE_AFTER_BURST))
        await _long_session(https[0], rounds)


async def _configure(admin: Ours) -> str:
    """Gives one agent the same write twice, under the same policy. Returns its key."""
    write = {"category": "write"}
    remote = {"name": "echo", "mcpEndpoint": "mcp://instant/echo"}
    local = {"runsIn": "caller", **(declaration_of(callers.plain_echo) or {})}
    for tool in (remote, local):
        await admin.request("/api/tools", tool | write)
        await admin.request("/api/grants", catalogue.grant(tool["name"], "agent"))
    return str((await admin.request("/api/agents/agent/keys", {}))["token"])


def _text(size: int) -> str:
    """Random words, so that nothing can be compressed away or taken for a retry."""
    return secrets.token_bytes(size // 2).hex(" ", 4)[:size]


async def _mean(size: int, at_once: int, each: int, way: callers.Way) -> float:
    return statistics.mean(await way([[_text(size) for _ in range(each)] for _ in range(at_once)]))


def _judge(medians: turns.Medians) -> None:
    """The function takes no time, so all of a governed call is added. Not so with `/mcp`."""
    whole, direct = medians.pop(_MCP), medians.pop(_DIRECT)
    for name, added in medians.items():
        figures.verdict(f"{name}, times a call through /mcp", added / whole, at_most=1)
    shares = ", ".join(f"{added / (whole - direct):.2f}" for added in medians.values())
    print(f"         The same, with the MCP server's own time taken off /mcp: {shares}")


async def _long_session(http: httpx.AsyncClient, rounds: int) -> None:
    async def call(session: str | None) -> float:
        return await callers.over_http(http, session or uuid4().hex, _text(SMALL))

    # The session grows while it is measured, so its median call is the one named.
    for _ in range(CALLS - turns.WARM_UP - rounds // 2):
        await call("long")
    sessions = {"The first call": None, f"Call {CALLS:,}": "long"}
    title = "A call in a session, over plain HTTP, ms"
    first, late = (await turns.alternate(title, sessions, call, rounds, turns.WARM_UP)).values()
    figures.verdict("times the first call", late / first, at_most=1.3)
