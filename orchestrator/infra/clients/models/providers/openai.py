"""Creates Pydantic AI models for OpenAI's APIs, and for the many dialects of Chat Completions."""

import httpx2
from openai import AsyncOpenAI
from pydantic_ai.embeddings import EmbeddingModel
from pydantic_ai.embeddings.openai import OpenAIEmbeddingModel
from pydantic_ai.models import Model
from pydantic_ai.models.deepseek import DeepSeekChatModel
from pydantic_ai.models.ollama import OllamaModel
from pydantic_ai.models.openai import (
    OpenAIChatModel,
    OpenAIResponsesModel,
    OpenAIResponsesModelSettings,
)
from pydantic_ai.models.openrouter import OpenRouterModel
from pydantic_ai.profiles.openai import OpenAIModelProfile, openai_model_profile
from pydantic_ai.providers import Provider, infer_provider_class
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider

from orchestrator.infra.clients.models.loading import load
from orchestrator.infra.clients.models.providers import without_ambient_headers
from orchestrator.infra.clients.models.spec import AZURE, BEDROCK, GOOGLE, VERTEX, ModelSpec

_CHAT_MODELS: dict[str, type[OpenAIChatModel]] = {
    "deepseek": DeepSeekChatModel,
    "ollama": OllamaModel,
    "openrouter": OpenRouterModel,
}
# Pydantic AI knows these providers' dialects, and each takes a ready client.
_DIALECTS = {
    *_CHAT_MODELS,
    *(AZURE, "alibaba", "cerebras", "fireworks", "moonshotai", "nebius", "sambanova"),
    *("together", "vllm", "zai"),
}
_NOT_IN_RESPONSES = ("frequencyPenalty", "presencePenalty", "seed", "stopSequences", "topK")


async def language_models(spec: ModelSpec, key: str, http: httpx2.AsyncClient) -> list[Model]:
    provider = await _provider(spec, await client_for(spec, key, http))
    chat_profile = OpenAIModelProfile(
        # By default, a stream that stops halfway would be accepted as complete.
        openai_chat_streaming_requires_finish_reason=True,
        # A proxy may accept what OpenAI would not, so the server decides.
        openai_chat_function_tools_require_reasoning_off=False,
    )
    if spec.provider == "mistral":
        chat_profile["openai_chat_supports_max_completion_tokens"] = False
    chat = _CHAT_MODELS.get(provider.name, OpenAIChatModel)(
        spec.name, provider=provider, profile=chat_profile
    )
    if not _prefers_responses(spec):
        return [chat]
    # OpenAI would keep a copy of the conversation, out of reach of retention and erasure.
    unstored = OpenAIResponsesModelSettings(openai_store=False)
    responses = OpenAIResponsesModel(spec.name, provider=provider, settings=unstored)
    return [responses, chat] if spec.base_url else [responses]


async def embedding_model(spec: ModelSpec, key: str, http: httpx2.AsyncClient) -> EmbeddingModel:
    provider = OpenAIProvider(openai_client=await client_for(spec, key, http))
    return OpenAIEmbeddingModel(spec.name, provider=provider)


def _prefers_responses(spec: ModelSpec) -> bool:
    if spec.provider in _CHAT_MODELS or not spec.dump().keys().isdisjoint(_NOT_IN_RESPONSES):
        return False
    profile = OpenAIProvider.model_profile(_openai_name(spec.name)) or {}
    if spec.base_url:
        return bool(profile.get("openai_chat_function_tools_require_reasoning_off"))
    return bool(profile.get("openai_supports_reasoning"))


def _openai_name(name: str) -> str:
    """Bedrock puts a region and a vendor first, as in `us.openai.gpt-6-sol`."""
    return name.rpartition("openai.")[2]


async def _provider(spec: ModelSpec, client: AsyncOpenAI) -> Provider[AsyncOpenAI]:
    # OpenRouter's dialect depends on the vendor in a name, which a proxy's alias may lack.
    is_alias = spec.provider == "openrouter" and "/" not in spec.name
    if spec.provider in _DIALECTS and not is_alias:
        await load(f"pydantic_ai.providers.{spec.provider}")
        return infer_provider_class(spec.provider)(openai_client=client)  # type: ignore[call-arg]
    if spec.provider == BEDROCK:
        profile = openai_model_profile(_openai_name(spec.name))
        return OpenAICompatibleProvider(BEDROCK, openai_client=client, profile=profile)
    return OpenAIProvider(openai_client=client)


async def client_for(spec: ModelSpec, key: str, http: httpx2.AsyncClient) -> AsyncOpenAI:
    address = spec.address.rstrip("/")
    if spec.provider == GOOGLE:
        address += "/v1beta/openai"
    elif spec.provider in (AZURE, BEDROCK) and spec.is_bare_host:
        address += "/openai/v1"
    elif spec.provider == VERTEX:
        vertex = await load(".providers.vertex")
        key = await vertex.service_account_token(spec, key) or key
    client = AsyncOpenAI(api_key=key, base_url=address, http_client=http, max_retries=0)
    client.organization = client.project = None
    return without_ambient_headers(client)
