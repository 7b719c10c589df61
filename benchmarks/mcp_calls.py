"""A write through `/mcp`, beside the same call through ContextForge and with no gateway."""

import asyncio
import itertools
import json
import statistics
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any
from uuid import uuid4

import httpx

from benchmarks import figures, turns
from benchmarks.contenders.ours import ours
from benchmarks.contextforge import contextforge
from benchmarks.stack import Stack

RIVALS = {"ContextForge": False, "ContextForge, keeping sessions": True}
AT_ONCE, CALLS_EACH, BURSTS = 16, 6, 9  # One burst can take 1.6 times as long as the next.
_VERSION = "2025-11-25"  # The latest that both gateways speak.
_SETTLE_AFTER_BURST = 1


class Client:
    """One session on one connection. A client library's own cost would blur the comparison."""

    def __init__(self, http: httpx.AsyncClient, url: str, tool: str):
        self._http, self._url, self._tool = http, url, tool
        self._ids = itertools.count()

    async def initialize(self) -> None:
        about = {"name": "benchmark", "version": "1"}
        params = {"protocolVersion": _VERSION, "capabilities": {}, "clientInfo": about}
        response = await self._post(method="initialize", params=params, id=next(self._ids))
        self._http.headers["Mcp-Protocol-Version"] = _VERSION
        if session := response.headers.get("Mcp-Session-Id"):
            self._http.headers["Mcp-Session-Id"] = session
        await self._post(method="notifications/initialized")

    async def time_call(self, text: str | None = None) -> float:
        text = text or uuid4().hex  # An identical call could be taken for a retry.
        params = {"name": self._tool, "arguments": {"text": text}}
        started = time.perf_counter()
        body = (await self._post(method="tools/call", params=params, id=next(self._ids))).text
        taken = time.perf_counter() - started
        answer = json.loads(body.rpartition("data: ")[2])
        assert answer["result"]["content"][0]["text"] == text, answer
        return taken * 1000

    async def _post(self, **message: Any) -> httpx.Response:
        response = await self._http.post(self._url, json={"jsonrpc": "2.0", **message})
        assert response.is_success, response.text
        return response


@asynccontextmanager
async def clients(url: str, token: str, tool: str) -> AsyncIterator[list[Client]]:
    headers = {"Authorization": f"Bearer {token}", "Accept": "application/json, text/event-stream"}
    tls = httpx.create_ssl_context()
    async with AsyncExitStack() as running:
        made = []
        for _ in range(AT_ONCE):
            http = httpx.AsyncClient(headers=headers, timeout=120, verify=tls, trust_env=False)
            made.append(Client(await running.enter_async_context(http), url, tool))
            await made[-1].initialize()
        yield made


async def measure(stack: Stack, rounds: int) -> None:
    async with AsyncExitStack() as running:
        enter = running.enter_async_context
        contenders = {}
        for name, split in ((turns.SERVE, False), ("orchestrator api and worker", True)):
            installation = await enter(stack.orchestrator(f"mcp_{split}".lower(), split=split))
            admin = await enter(ours(installation, stack.peer_url))
            key = (await admin.request("/api/agents/agent/keys", {}))["token"]
            contenders[name] = await enter(clients(f"{installation.url}/mcp", key, "write"))
        for name, sessions in RIVALS.items():
            url, token = await enter(contextforge(stack, sessions=sessions))
            contenders[name] = await enter(clients(url, token, "instant-write"))
        contenders["No gateway"] = await enter(clients(f"{stack.peer_url}/mcp", "none", "write"))

        title = "A call through /mcp, ms"
        _judge(await turns.alternate(title, contenders, _alone, rounds, turns.WARM_UP))
        title = f"A call through /mcp, {AT_ONCE} at once, ms"
        _judge(await turns.alternate(title, contenders, _together, BURSTS, 1, _SETTLE_AFTER_BURST))


def _judge(medians: turns.Medians) -> None:
    for rival in RIVALS:
        figures.verdict(f"times {rival}", medians[turns.SERVE] / medians[rival], at_most=0.5)


async def _alone(callers: Sequence[Client]) -> float:
    return await callers[0].time_call()


async def _together(callers: Sequence[Client]) -> float:
    async def keep_calling(caller: Client) -> list[float]:
        return [await caller.time_call() for _ in range(CALLS_EACH)]

    return statistics.mean(itertools.chain(*await asyncio.gather(*map(keep_calling, callers))))
