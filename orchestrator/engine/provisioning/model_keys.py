"""Finds the API key for a manifest's model."""

from orchestrator.infra.clients.models import ModelSpec
from orchestrator.registry.agents.tables import AgentSpec
from orchestrator.registry.credentials.secrets import Secrets


async def key_for(model: ModelSpec, agent: AgentSpec, secrets: Secrets) -> str | None:
    """Returns the model's API key, if there is one that may be sent to its address.

    A developer can set any address, so a key goes only to one that an administrator approved.
    """
    if model.base_url and model.base_url not in agent.key_addresses:
        return None
    return await secrets.find(model.key_name)
