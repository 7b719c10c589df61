"""Triages one incident on a temporary orchestrator, and keeps nothing."""

import asyncio
import json
import os
import signal
import sys
import tempfile
from functools import partial

import anyio
import tools_server
from agent import IncidentAgent

from agentic_sdk import PlatformClient, Surface, create_server
from orchestrator_cli.demo.servers import serve_on_loopback, temporary_orchestrator
from orchestrator_cli.terminal.keyboard import ask_yes_or_no, is_interactive
from orchestrator_cli.terminal.watching import watch_run

REPORT = "Checkout is timing out"


async def triage() -> bool:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, asyncio.current_task().cancel)
    print("Starting the agent, its tools and an orchestrator…", flush=True)
    async with (
        serve_on_loopback(tools_server.server.streamable_http_app()) as tools_url,
        serve_on_loopback(create_server(IncidentAgent())) as agent_url,
        temporary_orchestrator() as (url, token),
        PlatformClient(url, token) as client,
    ):
        await register(url, token, agent_url, tools_url)
        run = await client.start_run(IncidentAgent.name, REPORT)
        await watch_run(client, run, partial(decide, client))
        return (await client.get_run(run["id"]))["status"] == "completed"


async def register(url: str, token: str, agent_url: str, tools_url: str) -> None:
    """Runs `agentic register`, with an agentic.yaml that has this demo's free ports."""
    project = {"url": agent_url, "mcpServers": [{"name": "sre-tools", "url": f"{tools_url}/mcp"}]}
    with tempfile.TemporaryDirectory() as folder:
        await anyio.Path(folder, "agentic.yaml").write_text(json.dumps(project))
        command = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "agentic_sdk.cli", "register"),
            cwd=folder,
            env=os.environ | {"AGENTIC_PLATFORM_URL": url, "AGENTIC_TOKEN": token},
        )
        if await command.wait():
            raise ChildProcessError("The agent was not registered; see above.")


async def decide(client: PlatformClient, surface: Surface) -> None:
    if is_interactive():
        try:
            approved = await ask_yes_or_no("Open the ticket? [y/N]")
        except EOFError:
            approved = False
    else:
        print("There is no terminal to ask on, so the demo approves.", flush=True)
        approved = True
    await (client.approve if approved else client.reject)(surface["id"])


if __name__ == "__main__":
    try:
        sys.exit(0 if asyncio.run(triage()) else 1)
    except asyncio.CancelledError:
        sys.exit("The demo was stopped.")
    except ChildProcessError as error:
        sys.exit(str(error))
