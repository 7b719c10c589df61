"""Creates Pydantic AI models for Anthropic's API."""

import httpx2
from anthropic import AsyncAnthropic
from pydantic_ai.models import Model
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.providers.anthropic import AnthropicProvider

from orchestrator.infra.clients.models.spec import ModelSpec


async def language_model(spec: ModelSpec, key: str, http: httpx2.AsyncClient) -> Model:
    client = AsyncAnthropic(api_key=key, base_url=spec.address, http_client=http, max_retries=0)
    return AnthropicModel(spec.name, provider=AnthropicProvider(anthropic_client=client))
