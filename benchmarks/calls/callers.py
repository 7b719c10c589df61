"""The ways to make one allowed write, which returns the text that it is given."""

import asyncio
import itertools
import json
import os
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from typing import TypeAlias
from uuid import uuid4

import httpx

from agentic_sdk import call_context, governed
from agentic_sdk.calls import CallClient
from benchmarks.mcp_calls import AT_ONCE
from portal import toolchain

TOOL = "local_echo"
_SDK = toolchain.PORTAL.parent / "sdk" / "typescript"

# Makes one call with a text, and gives its milliseconds.
Caller: TypeAlias = Callable[[str], Awaitable[float]]
# Takes one list of texts for each concurrent caller, and gives the milliseconds of every call.
Way: TypeAlias = Callable[[list[list[str]]], Awaitable[list[float]]]


def together(callers: Sequence[Caller]) -> Way:
    async def time_each(caller: Caller, texts: list[str]) -> list[float]:
        return [await caller(text) for text in texts]

    async def way(texts: list[list[str]]) -> list[float]:
        return list(itertools.chain(*await asyncio.gather(*map(time_each, callers, texts))))

    return way


async def over_http(http: httpx.AsyncClient, session: str, text: str) -> float:
    body = {"tool": TOOL, "arguments": {"text": text}, "sessionId": session}
    headers = {"Idempotency-Key": uuid4().hex}
    started = time.perf_counter()
    call = (await http.post("/api/calls", json=body, headers=headers)).json()
    assert call["status"] == "run", call
    report = {"result": call["arguments"]["text"], "attempt": call["attempt"]}
    call = (await http.post(f"/api/calls/{call['id']}/result", json=report)).json()
    taken = time.perf_counter() - started
    assert call.get("result") == text, call
    return taken * 1000


@asynccontextmanager
async def http_clients(url: str, key: str) -> AsyncIterator[list[httpx.AsyncClient]]:
    """One connection for each caller, as the clients of `/mcp` have."""
    headers, tls = {"Authorization": f"Bearer {key}"}, httpx.create_ssl_context()
    client = partial(httpx.AsyncClient, headers=headers, timeout=120, verify=tls, trust_env=False)
    async with AsyncExitStack() as running:
        yield [await running.enter_async_context(client(base_url=url)) for _ in range(AT_ONCE)]


@governed(name=TOOL)
async def async_echo(text: str) -> str:
    return text


@governed(name=TOOL)
def plain_echo(text: str) -> str:
    return text


async def through_async(client: CallClient, session: str, text: str) -> float:
    started = time.perf_counter()
    with call_context(client=client, session_id=session):
        assert await async_echo(text) == text
    return (time.perf_counter() - started) * 1000


async def through_plain(
    threads: ThreadPoolExecutor, client: CallClient, session: str, text: str
) -> float:
    def timed() -> float:
        started = time.perf_counter()
        with call_context(client=client, session_id=session):
            assert plain_echo(text) == text
        return (time.perf_counter() - started) * 1000

    return await asyncio.wrap_future(threads.submit(timed))


@asynccontextmanager
async def typescript(url: str, key: str) -> AsyncIterator[Way]:
    """Node times its own calls, so the pipe is not counted."""
    toolchain.install(_SDK)
    process = await asyncio.create_subprocess_exec(
        *(toolchain.node(), "--import", "tsx", "bench/calls.ts"),
        cwd=_SDK,
        env=os.environ | {"AGENTIC_PLATFORM_URL": url, "AGENTIC_AGENT_KEY": key},
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
    )

    async def way(texts: list[list[str]]) -> list[float]:
        assert process.stdin
        assert process.stdout
        process.stdin.write(f"{json.dumps(texts)}\n".encode())
        return list(json.loads(await process.stdout.readline()))

    try:
        yield way
    finally:
        if process.returncode is None:
            process.terminate()
        await process.wait()
