"""Fetches an agent with its grants, delegates and skills."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast

from agentic_sdk.client import PlatformClient
from agentic_sdk.results import Agent

Row = Mapping[str, Any]

TARGETS = {"grants": "toolId", "delegates": "agentId", "skillAssignments": "skillId"}
"""For each kind of resource that an agent is given, the field that names its target."""


@dataclass(frozen=True)
class AgentResources:
    agent: Agent
    given: Mapping[str, Sequence[Row]]


def find_by_reference(rows: Sequence[Row], reference: str | None) -> Row | None:
    """Finds a row by id first and then by name, as the orchestrator does."""
    keys = ("id", "name", "callableName")
    return next((row for key in keys for row in rows if row.get(key, "") == reference), None)


async def agent_named(client: PlatformClient, name: str) -> Agent | None:
    return cast(Agent | None, find_by_reference(await client.list_agents(), name))


async def find_agent_resources(client: PlatformClient, name: str) -> AgentResources | None:
    agent = await agent_named(client, name)
    return await fetch_agent_resources(client, agent) if agent else None


async def fetch_agent_resources(client: PlatformClient, agent: Agent) -> AgentResources:
    given: dict[str, Sequence[Row]] = {
        "grants": await client.list_grants(agent["id"]),
        "delegates": await client.list_delegates(agent["id"]),
        "skillAssignments": await client.list_skill_assignments(agent["id"]),
    }
    return AgentResources(agent, given)


def awaits_approval(row: Row) -> bool:
    return row["status"] == "requested" or bool(row.get("requestedChange"))
