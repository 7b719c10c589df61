"""Triages one incident on a temporary orchestrator, and keeps nothing."""

import asyncio
import signal
import sys
from functools import partial
from pathlib import Path

import tools_server
from agent import IncidentAgent

from agentic_sdk import PlatformClient, Surface, create_server
from orchestrator_cli.configuration_file import apply_file
from orchestrator_cli.demo.stage import on_loopback, own_orchestrator
from orchestrator_cli.terminal.keyboard import ask_yes_or_no, is_attended
from orchestrator_cli.terminal.watching import watch_run

REPORT = "Checkout is timing out"
CONFIGURATION = Path(__file__).with_name("orchestrator.yaml")


async def triage() -> bool:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, asyncio.current_task().cancel)
    print("Starting the agent, its tools and an orchestrator…", flush=True)
    async with (
        on_loopback(tools_server.server.streamable_http_app()) as tools_url,
        on_loopback(create_server(IncidentAgent())) as agent_url,
        own_orchestrator() as (url, token),
        PlatformClient(url, token) as client,
    ):
        await apply_file(client, CONFIGURATION, {"SRE_TOOLS_URL": f"{tools_url}/mcp"})
        await register(client, agent_url)
        run = await client.start_run(IncidentAgent.name, REPORT)
        await watch_run(client, run, partial(decide, client))
        return (await client.get_run(run["id"]))["status"] == "completed"


async def register(client: PlatformClient, agent_url: str) -> None:
    agent = IncidentAgent
    its = {"agentId": agent.name}
    tools = [tool.dump() for tool in agent.new_tools]
    rights = {"permissions": ["read", "execute", "write"]}
    grants = [
        its | rights | {"toolId": tool["name"], "conditions": tool.pop("conditions", {})}
        for tool in tools
    ]
    await client.apply(
        {
            "agents": [{"name": agent.name, "agUiUrl": f"{agent_url}/ag-ui"}],
            "tools": tools,
            "grants": grants,
            "skills": [skill.dump() for skill in agent.new_skills],
            "skillAssignments": [its | {"skillId": skill.name} for skill in agent.new_skills],
        }
    )


async def decide(client: PlatformClient, surface: Surface) -> None:
    if is_attended():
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
