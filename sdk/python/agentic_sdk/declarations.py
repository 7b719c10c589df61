"""The tools and skills that an agent declares. `agentic register` reads them from its card."""

import re
from typing import Literal

from agentic_sdk.wire import JsonObject, Model

Permission = Literal["read", "write", "execute"]


def callable_name(name: str) -> str:
    """Returns the name by which an agent calls the tool."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)


class ToolRequirement(Model):
    """A tool that is already registered on the orchestrator."""

    tool_id: str
    name: str | None = None
    """The name to look for if no tool has that id."""
    permissions: list[Permission] = ["read", "execute"]
    conditions: JsonObject | None = None


class ToolDefinition(Model):
    """A tool to create, and to grant to the agent."""

    name: str
    mcp_endpoint: str
    description: str | None = None
    risk_level: Literal["low", "medium", "high", "critical"] = "medium"
    category: str | None = None
    input_schema: JsonObject | None = None
    output_schema: JsonObject | None = None
    conditions: JsonObject | None = None
    """The conditions of the tool's grant."""


class SkillRequirement(Model):
    """A skill that is already registered on the orchestrator."""

    skill_id: str


class SkillDefinition(Model):
    """A skill to create, and to assign to the agent."""

    name: str
    instructions: str
    description: str | None = None
    category: str | None = None
    tags: list[str] = []
    visibility: Literal["private", "tenant"] = "private"
