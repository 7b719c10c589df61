"""Creates Pydantic AI models for Google's Gemini API."""

import asyncio

import httpx2
from pydantic_ai.models import Model
from pydantic_ai.models.google import GoogleModel
from pydantic_ai.providers.google import GoogleProvider

from orchestrator.infra.clients.models.spec import ModelSpec


async def language_model(spec: ModelSpec, key: str, http: httpx2.AsyncClient) -> Model:
    # This runs in a thread because each new client loads the trusted certificates.
    provider = await asyncio.to_thread(
        lambda: GoogleProvider(api_key=key, base_url=spec.address, http_client=http)
    )
    return GoogleModel(spec.name, provider=provider)
