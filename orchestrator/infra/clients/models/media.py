"""Calls OpenAI's APIs for images and transcription. It is slow to import, so load it on use."""

import asyncio
import base64
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import openai
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic_ai.exceptions import ModelHTTPError

from orchestrator.domain.json import JsonObject, well_formed_text
from orchestrator.domain.segments import MediaUsage, Usage
from orchestrator.infra.clients.models import formats
from orchestrator.infra.clients.models.media_spec import (
    Images,
    ImageSettings,
    MediaFile,
    MediaModel,
    Transcript,
    TranscriptionSettings,
)
from orchestrator.infra.clients.models.spec import ModelFault

_OUT_OF_CREDIT = ("insufficient_quota", "billing_hard_limit_reached")
_FILTERED = ("moderation_blocked", "content_policy_violation", "contentFilter")
_MAX_COUNT = 10**9


class _Answer(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)


class _Details(_Answer):
    text_tokens: int | None = Field(None, ge=0)
    image_tokens: int | None = Field(None, ge=0)
    audio_tokens: int | None = Field(None, ge=0)


class _Used(_Answer):
    input_tokens: int = Field(0, ge=0, le=_MAX_COUNT)
    output_tokens: int = Field(0, ge=0, le=_MAX_COUNT)
    seconds: float | None = Field(None, ge=0, le=_MAX_COUNT)
    # The two APIs spell this differently.
    input_tokens_details: _Details | None = None
    input_token_details: _Details | None = None
    output_tokens_details: _Details | None = None


class _Image(_Answer):
    b64_json: str | None = None


class _ImagesAnswer(_Answer):
    data: list[_Image] | None = None
    usage: _Used | None = None


class _Piece(_Answer):
    start: float
    end: float
    text: str = ""
    word: str = ""
    speaker: str | None = None

    def dump(self) -> JsonObject:
        text = well_formed_text(self.text or self.word)
        speaker = {"speaker": well_formed_text(self.speaker)} if self.speaker else {}
        return {"text": text, "startSecond": self.start, "endSecond": self.end, **speaker}


class _Language(_Answer):
    code: str


class _TranscriptAnswer(_Answer):
    text: str
    language: str | None = None
    languages: list[_Language] | None = None
    duration: float | None = Field(None, ge=0, le=_MAX_COUNT)
    segments: list[_Piece] | None = None
    words: list[_Piece] | None = None
    usage: _Used | None = None


async def make_images(
    client: openai.AsyncOpenAI,
    spec: MediaModel,
    prompt: str,
    references: Sequence[MediaFile],
    settings: ImageSettings,
) -> Images:
    fields = _without_nulls({"n": settings.n, "size": settings.pixels, "seed": settings.seed})
    fields |= spec.options
    api = client.images.with_raw_response
    with _explained_refusals(spec, ["prompt", "image", *fields]):
        if references:
            uploads = [_upload(f"image-{n}", file) for n, file in enumerate(references)]
            response = await api.edit(
                model=spec.name, prompt=prompt, image=uploads, extra_body=fields
            )
        else:
            response = await api.generate(model=spec.name, prompt=prompt, extra_body=fields)
    return await asyncio.to_thread(_images_in, response.http_response.content, spec, settings.n)


def _images_in(body: bytes, spec: MediaModel, wanted: int) -> Images:
    try:
        answer = _ImagesAnswer.model_validate_json(body)
    except ValidationError:
        raise ModelFault(spec, "did not answer with images. Check its address.") from None
    images, used = answer.data or [], answer.usage or _Used()
    written = used.output_tokens_details and used.output_tokens_details.text_tokens
    read = used.input_tokens_details and used.input_tokens_details.image_tokens
    media = MediaUsage(
        images=len(images),
        input_image_tokens=min(read or 0, used.input_tokens),
        output_image_tokens=max(used.output_tokens - (written or 0), 0),
    )
    usage = _usage(spec, used, media)
    if len(images) != wanted:
        cause = f"made {len(images)} of {wanted} images. Check `maxImagesPerCall`."
        raise ModelFault(spec, cause, usage=usage)
    files = []
    for image in images:
        if not image.b64_json:
            remedy = "Set `responseFormat: b64_json` in its `providerOptions`."
            raise ModelFault(spec, f"did not send the image itself. {remedy}", usage=usage)
        try:
            data = base64.b64decode(image.b64_json)
        except ValueError:
            data = b""
        if (media_type := formats.image_type(data)) not in formats.COMMON_IMAGES:
            raise ModelFault(spec, "sent something that is no PNG, JPEG, WebP or GIF.", usage=usage)
        files.append(MediaFile(data, media_type))
    return Images(files, usage)


async def transcribe(
    client: openai.AsyncOpenAI,
    spec: MediaModel,
    audio: MediaFile,
    prompt: str,
    settings: TranscriptionSettings,
) -> Transcript:
    fields: JsonObject = {
        "prompt": prompt or None,
        "response_format": _response_format(spec, settings),
        "temperature": settings.temperature,
        "timestamp_granularities": sorted(set(settings.timestamp_granularities)) or None,
    }
    if language := settings.language:
        takes_several = spec.name.startswith("gpt-transcribe")
        fields |= {"languages": [language]} if takes_several else {"language": language}
    fields = _without_nulls(fields) | spec.options
    with _explained_refusals(spec, ["file", *fields]):
        response = await client.audio.transcriptions.with_raw_response.create(
            model=spec.name, file=_upload("audio", audio), extra_body=fields
        )
    try:
        answer = _TranscriptAnswer.model_validate_json(response.http_response.content)
    except ValidationError:
        raise ModelFault(spec, "did not answer with a transcript. Check its address.") from None
    return _transcript_of(answer, spec)


def _response_format(spec: MediaModel, settings: TranscriptionSettings) -> str:
    if "diarize" in spec.name:
        return "diarized_json"
    # Whisper is priced by duration, which some providers give only in the verbose form.
    is_verbose = settings.timestamp_granularities or "whisper" in spec.name.lower()
    return "verbose_json" if is_verbose else "json"


def _transcript_of(answer: _TranscriptAnswer, spec: MediaModel) -> Transcript:
    used = answer.usage or _Used()
    heard = (used.input_token_details or _Details()).audio_tokens
    media = MediaUsage(
        input_audio_tokens=used.input_tokens if heard is None else min(heard, used.input_tokens),
        audio_seconds=answer.duration if used.seconds is None else used.seconds,
    )
    language = answer.languages[0].code if answer.languages else answer.language
    about = {
        "language": language and well_formed_text(language),
        "durationInSeconds": answer.duration or used.seconds,
    }
    pieces = {"segments": answer.segments, "words": answer.words}
    timings = {key: [piece.dump() for piece in found] for key, found in pieces.items() if found}
    text = well_formed_text(answer.text)
    return Transcript(text, _without_nulls(about), timings, _usage(spec, used, media))


def _usage(spec: MediaModel, used: _Used, media: MediaUsage) -> Usage:
    return Usage(
        input_tokens=used.input_tokens,
        output_tokens=used.output_tokens,
        total_tokens=used.input_tokens + used.output_tokens,
        provider=spec.provider,
        model=spec.name,
        media=media,
    )


def _upload(name: str, file: MediaFile) -> tuple[str, bytes, str]:
    """The provider reads the format from the name, and need not learn the file's real one."""
    return f"{name}.{formats.extension(file.media_type)}", file.data, file.media_type


def _without_nulls(fields: JsonObject) -> JsonObject:
    return {key: value for key, value in fields.items() if value is not None}


@contextmanager
def _explained_refusals(spec: MediaModel, fields: Sequence[str]) -> Iterator[None]:
    """Names the field that the provider refused, and turns other errors into Pydantic AI's."""
    try:
        yield
    except openai.APIStatusError as error:
        if error.code in _FILTERED:
            raise ModelFault(spec, "refused, by its provider's content filter.") from None
        if error.status_code in (400, 422) and error.param in fields:
            remedy = "Check what this model takes there."
            raise ModelFault(spec, f"refused the request's `{error.param}`. {remedy}") from None
        raise ModelHTTPError(
            402 if error.code in _OUT_OF_CREDIT else error.status_code,
            spec.name,
            headers=error.response.headers,
            provider_error_code=error.code,
        ) from None
    except openai.APIConnectionError as error:
        raise error.__cause__ or error from None
