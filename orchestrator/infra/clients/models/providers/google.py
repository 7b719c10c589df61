"""Creates Pydantic AI models for Gemini, at Google's own API or on Vertex AI."""

import asyncio

import httpx2
from google.genai import Client
from google.genai.types import HttpOptions
from google.oauth2.credentials import Credentials
from pydantic_ai.embeddings import EmbeddingModel
from pydantic_ai.embeddings.google import GoogleEmbeddingModel
from pydantic_ai.models import Model
from pydantic_ai.models.google import GoogleModel
from pydantic_ai.providers import Provider
from pydantic_ai.providers.google import GoogleProvider
from pydantic_ai.providers.google_cloud import GoogleCloudProvider

from orchestrator.infra.clients.models.providers import vertex
from orchestrator.infra.clients.models.spec import VERTEX, ModelSpec


async def language_models(spec: ModelSpec, key: str, http: httpx2.AsyncClient) -> list[Model]:
    return [GoogleModel(spec.name, provider=await _provider(spec, key, http))]


async def embedding_model(spec: ModelSpec, key: str, http: httpx2.AsyncClient) -> EmbeddingModel:
    return GoogleEmbeddingModel(spec.name, provider=await _provider(spec, key, http))


async def _provider(spec: ModelSpec, key: str, http: httpx2.AsyncClient) -> Provider[Client]:
    # Each new client loads the trusted certificates, so it is made in a thread.
    if spec.provider != VERTEX:
        return await asyncio.to_thread(
            lambda: GoogleProvider(api_key=key, base_url=spec.address, http_client=http)
        )
    place, token = vertex.place_of(spec), await vertex.service_account_token(spec, key)
    client = await asyncio.to_thread(
        Client,
        vertexai=True,
        project=place["project"],
        location=place["region"],
        api_key=None if token else key,
        credentials=Credentials(token) if token else None,  # type: ignore[no-untyped-call]
        http_options=HttpOptions(
            base_url=place["origin"], api_version=place["version"], httpx_async_client=http
        ),
    )
    return GoogleCloudProvider(client=client)
