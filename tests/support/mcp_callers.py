"""Using /mcp with the official client."""

import json
from contextlib import asynccontextmanager

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

GENERATIONS = ["legacy", "2026-07-28"]
AT_ONCE = {"orchestrator/wait": False}


@asynccontextmanager
async def mcp_client(url, headers, mode="2026-07-28", **options):
    async with (
        httpx2.AsyncClient(headers=headers, timeout=90) as http,
        Client(
            streamable_http_client(f"{url}/mcp", http_client=http), mode=mode, **options
        ) as client,
    ):
        yield client


def new_agent_key(admin, **fields):
    admin.post("/api/agents", {"name": "agent", **fields})
    return admin.post("/api/agents/agent/keys", {})


def bearer(key):
    return {"Authorization": f"Bearer {key['token']}"}


def failure_of(result):
    assert result.is_error, result
    return json.loads(result.content[0].text)["error"]


def run_of(result):
    return {"id": result.meta["orchestrator/runId"]}
