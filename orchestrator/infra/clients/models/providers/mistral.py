"""Creates Pydantic AI models for Mistral's API."""

import asyncio

import httpx2
from pydantic_ai.models import Model
from pydantic_ai.models.mistral import MistralModel
from pydantic_ai.providers.mistral import MistralProvider

from orchestrator.infra.clients.models.spec import ModelSpec


async def language_models(spec: ModelSpec, key: str, http: httpx2.AsyncClient) -> list[Model]:
    origin = spec.address.rstrip("/").removesuffix("/v1")
    # Each new client loads the trusted certificates, so it is made in a thread.
    provider = await asyncio.to_thread(
        lambda: MistralProvider(api_key=key, base_url=origin, http_client=http)
    )
    return [MistralModel(spec.name, provider=provider)]
