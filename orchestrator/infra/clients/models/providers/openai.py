"""Creates models for the OpenAI API. Google embeddings and most self-hosted servers use it too."""

import httpx2
from openai import AsyncOpenAI
from pydantic_ai.embeddings import EmbeddingModel
from pydantic_ai.embeddings.openai import OpenAIEmbeddingModel
from pydantic_ai.models import Model
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.profiles.openai import OpenAIModelProfile
from pydantic_ai.providers.openai import OpenAIProvider

from orchestrator.infra.clients.models.spec import GOOGLE, ModelSpec


async def language_model(spec: ModelSpec, key: str, http: httpx2.AsyncClient) -> Model:
    # By default, a stream that stops halfway would be accepted as complete.
    strict = OpenAIModelProfile(openai_chat_streaming_requires_finish_reason=True)
    return OpenAIChatModel(spec.name, provider=_provider(spec.address, key, http), profile=strict)


def embedding_model(spec: ModelSpec, key: str, http: httpx2.AsyncClient) -> EmbeddingModel:
    path = "/v1beta/openai" if spec.provider == GOOGLE else ""
    return OpenAIEmbeddingModel(spec.name, provider=_provider(spec.address + path, key, http))


def _provider(address: str, key: str, http: httpx2.AsyncClient) -> OpenAIProvider:
    client = AsyncOpenAI(api_key=key, base_url=address, http_client=http, max_retries=0)
    return OpenAIProvider(openai_client=client)
