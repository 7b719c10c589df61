"""Reads the agent card, where a running agent declares what it needs."""

import asyncio
import tempfile
import time
from contextlib import suppress

from pydantic import ConfigDict, Field, ValidationError

from agentic_sdk.cli.output import CommandError
from agentic_sdk.cli.ports import ReservedPort
from agentic_sdk.cli.programs import started
from agentic_sdk.cli.project import Project, describe_first_error
from agentic_sdk.client.connection import Connection
from agentic_sdk.declarations import (
    SkillDefinition,
    SkillRequirement,
    ToolDefinition,
    ToolRequirement,
)
from agentic_sdk.errors import PlatformError
from agentic_sdk.wire import GOVERNANCE, JsonObject, Model

_SECONDS_TO_START = 60
_LINES_SHOWN = 15


class AgentDeclaration(Model):
    model_config = ConfigDict(extra="ignore")

    name: str
    description: str | None = None
    supports_a2a: bool = Field(True, alias="supportsA2a")
    risk_classification: str = "semi-autonomous"
    capabilities: list[str] = []
    config: JsonObject = {}
    required_tools: list[ToolRequirement] = []
    new_tools: list[ToolDefinition] = []
    skills: list[SkillRequirement] = []
    new_skills: list[SkillDefinition] = []
    delegates: list[str] = []

    def agent_fields(self) -> JsonObject:
        own = self.model_dump(by_alias=True, include={"name", "description", "risk_classification"})
        abilities = self.model_dump(include={"capabilities"}, exclude_defaults=True)
        return own | {"config": abilities | self.config}

    def addresses(self, url: str) -> JsonObject:
        return {"agUiUrl": f"{url}/ag-ui", "a2aUrl": url if self.supports_a2a else None}


async def read(url: str) -> AgentDeclaration:
    try:
        async with Connection(url, timeout=10) as agent:
            card = await agent.get("/.well-known/agent-card.json")
    except PlatformError:
        raise CommandError(
            f"No agent card is served at {url}. Start the agent with `agentic dev`, or give its "
            "base address with --url. An agent that is not written with the SDK is registered by "
            "`orchestrator apply`, and released by POST /api/agents/ID/releases.",
            "no_agent",
        ) from None
    match card:
        case {"name": name, "capabilities": {"extensions": list(extensions)}}:
            for extension in extensions:
                match extension:
                    case {"uri": uri, "params": dict(needs)} if uri == GOVERNANCE:
                        return _checked(needs | {"name": name}, card.get("description"))
    raise CommandError(
        f"The card at {url} does not declare what the agent needs, as the SDKs' cards do. "
        "Describe such an agent in a file for `orchestrator apply`.",
        "invalid_card",
    )


async def read_from_project(project: Project) -> AgentDeclaration:
    """Reads the card from `agentic dev` if that is running, or else briefly starts the agent."""
    with suppress(CommandError):
        running = await read(f"http://127.0.0.1:{project.port}") if project.name else None
        if running and running.name == project.name:
            return running
    port = ReservedPort()
    deadline = time.monotonic() + _SECONDS_TO_START
    with tempfile.TemporaryFile() as output:
        with started(project.entry, port.number, output) as process:
            while process.poll() is None and time.monotonic() < deadline:
                try:
                    return await read(f"http://127.0.0.1:{port.number}")
                except CommandError as error:
                    if error.code != "no_agent":
                        raise
                await asyncio.sleep(0.1)
        output.seek(0)
        last = output.read().decode(errors="replace").splitlines()[-_LINES_SHOWN:]
    problem = (
        f"{project.entry} served no card on AGENTIC_PORT. Make it start here, or set `name` in "
        "agentic.yaml and have the agent running on its `port`."
    )
    raise CommandError("\n  ".join([problem, *last]), "no_agent")


def _checked(needs: JsonObject, description: object) -> AgentDeclaration:
    try:
        return AgentDeclaration.model_validate(needs | {"description": description})
    except ValidationError as error:
        raise CommandError(
            f"The agent's card: {describe_first_error(error)}", "invalid_card"
        ) from None
