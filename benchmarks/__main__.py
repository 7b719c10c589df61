"""Times turns from the HTTP request to the answer, with auth, Cedar, audit and streaming on."""

import asyncio
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import httpx

from benchmarks import peers

WARM_UP, ROUNDS = 5, 50
AT_ONCE, TURNS_EACH = 32, 5
POLICY = (
    'forbid (principal, action in Action::"execute", resource) when { context.args.text == "" };'
)


@contextmanager
def serving() -> Iterator[tuple[str, str]]:
    own = {k: v for k, v in os.environ.items() if not k.startswith("ORCHESTRATOR_") or "_DIR" in k}
    with tempfile.TemporaryDirectory() as data:
        program = Path(sys.executable).with_name("orchestrator")
        command = [str(program), "serve", "--port", "0", "--json", "--data-dir", data]
        with subprocess.Popen(command, stdout=subprocess.PIPE, env=own) as process:
            assert process.stdout
            try:
                ready = json.loads(process.stdout.readline())
                yield ready["url"], ready["token"]
            finally:
                process.terminate()


async def post(http: httpx.AsyncClient, path: str, body: object) -> Any:
    response = await http.post(path, json=body)
    assert response.is_success, response.text
    return response.json()


async def configure(http: httpx.AsyncClient, peer_url: str) -> None:
    risks = {"plain": "low", "guarded": "high"}
    resources = {
        "agents": [{"name": "agent", "agUiUrl": f"{peer_url}/ag-ui"}],
        "mcpServers": [{"name": "instant", "url": f"{peer_url}/mcp"}],
        "tools": [
            {"name": name, "mcpEndpoint": f"mcp://instant/{name}", "riskLevel": risk}
            for name, risk in risks.items()
        ],
        "grants": [
            {"toolId": name, "agentId": "agent", "permissions": ["read", "execute"]}
            for name in risks
        ],
        "policies": [{"name": "limit", "cedar": POLICY}],
    }
    await post(http, "/api/apply", {"resources": resources})


async def turn(http: httpx.AsyncClient, calls: int) -> float:
    started = time.perf_counter()
    run = await post(http, "/api/runs?wait=60", {"agentId": "agent", "input": f"plain {calls}"})
    assert run["output"] == "x", run
    return time.perf_counter() - started


async def approval(http: httpx.AsyncClient) -> float:
    run = await post(http, "/api/runs?wait=60", {"agentId": "agent", "input": "guarded 1"})
    (surface,) = (await http.get(f"/api/surfaces?runId={run['id']}")).json()["items"]
    started = time.perf_counter()
    action = {"name": "urn:a2ui:submit", "context": {"confirmed": True}}
    await post(http, f"/api/surfaces/{surface['id']}/resolve", {"action": action})
    run = (await http.get(f"/api/runs/{run['id']}?wait=60")).json()
    assert run["output"] == "x", run
    return time.perf_counter() - started


async def turns_a_second(http: httpx.AsyncClient) -> float:
    async def one_caller() -> None:
        for _ in range(TURNS_EACH):
            await turn(http, 1)

    started = time.perf_counter()
    await asyncio.gather(*(one_caller() for _ in range(AT_ONCE)))
    return AT_ONCE * TURNS_EACH / (time.perf_counter() - started)


async def measure(url: str, token: str, peer_url: str) -> None:
    headers = {"Authorization": f"Bearer {token}"}
    async with httpx.AsyncClient(base_url=url, headers=headers, timeout=90) as http:
        await configure(http, peer_url)
        measures: dict[str, Callable[[], Awaitable[float]]] = {
            "A turn with one tool": partial(turn, http, 1),
            "A turn with five in sequence": partial(turn, http, 5),
            "Approval to answer": partial(approval, http),
        }
        print(f"{'':30}{'median':>10}{'p90':>10}{'slowest':>10}   ({ROUNDS} rounds, ms)")
        for name, once in measures.items():
            times = [await once() * 1000 for _ in range(WARM_UP + ROUNDS)][WARM_UP:]
            figures = statistics.median(times), statistics.quantiles(times, n=10)[-1], max(times)
            print(f"{name:30}" + "".join(f"{figure:10.0f}" for figure in figures))
        print(f"{f'Turns a second, {AT_ONCE} at once':30}{await turns_a_second(http):10.1f}")


with peers.running() as peer_url, serving() as (url, token):
    asyncio.run(measure(url, token, peer_url))
