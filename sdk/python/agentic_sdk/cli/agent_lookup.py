"""Finds the agent that a command refers to, by name or from the current folder."""

from pathlib import Path
from typing import Annotated

import typer

from agentic_sdk.cli import card, project, text_files
from agentic_sdk.cli.agent_resources import agent_named
from agentic_sdk.cli.output import CommandError
from agentic_sdk.client import PlatformClient
from agentic_sdk.results import Agent

HELP = "The agent. By default, this folder's."
Name = Annotated[str | None, typer.Argument(help=HELP)]


async def require_agent(client: PlatformClient, name: str | None) -> Agent:
    name = name or await _of_this_folder(client)
    if agent := await agent_named(client, name):
        return agent
    raise CommandError(
        f"No agent {name!r} is registered. Run `agentic register` or `agentic deploy`.", "not_found"
    )


async def id_in_manifest(client: PlatformClient, text: str, path: Path) -> str:
    """Returns the manifest's agent id, using a dry-run import so that errors have line numbers."""
    found = await client.import_agents(texts={str(path): text}, dry_run=True, if_exists="skip")
    return found["agents"][0]["id"]


async def _of_this_folder(client: PlatformClient) -> str:
    if not project.FILE.exists():
        message = f"There is no {project.FILE} here. Name the agent, or go to its folder."
        raise CommandError(message, "no_project")
    settings = project.load()
    if path := settings.manifest:
        return await id_in_manifest(client, text_files.read(path), path)
    return settings.name or (await card.read(settings.address())).name
