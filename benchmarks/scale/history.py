"""What Temporal stores of a turn, whatever its messages weigh and however long it is."""

import time

from temporalio.client import Client

from benchmarks import figures
from benchmarks.contenders.ours import Ours, ours
from benchmarks.stack import Stack

STEPS = 2_000


async def measure(stack: Stack, rounds: int) -> None:
    async with stack.orchestrator("history") as it, ours(it, stack.peer_url) as serve:
        temporal = await Client.connect(stack.temporal_address, namespace=it.namespace)
        await serve.turn("write 1")
        print("\nTemporal's history")
        light, heavy = [await _weigh(serve, temporal, size) for size in (1_000, 1_000_000)]
        # Times and ids are of varying length.
        figures.verdict(
            "times the bytes of the lighter", heavy / light, at_least=0.98, at_most=1.02
        )
        await _long_run(serve, stack.peer_url)


async def _weigh(serve: Ours, temporal: Client, size: int) -> int:
    run = await serve.start(f"write 1 {'x' * size}")
    assert run["status"] == "completed", run["error"]
    handle = temporal.get_workflow_handle(run["id"])
    await handle.result()
    events = (await handle.fetch_history()).events
    weight = sum(event.ByteSize() for event in events)
    print(f"  A message of {size:,} bytes: {len(events)} events, {weight:,} bytes")
    return weight


async def _long_run(serve: Ours, peer_url: str) -> None:
    limits = {"maxSteps": STEPS + 1, "timeoutSeconds": 3600}
    agent = {"name": "counter", "agUiUrl": f"{peer_url}/counter", "limits": limits}
    await serve.request("/api/agents", agent)
    grant = {"agentId": "counter", "permissions": ["read", "execute"]}
    await serve.request("/api/tools/read/grants", grant)
    started = time.perf_counter()
    run = await serve.request("/api/runs", {"agentId": "counter", "input": str(STEPS)})
    while run["status"] == "running":
        run = await serve.request(f"/api/runs/{run['id']}?wait=120")
    print(f"  A run of {STEPS:,} steps: {run['status']} in {time.perf_counter() - started:.0f} s")
    figures.verdict("runs completed", run["status"] == "completed", at_least=1)
