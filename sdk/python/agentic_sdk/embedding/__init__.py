"""Runs an orchestrator for the duration of an `async with` block."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager

from agentic_sdk.client import PlatformClient
from agentic_sdk.client.local_tools import Function
from agentic_sdk.embedding.child import run_server
from agentic_sdk.embedding.environment import child_environment
from agentic_sdk.files import Paths, StrPath, read_manifests

__all__ = ["embedded"]


@asynccontextmanager
async def embedded(
    agents: Paths = (),
    *,
    tools: Iterable[Function] = (),
    data_dir: StrPath | None = None,
    env: Mapping[str, str] | None = None,
) -> AsyncIterator[PlatformClient]:
    """Starts `orchestrator serve`, imports the manifests, and yields an administrator's client.

    Without `data_dir`, all data is deleted when the block ends. `env` adds to the server's
    environment.
    """
    manifests = await asyncio.to_thread(read_manifests, agents)
    async with (
        run_server(data_dir, child_environment(manifests.values(), env or {})) as server,
        PlatformClient(server.url, server.token, tools=tools) as client,
    ):
        if manifests:
            await client.import_agents(texts=manifests)
        yield client
