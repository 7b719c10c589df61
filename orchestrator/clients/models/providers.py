"""The providers' APIs, through Pydantic AI. Import it only when a model is called."""

import math
from collections.abc import Sequence

import httpx2
from anthropic import AsyncAnthropic
from openai import AsyncOpenAI
from pydantic_ai.direct import model_request
from pydantic_ai.embeddings.openai import OpenAIEmbeddingModel
from pydantic_ai.exceptions import ModelConnectionError, ModelHTTPError
from pydantic_ai.messages import ModelRequest
from pydantic_ai.models import Model
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_ai.usage import RequestUsage

from orchestrator.clients.models.bounds import Unbounded
from orchestrator.clients.models.spec import (
    ANTHROPIC,
    Completion,
    Embeddings,
    ModelFault,
    ModelSpec,
)
from orchestrator.domain.segments import Usage

# Given no key, the libraries would take one from the server's environment.
_NO_KEY = "none"


class Connection:
    def __init__(self, spec: ModelSpec, key: str | None, http: httpx2.AsyncClient):
        self._spec = spec
        self._key = key or _NO_KEY
        self._http = http

    async def complete(self, prompt: str, instructions: str | None, max_tokens: int) -> Completion:
        response = await model_request(
            self._language_model(),
            [ModelRequest.user_text_prompt(prompt, instructions=instructions)],
            model_settings={"max_tokens": max_tokens},
            instrument=False,
        )
        return Completion(response.text or "", self._usage(response.usage))

    async def embed(self, texts: Sequence[str]) -> Embeddings:
        model = OpenAIEmbeddingModel(self._spec.name, provider=self._openai())
        result = await model.embed(texts, input_type="document")
        vectors = [[float(number) for number in vector] for vector in result.embeddings]
        is_finite = all(math.isfinite(number) for vector in vectors for number in vector)
        if len(vectors) != len(texts) or len(set(map(len, vectors))) > 1 or not is_finite:
            raise ModelFault(self._spec, "did not give one vector of numbers for each text.")
        return Embeddings(vectors, self._usage(result.usage))

    def _language_model(self) -> Model:
        if self._spec.provider != ANTHROPIC:
            return OpenAIChatModel(self._spec.name, provider=self._openai())
        client = AsyncAnthropic(
            api_key=self._key, base_url=self._spec.address, http_client=self._http, max_retries=0
        )
        return AnthropicModel(self._spec.name, provider=AnthropicProvider(anthropic_client=client))

    def _openai(self) -> OpenAIProvider:
        client = AsyncOpenAI(
            api_key=self._key, base_url=self._spec.address, http_client=self._http, max_retries=0
        )
        return OpenAIProvider(openai_client=client)

    def _usage(self, used: RequestUsage) -> Usage:
        return Usage(
            input_tokens=used.input_tokens,
            output_tokens=used.output_tokens,
            total_tokens=used.total_tokens,
            cached_input_tokens=used.cache_read_tokens,
            cache_write_input_tokens=used.cache_write_tokens,
            provider=self._spec.provider,
            model=self._spec.name,
        )


def fault_of(spec: ModelSpec, error: Exception) -> ModelFault:
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, Unbounded):
            return ModelFault(spec, str(cause))
        cause = cause.__cause__
    if isinstance(error, ModelHTTPError):
        status = error.status_code
        if status in (401, 403):
            return ModelFault(spec, f"refused the key. Check the credential {spec.key_name}.")
        if status in (408, 429) or status >= 500:
            return ModelFault(spec, f"is busy or failing (HTTP {status}).", may_pass=True)
        return ModelFault(spec, f"refused the request (HTTP {status}). Check its name and address.")
    if isinstance(error, TimeoutError):
        return ModelFault(spec, "did not answer in time.", may_pass=True)
    if isinstance(error, ModelConnectionError):
        return ModelFault(spec, "could not be reached. Check its address.", may_pass=True)
    return ModelFault(spec, f"gave no usable answer ({type(error).__name__}). Check its address.")
