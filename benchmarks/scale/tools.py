"""Calling a tool and changing the configuration, among few and among many tools."""

import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from itertools import count

from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from benchmarks import figures, turns
from benchmarks.contenders.ours import Ours, ours
from benchmarks.scale import catalogue
from benchmarks.stack import Stack

FEW, MANY = 200, 2_000
_ON_EVERY_TOOL = (
    'forbid (principal, action in Action::"execute", resource) when { context.args.text == "%s" };'
)
_numbers = count()


@dataclass(frozen=True)
class _Tenant:
    serve: Ours
    key: str


async def measure(stack: Stack, rounds: int) -> None:
    async with (
        stack.orchestrator("few_tools") as small,
        stack.orchestrator("many_tools") as large,
        ours(small, stack.peer_url) as few,
        ours(large, stack.peer_url) as many,
    ):
        sizes = {f"{FEW} tools": await _fill(few, FEW), f"{MANY:,}": await _fill(many, MANY)}
        for title, act, before, target in (
            ("A /mcp call", _call, None, 1.2),
            ("Saving a grant", _save_grant, _add_agent, 1.5),
            ("Saving a policy on one tool", _save_policy, None, 1.5),
            ("Saving a policy on every tool", _save_broad_policy, None, 1.5),
            ("The first call after a change", _call, _change_grants, 1.5),
        ):
            once = partial(_timed, act, before)
            medians = await turns.alternate(f"{title}, ms", sizes, once, rounds, turns.WARM_UP)
            less, more = medians.values()
            figures.verdict(f"times the time with {FEW} tools", more / less, at_most=target)


async def _fill(serve: Ours, tools: int) -> _Tenant:
    await serve.request("/api/apply", {"resources": catalogue.resources(tools)})
    return _Tenant(serve, (await serve.request("/api/agents/agent/keys", {}))["token"])


_Step = Callable[[_Tenant, int], Awaitable[None]]


async def _timed(act: _Step, before: _Step | None, tenant: _Tenant) -> float:
    number = next(_numbers)
    if before:
        await before(tenant, number)
    started = time.perf_counter()
    await act(tenant, number)
    return (time.perf_counter() - started) * 1000


async def _call(tenant: _Tenant, number: int) -> None:
    version = MODERN_PROTOCOL_VERSIONS[-1]
    headers = {
        "Authorization": f"Bearer {tenant.key}",
        "Accept": "application/json, text/event-stream",
        "MCP-Protocol-Version": version,
        "Mcp-Method": "tools/call",
        "Mcp-Name": "write",
    }
    about = {
        "io.modelcontextprotocol/protocolVersion": version,
        "io.modelcontextprotocol/clientCapabilities": {},
    }
    call = {"name": "write", "arguments": {"text": f"call {number}"}, "_meta": about}
    body = {"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": call}
    response = await tenant.serve.http.post("/mcp", json=body, headers=headers)
    assert f"call {number}" in response.text, response.text


async def _add_agent(tenant: _Tenant, number: int) -> None:
    url = (await tenant.serve.request("/api/agents/agent"))["agUiUrl"]
    await tenant.serve.request("/api/agents", {"name": f"agent_{number}", "agUiUrl": url})


async def _save_grant(tenant: _Tenant, number: int) -> None:
    await tenant.serve.request("/api/grants", catalogue.grant("tool_1", f"agent_{number}"))


async def _change_grants(tenant: _Tenant, number: int) -> None:
    await _add_agent(tenant, number)
    await _save_grant(tenant, number)


async def _save_policy(tenant: _Tenant, number: int) -> None:
    rule = catalogue.RULE % (f"tool_{number % FEW}", number)
    await tenant.serve.request("/api/policies", {"name": f"rule_{number}", "cedar": rule})


async def _save_broad_policy(tenant: _Tenant, number: int) -> None:
    body = {"name": f"rule_{number}", "cedar": _ON_EVERY_TOOL % number}
    await tenant.serve.request("/api/policies", body)
