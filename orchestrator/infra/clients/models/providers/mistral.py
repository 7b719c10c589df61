"""Creates Pydantic AI models for Mistral's API."""

import asyncio
from functools import partial

import httpx2
from pydantic_ai.models import Model
from pydantic_ai.models.mistral import MistralModel
from pydantic_ai.providers.mistral import MistralProvider

from orchestrator.infra.clients.models.spec import ModelSpec, TunedModel


async def language_models(spec: ModelSpec, key: str, http: httpx2.AsyncClient) -> list[Model]:
    origin = spec.address.rstrip("/").removesuffix("/v1")
    # Each new client loads the trusted certificates, so it is made in a thread.
    provider = await asyncio.to_thread(
        lambda: MistralProvider(api_key=key, base_url=origin, http_client=http)
    )
    if isinstance(spec, TunedModel) and spec.own_options.dump().get("safePrompt"):
        # Pydantic AI has no setting for this, and takes no extra fields for Mistral.
        chat = provider.client.chat
        chat.stream_async = partial(chat.stream_async, safe_prompt=True)  # type: ignore[method-assign]
    return [MistralModel(spec.name, provider=provider)]
