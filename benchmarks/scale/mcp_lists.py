"""Searching among few and many tools, and changing a list that few and many streams follow."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack
from itertools import count

from benchmarks import figures, turns
from benchmarks.contenders.ours import Ours, ours
from benchmarks.scale import catalogue
from benchmarks.scale.tools import FEW, MANY
from benchmarks.stack import Stack

_STREAMS = 100, 1_000
_STREAMS_OF_A_KEY = 100
_CHANGES = 7
_numbers = count()


async def measure(stack: Stack, rounds: int) -> None:
    async with (
        stack.orchestrator("short_list") as small,
        stack.orchestrator("long_list") as large,
        ours(small, stack.peer_url) as few,
        ours(large, stack.peer_url) as many,
    ):
        sizes = {}
        for serve, size in ((few, FEW), (many, MANY)):
            await serve.request("/api/apply", {"resources": catalogue.resources(size)})
            sizes[f"{size:,} tools"] = serve, await _headers(serve)
        searches = await turns.alternate("A search, ms", sizes, _search, rounds, turns.WARM_UP)
        less, more = searches.values()
        figures.verdict(f"times the time with {FEW} tools", more / less, at_most=MANY / FEW)

        figures.heading("From a change until every stream has it, ms")
        less, more = [await _announce(few, streams) for streams in _STREAMS]
        linear = _STREAMS[1] / _STREAMS[0]
        figures.verdict(f"times the time with {_STREAMS[0]} streams", more / less, at_most=linear)


async def _headers(serve: Ours) -> dict[str, str]:
    key = await serve.request("/api/agents/agent/keys", {})
    return {
        "Authorization": f"Bearer {key['token']}",
        "Accept": "application/json, text/event-stream",
    }


async def _search(caller: tuple[Ours, dict[str, str]]) -> float:
    """Every tool matches some of the words, which is the worst case."""
    (serve, headers), number = caller, next(_numbers) % FEW
    call = {"name": "search_tools", "arguments": {"query": f"change records of kind {number}"}}
    body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
    started = time.perf_counter()
    response = await serve.http.post("/mcp", json=body, headers=headers)
    assert f'"tool_{number}"' in response.text, response.text
    return (time.perf_counter() - started) * 1000


async def _announce(serve: Ours, streams: int) -> float:
    keys = [await _headers(serve) for _ in range(streams // _STREAMS_OF_A_KEY)]
    async with AsyncExitStack() as opened:
        readers = []
        for key in keys * _STREAMS_OF_A_KEY:
            stream = serve.http.stream("GET", "/mcp", headers=key | {"X-Tool-Listing": "all"})
            readers.append((await opened.enter_async_context(stream)).aiter_lines())
        samples = []
        for _ in range(_CHANGES):
            change = {"description": f"Version {next(_numbers)}."}
            started = time.perf_counter()
            (await serve.http.patch("/api/tools/tool_1", json=change)).raise_for_status()
            await asyncio.gather(*map(_next_change, readers))
            samples.append((time.perf_counter() - started) * 1000)
    figures.row(f"{streams:,} streams", samples)
    return sorted(samples)[_CHANGES // 2]


async def _next_change(lines: AsyncIterator[str]) -> None:
    while "list_changed" not in await anext(lines):
        pass
