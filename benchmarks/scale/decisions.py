"""A decision among few and among many tools, each with a policy of its own."""

import time

from benchmarks import figures, turns
from benchmarks.contenders.ours import Ours, ours
from benchmarks.stack import Stack

FEW, MANY = 10, 1_000
_SCHEMA = {"type": "object", "properties": {"text": {"type": "string"}}}
_CALL = {"agentId": "agent", "tool": "tool_0", "arguments": {"text": "x"}}


async def measure(stack: Stack, rounds: int) -> None:
    async with (
        stack.orchestrator("few") as small,
        stack.orchestrator("many") as large,
        ours(small, stack.peer_url) as few,
        ours(large, stack.peer_url) as many,
    ):
        sizes = {f"{FEW} of each": await _fill(few, FEW), f"{MANY:,}": await _fill(many, MANY)}
        title = "A decision over HTTP, by policies and tools, ms"
        less, more = (await turns.alternate(title, sizes, _decide, rounds, turns.WARM_UP)).values()
    figures.verdict(f"times the time with {FEW}", more / less, at_most=2)


async def _fill(serve: Ours, count: int) -> Ours:
    names = [f"tool_{number}" for number in range(count)]
    rule = 'forbid (principal, action == Action::"%s", resource) when { context.args.text == "" };'
    resources = {
        "tools": [
            {"name": n, "mcpEndpoint": f"mcp://instant/{n}", "inputSchema": _SCHEMA} for n in names
        ],
        "grants": [
            {"toolId": n, "agentId": "agent", "permissions": ["execute", "write"]} for n in names
        ],
        "policies": [{"name": n, "cedar": rule % n} for n in names],
    }
    await serve.request("/api/apply", {"resources": resources})
    return serve


async def _decide(serve: Ours) -> float:
    started = time.perf_counter()
    explanation = await serve.request("/api/decisions/explain", _CALL)
    assert explanation["verdict"] == "allow", explanation
    return (time.perf_counter() - started) * 1000
