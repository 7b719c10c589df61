"""Reading what a running agent declares."""

from pydantic import ConfigDict, Field, ValidationError

from agentic_sdk.cli.output import CommandError
from agentic_sdk.cli.project import Project, first_fault
from agentic_sdk.client.connection import Connection
from agentic_sdk.declarations import (
    SkillDefinition,
    SkillRequirement,
    ToolDefinition,
    ToolRequirement,
)
from agentic_sdk.errors import PlatformError
from agentic_sdk.wire import GOVERNANCE, JsonObject, Model


class Declared(Model):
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


async def read(url: str) -> Declared:
    try:
        async with Connection(url, timeout=10) as agent:
            card = await agent.get("/.well-known/agent-card.json")
    except PlatformError:
        raise CommandError(
            f"No agent card is served at {url}. Start the agent with `agentic dev`, or give its "
            "full address with --url.",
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


async def name_of(project: Project) -> str:
    return project.name or (await read(project.address())).name


def _checked(needs: JsonObject, description: object) -> Declared:
    try:
        return Declared.model_validate(needs | {"description": description})
    except ValidationError as error:
        raise CommandError(f"The agent's card: {first_fault(error)}", "invalid_card") from None
