"""The `orchestrator embed` command, through which the TypeScript SDK embeds a server."""

import asyncio
import json
import signal
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from agentic_sdk import PlatformClient, PlatformError
from agentic_sdk.embedding.child import run_server
from agentic_sdk.embedding.environment import child_environment
from agentic_sdk.files import read_manifests
from orchestrator_cli.commands.serve import stop_with_parent

if TYPE_CHECKING:
    from orchestrator_cli.embedded.sdk_request import EmbedRequest


def embed() -> None:
    """Run a server for the TypeScript SDK, until standard input ends."""
    from orchestrator.domain.errors import Problem
    from orchestrator.domain.model import parse_model  # Pydantic is slow to import.
    from orchestrator_cli.embedded.sdk_request import EmbedRequest

    try:
        # The request comes as a line of JSON, because other users can read a process's arguments.
        request = parse_model(EmbedRequest, json.loads(sys.stdin.buffer.readline()))
    except ValueError:
        raise typer.BadParameter("The SDK runs this command. Use `orchestrator serve`.") from None
    except Problem as problem:
        _answer(code=problem.code, detail=problem.detail)
        raise typer.Exit(1) from None
    try:
        with suppress(asyncio.CancelledError):
            asyncio.run(_serve(request))
    except PlatformError as error:
        _answer(code=error.code, detail=error.detail)
        raise typer.Exit(1) from None


async def _serve(request: "EmbedRequest") -> None:
    task = asyncio.current_task()
    assert task
    asyncio.get_running_loop().add_signal_handler(
        signal.SIGTERM, lambda: task.cancelling() or task.cancel()
    )
    stop_with_parent()
    manifests = read_manifests(request.agents)
    data_dir = Path(request.data_dir) if request.data_dir else None
    async with run_server(data_dir, child_environment(manifests.values(), request.env)) as server:
        if manifests:
            async with PlatformClient(server.url, server.token) as client:
                await client.import_agents(texts=manifests)
                # A registered tool of the same name replaces a local one.
                registered = [tool["id"] for tool in await client.list_tools()]
            for place, name in _local_tools(manifests):
                if name not in (*request.tools, *registered):
                    message = f"{place}: The local tool {name!r} is not among `tools`. Add it."
                    raise PlatformError(message, code="missing_handler")
        _answer(url=server.url, token=server.token)
        await asyncio.Event().wait()


def _local_tools(manifests: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Yields the file and line, and the name, of each local tool."""
    from orchestrator.registry.manifests import loader, uses  # These are slow to import.
    from orchestrator.registry.manifests.format import nodes_in
    from orchestrator.registry.manifests.tools import LocalTools

    for path, text in manifests.items():
        source = loader.read(text, path)
        for place, node in nodes_in(source.manifest):
            for within, entry in uses.tools_of(node):
                if isinstance(entry, LocalTools):
                    yield from ((source.where((*place, *within)), name) for name in entry.tools)


def _answer(**fields: str) -> None:
    print(json.dumps(fields), flush=True)
