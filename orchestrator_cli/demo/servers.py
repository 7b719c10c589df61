"""Starts and stops the servers that the demo needs."""

import asyncio
import json
import os
import socket
import sys
import tempfile
from collections.abc import AsyncIterator
from contextlib import AbstractContextManager, asynccontextmanager, nullcontext, suppress

import psutil
import uvicorn
from starlette.types import ASGIApp

from agentic_sdk.cli.output import CommandError

_STOP_SECONDS = 40
# These only locate installed programs. Any other setting could point at a real deployment.
_KEPT_SETTINGS = ("ORCHESTRATOR_CACHE_DIR", "ORCHESTRATOR_PROGRAMS_DIR")


@asynccontextmanager
async def temporary_orchestrator() -> AsyncIterator[tuple[str, str]]:
    """Runs `orchestrator serve` on a temporary directory, and yields its URL and token."""
    with tempfile.TemporaryDirectory(prefix="orchestrator-demo-") as data_dir:
        serve = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "orchestrator_cli", "serve"),
            *("--port", "0", "--json", "--data-dir", data_dir),
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            env=_environment(),
            start_new_session=True,  # Only the demo gets Ctrl-C, so it can stop things in order.
        )
        assert serve.stdout
        children: list[psutil.Process] = []
        try:
            if not (line := await serve.stdout.readline()):
                raise CommandError("The orchestrator did not start; see above.", "no_server")
            children = _descendants(serve.pid)
            ready = json.loads(line)
            yield ready["url"], ready["token"]
        finally:
            await _wait_shielded(asyncio.create_task(_stop(serve, children)))


@asynccontextmanager
async def serve_on_loopback(app: ASGIApp) -> AsyncIterator[str]:
    """Serves the app from this process, on a free port, and yields its URL."""
    server = _ServerWithoutSignals(
        uvicorn.Config(app, log_level="critical", ws="none", timeout_graceful_shutdown=1)
    )
    with socket.create_server(("127.0.0.1", 0)) as listener:
        serving = asyncio.create_task(server.serve([listener]))
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            server.should_exit = True
            await _wait_shielded(serving)


class _ServerWithoutSignals(uvicorn.Server):
    def capture_signals(self) -> AbstractContextManager[None]:  # type: ignore[override]
        return nullcontext()


def _environment() -> dict[str, str]:
    environment = {
        name: value
        for name, value in os.environ.items()
        if name in _KEPT_SETTINGS or not name.upper().startswith(("ORCHESTRATOR_", "OTEL_"))
    }
    # A proxy may be needed to install the servers, but cannot reach the agent or the shop.
    exempt = environment.get("no_proxy") or environment.get("NO_PROXY")
    return environment | {"no_proxy": ",".join(filter(None, [exempt, "127.0.0.1"]))}


async def _wait_shielded(task: asyncio.Task[None]) -> None:
    """Waits for the task to finish, even if the caller is cancelled."""
    try:
        await asyncio.shield(task)
    finally:
        await task


async def _stop(serve: asyncio.subprocess.Process, children: list[psutil.Process]) -> None:
    if serve.returncode is None:
        children += _descendants(serve.pid)
        with suppress(ProcessLookupError):
            serve.terminate()
    try:
        await asyncio.wait_for(serve.wait(), _STOP_SECONDS)
    except TimeoutError:
        serve.kill()
        await serve.wait()
    # Children remain only if `serve` crashed or hung. psutil checks that a pid was not reused.
    for process in children:
        with suppress(psutil.Error):
            process.kill()


def _descendants(pid: int) -> list[psutil.Process]:
    try:
        return psutil.Process(pid).children(recursive=True)
    except psutil.Error:
        return []
