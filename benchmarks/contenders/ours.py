"""The orchestrator, over HTTP, with authentication, Cedar, audit and streaming on."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import httpx

from benchmarks.contenders import Approve
from benchmarks.stack import Installation

_TOOLS = {
    "write": {"category": "write"},
    "slow": {"category": "write"},
    "read": {"category": "read-only"},
    "guarded": {"category": "write", "riskLevel": "high"},
}
_POLICY = (
    'forbid (principal, action in Action::"execute", resource) when { context.args.text == "" };'
)
_ANY_NUMBER = httpx.Limits(max_connections=None, max_keepalive_connections=32)
_APPROVAL = {"action": {"name": "urn:a2ui:submit", "context": {"confirmed": True}}}


class Ours:
    def __init__(self, http: httpx.AsyncClient):
        self.http = http

    async def request(self, path: str, body: object = None) -> Any:
        response = await self.http.request("GET" if body is None else "POST", path, json=body)
        assert response.is_success, response.text
        return response.json()

    async def start(self, script: str) -> Any:
        return await self.request("/api/runs?wait=120", {"agentId": "agent", "input": script})

    async def turn(self, script: str) -> str:
        return str((await self.start(script))["output"])

    async def until_approval(self, script: str) -> Approve:
        run = await self.start(script)
        (surface,) = (await self.request(f"/api/surfaces?runId={run['id']}"))["items"]

        async def approve() -> str:
            await self.request(f"/api/surfaces/{surface['id']}/resolve", _APPROVAL)
            return str((await self.request(f"/api/runs/{run['id']}?wait=120"))["output"])

        return approve


@asynccontextmanager
async def ours(installation: Installation, peer_url: str) -> AsyncIterator[Ours]:
    everything = ["read", "write", "execute"]
    resources = {
        "agents": [
            {"name": "agent", "agUiUrl": f"{peer_url}/ag-ui"},
            {"name": "talker", "agUiUrl": f"{peer_url}/talker"},
        ],
        "mcpServers": [{"name": "instant", "url": f"{peer_url}/mcp"}],
        "tools": [
            {"name": n, "mcpEndpoint": f"mcp://instant/{n}"} | it for n, it in _TOOLS.items()
        ],
        "grants": [{"toolId": n, "agentId": "agent", "permissions": everything} for n in _TOOLS],
        "policies": [{"name": "limit", "cedar": _POLICY}],
    }
    headers = {"Authorization": f"Bearer {installation.token}"}
    async with httpx.AsyncClient(
        base_url=installation.url, headers=headers, timeout=180, limits=_ANY_NUMBER, trust_env=False
    ) as http:
        contender = Ours(http)
        await contender.request("/api/apply", {"resources": resources})
        yield contender
