"""Finds the API key for a manifest's model."""

from orchestrator.infra.clients.models import ModelSpec
from orchestrator.registry.agents.tables import AgentSpec
from orchestrator.registry.credentials.secrets import Secrets


async def key_for(model: ModelSpec, agent: AgentSpec, secrets: Secrets) -> str | None:
    """A developer can name any address, so only one that an administrator named gets a key."""
    if model.base_url and model.base_url not in agent.key_addresses:
        return None
    return await secrets.find(model.key_name)
