"""Calls the providers' APIs through Pydantic AI. It is slow to import, so load it on first use."""

import asyncio
import math
from collections.abc import Sequence
from typing import cast

import httpx2
from pydantic_ai.direct import model_request, model_request_stream
from pydantic_ai.embeddings import EmbeddingModel
from pydantic_ai.exceptions import ModelConnectionError, ModelHTTPError
from pydantic_ai.messages import InstructionPart, ModelRequest, ModelResponse
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition
from pydantic_ai.usage import RequestUsage

from orchestrator.domain.segments import EmitEvent, Usage
from orchestrator.infra.clients.address_guard import find_address_refusal
from orchestrator.infra.clients.models import conversation
from orchestrator.infra.clients.models.limits import ResponseLimitExceeded
from orchestrator.infra.clients.models.loading import load
from orchestrator.infra.clients.models.spec import (
    ANTHROPIC,
    GOOGLE,
    Chat,
    Completion,
    Embeddings,
    ModelFault,
    ModelSpec,
    Reply,
    TunedModel,
)

# Without a key, the libraries would take one from the server's environment.
_NO_KEY = "none"
_SILENCE_SECONDS = 300
_MAX_CALLS = 128
_MAX_TOKENS = 10**9


class Connection:
    def __init__(self, spec: ModelSpec, key: str | None, http: httpx2.AsyncClient):
        self._spec = spec
        self._key = key or _NO_KEY
        self._http = http

    async def complete(self, prompt: str, instructions: str | None, max_tokens: int) -> Completion:
        response = await model_request(
            await self._language_model(),
            [ModelRequest.user_text_prompt(prompt, instructions=instructions)],
            model_settings={"max_tokens": max_tokens},
            instrument=False,
        )
        self._require_whole(response, f"It may use {max_tokens:,} tokens here, reasoning included.")
        return Completion(response.text or "", self._usage(response.usage))

    async def chat(self, spec: TunedModel, chat: Chat, show: EmitEvent) -> Reply:
        model = await self._language_model()
        listener = conversation.ReplyStreamer(spec, show)
        async with (
            asyncio.timeout(_SILENCE_SECONDS) as silence,
            model_request_stream(
                model,
                conversation.history(spec, model.system, chat.messages),
                model_settings=_settings(spec),
                model_request_parameters=_parameters(model, chat),
                instrument=False,
            ) as stream,
        ):
            async for event in stream:
                silence.reschedule(asyncio.get_running_loop().time() + _SILENCE_SECONDS)
                listener.take(event)
            response = stream.get()
        self._require_whole(response, "Raise `maxTokens`, or ask for less.")
        usage = self._usage(response.usage)
        if len(response.tool_calls) > _MAX_CALLS:
            raise ModelFault(spec, f"made over {_MAX_CALLS} tool calls at once.", usage=usage)
        return Reply(listener.finish(response), usage)

    def _require_whole(self, response: ModelResponse, if_too_long: str) -> None:
        """Rejects a truncated response, which could look complete or lose a call's arguments."""
        may_pass = False
        match response.finish_reason:
            case "stop" | "tool_call":
                return
            case "length":
                cause = f"was cut off at its length limit. {if_too_long}"
            case "content_filter":
                cause = "refused to answer, by its provider's content filter."
            case _:
                cause, may_pass = "broke off its answer.", True
        raise ModelFault(self._spec, cause, may_pass=may_pass, usage=self._usage(response.usage))

    async def embed(self, texts: Sequence[str]) -> Embeddings:
        api = await load("providers.openai")
        model: EmbeddingModel = api.embedding_model(self._spec, self._key, self._http)
        result = await model.embed(texts, input_type="document")
        vectors = [[float(number) for number in vector] for vector in result.embeddings]
        is_finite = all(math.isfinite(number) for vector in vectors for number in vector)
        if len(vectors) != len(texts) or len(set(map(len, vectors))) > 1 or not is_finite:
            raise ModelFault(self._spec, "did not give one vector of numbers for each text.")
        return Embeddings(vectors, self._usage(result.usage))

    async def _language_model(self) -> Model:
        provider = self._spec.provider
        api = await load(f"providers.{provider if provider in (ANTHROPIC, GOOGLE) else 'openai'}")
        model: Model = await api.language_model(self._spec, self._key, self._http)
        return model

    def _usage(self, used: RequestUsage) -> Usage:
        return Usage(
            input_tokens=_count(used.input_tokens),
            output_tokens=_count(used.output_tokens),
            total_tokens=_count(used.total_tokens),
            cached_input_tokens=_count(used.cache_read_tokens),
            cache_write_input_tokens=_count(used.cache_write_tokens),
            provider=self._spec.provider,
            model=self._spec.name,
        )


def _count(reported: float) -> int:
    """Clamps a token count, so that a nonsensical one does not fail the run."""
    return int(min(reported, _MAX_TOKENS)) if reported > 0 else 0


def _settings(spec: TunedModel) -> ModelSettings:
    ours = {*ModelSpec.model_fields, "reasoning", "max_retries"}
    settings = spec.model_dump(exclude=ours, exclude_none=True)
    if spec.top_k and spec.provider not in (ANTHROPIC, GOOGLE):
        # OpenAI's API has no top_k, so the library would drop it for compatible servers too.
        settings["extra_body"] = {"top_k": settings.pop("top_k")}
    if spec.reasoning:
        settings["thinking"] = spec.reasoning.effort
        if spec.reasoning.summary is not None:
            settings["thinking_summary"] = spec.reasoning.summary
    return cast(ModelSettings, settings)


def _parameters(model: Model, chat: Chat) -> ModelRequestParameters:
    """Builds request parameters. Several providers cannot enforce a schema while offering tools."""
    parameters = ModelRequestParameters(
        instruction_parts=[InstructionPart(chat.instructions)] if chat.instructions else None,
        function_tools=[
            ToolDefinition(
                name=tool.name,
                description=tool.description,
                parameters_json_schema=tool.parameters,
                strict=False,
            )
            for tool in chat.tools
        ],
    )
    if chat.output_schema and not chat.tools and model.profile.get("supports_json_schema_output"):
        parameters.output_mode = "native"
        parameters.output_object = OutputObjectDefinition(chat.output_schema, name="reply")
    return parameters


def fault_of(spec: ModelSpec, error: Exception) -> ModelFault:
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, ResponseLimitExceeded):
            return ModelFault(spec, str(cause))
        cause = cause.__cause__
    if refusal := find_address_refusal(error):
        return ModelFault(spec, f"was not called: {refusal}.")
    if isinstance(error, ModelHTTPError):
        status = error.status_code
        if status in (401, 403):
            return ModelFault(spec, f"refused the key. Check the credential {spec.key_name}.")
        if status in (408, 429) or status >= 500:
            busy = f"is busy or failing (HTTP {status})."
            return ModelFault(spec, busy, may_pass=True, retry_after=error.retry_after or 0)
        return ModelFault(spec, f"refused the request (HTTP {status}). Check its name and address.")
    if isinstance(error, TimeoutError):
        return ModelFault(spec, "did not answer in time.", may_pass=True)
    if isinstance(error, ModelConnectionError | httpx2.TransportError):
        return ModelFault(spec, "could not be reached. Check its address.", may_pass=True)
    return ModelFault(spec, f"gave no usable answer ({type(error).__name__}). Check its address.")
