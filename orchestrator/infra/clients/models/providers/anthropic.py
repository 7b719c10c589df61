"""Creates Pydantic AI models for Claude, at Anthropic or in a cloud."""

from typing import Any

import httpx2
from anthropic import (
    AsyncAnthropic,
    AsyncAnthropicBedrock,
    AsyncAnthropicBedrockMantle,
    AsyncAnthropicVertex,
)
from pydantic_ai.models import Model
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.providers.anthropic import AnthropicProvider, AsyncAnthropicClient

from orchestrator.infra.clients.models.loading import load
from orchestrator.infra.clients.models.providers import without_ambient_headers
from orchestrator.infra.clients.models.spec import AZURE, BEDROCK, VERTEX, ModelSpec

# The libraries would look a region up. It matters only for signing, which an API key does not need.
_ANY_REGION = "us-east-1"


async def language_models(spec: ModelSpec, key: str, http: httpx2.AsyncClient) -> list[Model]:
    client = without_ambient_headers(await _client(spec, key, http))
    return [AnthropicModel(spec.name, provider=AnthropicProvider(anthropic_client=client))]


async def _client(spec: ModelSpec, key: str, http: httpx2.AsyncClient) -> AsyncAnthropicClient:
    options: dict[str, Any] = {"http_client": http, "max_retries": 0}
    if spec.provider == VERTEX:
        vertex = await load(".providers.vertex")
        place = vertex.place_of(spec)
        return AsyncAnthropicVertex(
            base_url=f"{place['origin']}/{place['version']}",
            project_id=place["project"],
            region=place["region"],
            access_token=await vertex.service_account_token(spec, key) or key,
            **options,
        )
    options |= {"api_key": key, "base_url": spec.address}
    if spec.provider == BEDROCK and spec.is_bare_host:
        await load("botocore.parsers")
        return AsyncAnthropicBedrock(aws_region=_ANY_REGION, **options)
    if spec.provider == BEDROCK:
        return AsyncAnthropicBedrockMantle(aws_region=_ANY_REGION, **options)
    if spec.provider == AZURE and spec.is_bare_host:
        options["base_url"] = f"{spec.address.rstrip('/')}/anthropic"
    return AsyncAnthropic(**options)
