"""Types for the settings and results of image and transcription models."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

from pydantic import Field, model_validator
from pydantic.alias_generators import to_snake

from orchestrator.domain.json import JsonObject
from orchestrator.domain.model import Model
from orchestrator.domain.segments import Usage
from orchestrator.infra.clients.models.spec import OPENAI, ModelSpec

MAX_IMAGES = 10
_LONG_SIDE, _SHORT_SIDE, _PIXEL_STEP = 1536, 1024, 16
# The manifest has keys of its own for these, or they would change the form of the answer.
_FIXED_OPTIONS = {
    *("model", "prompt", "stream", "n", "size", "seed", "image", "images", "mask"),
    *("partial_images", "file", "language", "temperature", "timestamp_granularities"),
}


class MediaModel(ModelSpec):
    """A model behind OpenAI's Images API or its transcription API."""

    max_retries: int | None = Field(None, ge=0, le=5)
    provider_options: dict[str, JsonObject] | None = Field(
        None, description="More fields for the request, under the provider's name."
    )

    @property
    def options(self) -> JsonObject:
        written = (self.provider_options or {}).values()
        return {to_snake(key): value for each in written for key, value in each.items()}

    @model_validator(mode="after")
    def _options_take_effect(self) -> Self:
        for provider in self.provider_options or {}:
            if provider.lower() != self.provider:
                raise ValueError(
                    f"`providerOptions` has `{provider[:64]}`, but the provider is {self.provider}"
                )
        for key in sorted(self.options.keys() & _FIXED_OPTIONS):
            raise ValueError(f"`providerOptions` cannot set `{key}`; see `settings` and `prompt`")
        return self


class ImageSettings(Model):
    n: int = Field(1, ge=1, le=MAX_IMAGES, description="How many images are made.")
    max_images_per_call: int = Field(MAX_IMAGES, ge=1, le=MAX_IMAGES)
    size: str | None = Field(None, pattern=r"^[1-9][0-9]{0,4}x[1-9][0-9]{0,4}$")
    aspect_ratio: str | None = Field(None, pattern=r"^[1-9][0-9]{0,4}:[1-9][0-9]{0,4}$")
    seed: int | None = None

    @property
    def pixels(self) -> str | None:
        """The size to ask for. The API has no field for a ratio, so that becomes a size."""
        if not self.aspect_ratio:
            return self.size
        ratio = [int(side) for side in self.aspect_ratio.split(":")]
        width, height = (_PIXEL_STEP * side // math.gcd(*ratio) for side in ratio)
        scale = min(_LONG_SIDE // max(width, height), _SHORT_SIDE // min(width, height))
        return f"{width * scale}x{height * scale}" if scale else None

    @model_validator(mode="after")
    def _has_one_shape(self) -> Self:
        if self.aspect_ratio and self.size:
            raise ValueError("give `size` or `aspectRatio`, not both")
        if self.aspect_ratio and not self.pixels:
            raise ValueError("no usual size has exactly this `aspectRatio`; give a `size`")
        return self

    def for_request(self, already_made: int) -> "ImageSettings":
        """Returns the settings of the next request. The same seed would repeat earlier images."""
        count = min(self.n - already_made, self.max_images_per_call)
        seed = None if self.seed is None else self.seed + already_made
        return self.model_copy(update={"n": count, "seed": seed})

    def problems_with(self, model: MediaModel) -> Iterator[str]:
        if model.api != OPENAI:
            yield f"The provider {model.provider} has no Images API. Use OpenAI's, or one like it."
        if self.seed is not None and _is_openais(model):
            yield "OpenAI's image models take no `seed`. Remove it."
        if model.options.get("output_format") == "svg":
            yield "An `outputFormat` of svg could hold scripts. Choose png, jpeg, webp or gif."


class TranscriptionSettings(Model):
    language: str | None = Field(
        None, pattern=r"^[A-Za-z]{2,3}(-[A-Za-z0-9]{2,8})*$", max_length=35
    )
    temperature: float | None = Field(None, ge=0, le=1)
    timestamp_granularities: list[Literal["word", "segment"]] = Field([], max_length=2)

    def problems_with(self, model: MediaModel) -> Iterator[str]:
        if model.api not in (OPENAI, "groq"):
            yield f"The provider {model.provider} is not offered for transcription. Use another."
        if self.timestamp_granularities and model.name.startswith("gpt-"):
            yield f"{model.name} takes no `timestampGranularities`. Remove it, or use Whisper."
        if "response_format" in model.options:
            yield "`providerOptions` cannot set `responseFormat`. Remove it."


def _is_openais(model: MediaModel) -> bool:
    return "gpt-image" in model.name or (model.provider == OPENAI and not model.base_url)


class MediaFile(NamedTuple):
    data: bytes
    media_type: str


@dataclass(frozen=True)
class Images:
    files: list[MediaFile]
    usage: Usage


@dataclass(frozen=True)
class Transcript:
    text: str
    about: JsonObject
    """`language` and `durationInSeconds`, where the provider gives them."""
    timings: JsonObject
    """`segments` and `words`, where the provider gives them."""
    usage: Usage
