"""Calls the providers' APIs through Pydantic AI. It is slow to import, so load it on first use."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar, cast

import httpx2
from pydantic_ai.direct import model_request, model_request_stream
from pydantic_ai.embeddings import EmbeddingModel
from pydantic_ai.exceptions import ModelHTTPError
from pydantic_ai.messages import InstructionPart, ModelMessage, ModelRequest, ModelResponse
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.output import OutputObjectDefinition
from pydantic_ai.tools import ToolDefinition
from pydantic_ai.usage import RequestUsage

from orchestrator.domain.segments import EmitEvent, MediaUsage, Usage
from orchestrator.infra.clients.models import conversation, faults, files, settings, tool_schemas
from orchestrator.infra.clients.models.fallbacks import Fallbacks
from orchestrator.infra.clients.models.loading import load
from orchestrator.infra.clients.models.media_spec import (
    Images,
    ImageSettings,
    MediaFile,
    MediaModel,
    Transcript,
    TranscriptionSettings,
)
from orchestrator.infra.clients.models.spec import (
    GOOGLE,
    OPENAI,
    VERTEX,
    Chat,
    Completion,
    Embeddings,
    ModelFault,
    ModelSpec,
    Reply,
    TunedModel,
)

T = TypeVar("T")

# Without a key, the libraries would use the server's environment or its cloud identity.
_NO_KEY = "none"
_SILENCE_SECONDS = 300
_MAX_CALLS = 128
_MAX_TOKENS = 10**9


class Connection:
    def __init__(
        self, spec: ModelSpec, key: str | None, http: httpx2.AsyncClient, fallbacks: Fallbacks
    ):
        self._spec = spec
        self._key = key or _NO_KEY
        self._http = http
        self._fallbacks = fallbacks

    async def complete(self, prompt: str, instructions: str | None, max_tokens: int) -> Completion:
        request = ModelRequest.user_text_prompt(prompt, instructions=instructions)
        response = await self._ask(
            lambda model: model_request(
                model, [request], model_settings={"max_tokens": max_tokens}, instrument=False
            )
        )
        self._require_whole(response, f"It may use {max_tokens:,} tokens here, reasoning included.")
        return Completion(response.text or "", self._usage(response.usage))

    async def chat(self, spec: TunedModel, chat: Chat, show: EmitEvent) -> Reply:
        listener = conversation.ReplyStreamer(spec, show)

        async def stream(model: Model, history: list[ModelMessage]) -> ModelResponse:
            async with (
                asyncio.timeout(_SILENCE_SECONDS) as silence,
                model_request_stream(
                    model,
                    history,
                    model_settings=settings.for_library(spec, chat),
                    model_request_parameters=_parameters(model, chat),
                    instrument=False,
                ) as events,
            ):
                async for event in events:
                    silence.reschedule(asyncio.get_running_loop().time() + _SILENCE_SECONDS)
                    listener.take(event)
                return events.get()

        async def ask(model: Model) -> ModelResponse:
            try:
                return await stream(model, conversation.history(spec, model, chat.messages))
            except ModelHTTPError as error:
                # A file that the provider refuses must not fail every later turn of its session.
                if not (
                    faults.may_be_about_a_file(error)
                    and (messages := files.without_earlier_files(chat.messages))
                ):
                    raise
            return await stream(model, conversation.history(spec, model, messages))

        response = await self._ask(ask)
        self._require_whole(response, "Raise `maxTokens`, or ask for less.")
        usage = self._usage(response.usage)
        if len(response.tool_calls) > _MAX_CALLS:
            raise ModelFault(spec, f"made over {_MAX_CALLS} tool calls at once.", usage=usage)
        if ignored := settings.ignored_by(response, spec, chat):
            cause = f"did not keep to `{ignored}`. Remove that, or choose another model."
            raise ModelFault(spec, cause, usage=usage)
        return Reply(listener.finish(response), usage)

    def _require_whole(self, response: ModelResponse, if_too_long: str) -> None:
        """Rejects a truncated response, which could look complete or lose a call's arguments."""
        may_pass = False
        match faults.finish_reason(response):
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
        is_vertex = self._spec.provider == VERTEX and self._spec.api == GOOGLE
        api = await load(f".providers.{GOOGLE if is_vertex else OPENAI}")
        model: EmbeddingModel = await api.embedding_model(self._spec, self._key, self._http)
        result = await model.embed(texts, input_type="document")
        vectors = [[float(number) for number in vector] for vector in result.embeddings]
        is_finite = all(math.isfinite(number) for vector in vectors for number in vector)
        if len(vectors) != len(texts) or len(set(map(len, vectors))) > 1 or not is_finite:
            raise ModelFault(self._spec, "did not give one vector of numbers for each text.")
        return Embeddings(vectors, self._usage(result.usage))

    async def make_images(
        self, spec: MediaModel, prompt: str, references: Sequence[MediaFile], how: ImageSettings
    ) -> Images:
        media, client = await load(".media"), await self._openai_client()
        return cast(Images, await media.make_images(client, spec, prompt, references, how))

    async def transcribe(
        self, spec: MediaModel, audio: MediaFile, prompt: str, how: TranscriptionSettings
    ) -> Transcript:
        media, client = await load(".media"), await self._openai_client()
        return cast(Transcript, await media.transcribe(client, spec, audio, prompt, how))

    async def _openai_client(self) -> object:
        api = await load(f".providers.{OPENAI}")
        return await api.client_for(self._spec, self._key, self._http)

    async def _ask(self, request: Callable[[Model], Awaitable[T]]) -> T:
        """Makes the request through the first of the model's APIs that its server has."""
        api = await load(f".providers.{self._spec.api}")
        *preferred, last = await api.language_models(self._spec, self._key, self._http)
        if not preferred:
            return await request(last)
        if self._fallbacks.has(self._spec, self._key):
            try:
                return await request(last)
            except ModelHTTPError as error:
                # The preferred API may have been missing only briefly, and may take this request.
                if error.in_stream or error.status_code not in (400, 404, 405):
                    raise
                self._fallbacks.forget(self._spec, self._key)
        for model in preferred:
            try:
                return await request(model)
            except ModelHTTPError as error:
                if error.in_stream or error.status_code not in (404, 405):
                    raise
        answer = await request(last)
        self._fallbacks.remember(self._spec, self._key)
        return answer

    def _usage(self, used: RequestUsage) -> Usage:
        uncached = used.input_tokens - used.cache_read_tokens - used.cache_write_tokens
        heard = _count(min(used.input_audio_tokens - used.cache_audio_read_tokens, uncached))
        return Usage(
            input_tokens=_count(used.input_tokens),
            output_tokens=_count(used.output_tokens),
            total_tokens=_count(used.total_tokens),
            cached_input_tokens=_count(used.cache_read_tokens),
            cache_write_input_tokens=_count(used.cache_write_tokens),
            provider=self._spec.provider,
            model=self._spec.name,
            media=MediaUsage(input_audio_tokens=heard) if heard else None,
        )


def _count(reported: float) -> int:
    """Clamps a token count, so that a nonsensical one does not fail the run."""
    return int(min(reported, _MAX_TOKENS)) if reported > 0 else 0


def _parameters(model: Model, chat: Chat) -> ModelRequestParameters:
    """Builds request parameters. Several providers cannot enforce a schema while offering tools."""
    parameters = ModelRequestParameters(
        instruction_parts=[InstructionPart(chat.instructions)] if chat.instructions else None,
        function_tools=[
            ToolDefinition(
                name=tool.name,
                description=tool.description,
                parameters_json_schema=tool_schemas.for_model(model.profile, tool.parameters),
                strict=False,
            )
            for tool in chat.tools
        ],
    )
    if (
        chat.output_schema
        and not chat.tools
        and model.profile.get("supports_json_schema_output")
        and tool_schemas.has_object_root(chat.output_schema)
    ):
        parameters.output_mode = "native"
        parameters.output_object = OutputObjectDefinition(chat.output_schema, name="reply")
    return parameters
