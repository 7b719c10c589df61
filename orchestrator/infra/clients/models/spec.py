"""Types for model settings, requests, replies and errors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal, Self

from pydantic import Field, StringConstraints, model_validator

from orchestrator.domain.json import JsonObject
from orchestrator.domain.messages import Message
from orchestrator.domain.model import Model, Name
from orchestrator.domain.segments import OfferedTool, Usage

ANTHROPIC, GOOGLE = "anthropic", "google"
# All providers except Anthropic and Google use OpenAI's chat API.
ADDRESSES = {
    ANTHROPIC: "https://api.anthropic.com",
    "deepseek": "https://api.deepseek.com",
    GOOGLE: "https://generativelanguage.googleapis.com",
    "groq": "https://api.groq.com/openai/v1",
    "mistral": "https://api.mistral.ai/v1",
    "openai": "https://api.openai.com/v1",
    "openrouter": "https://openrouter.ai/api/v1",
}

Provider = Annotated[
    str, StringConstraints(to_lower=True, pattern=r"^[A-Za-z][A-Za-z0-9_-]*$", max_length=64)
]


class ModelSpec(Model):
    provider: Provider
    name: Name
    base_url: str | None = Field(
        None, pattern=r"^https?://[^\s/?#@]+(/[^\s?#]*)?$", max_length=2048
    )
    """The API key is sent to this URL, so treat it like any other destination of a secret."""

    @model_validator(mode="after")
    def _has_an_address(self) -> Self:
        if not self.base_url and self.provider not in ADDRESSES:
            raise ValueError(
                f"the provider must be one of {', '.join(ADDRESSES)}, "
                "or have the `baseUrl` of an OpenAI-compatible API"
            )
        return self

    @property
    def address(self) -> str:
        return self.base_url or ADDRESSES[self.provider]

    @property
    def key_name(self) -> str:
        """The name of the credential that holds the API key."""
        return f"{self.provider.upper().replace('-', '_')}_API_KEY"

    @property
    def label(self) -> str:
        return f"{self.provider}/{self.name}"


class Reasoning(Model):
    effort: Literal["minimal", "low", "medium", "high"] = "medium"
    summary: bool | None = Field(None, description="Whether readable reasoning is asked for.")


class TunedModel(ModelSpec):
    temperature: float | None = Field(None, ge=0, le=2)
    max_tokens: int | None = Field(None, ge=1, le=10**7)
    top_p: float | None = Field(None, ge=0, le=1)
    top_k: int | None = Field(None, ge=1, le=10**6)
    presence_penalty: float | None = Field(None, ge=-2, le=2)
    frequency_penalty: float | None = Field(None, ge=-2, le=2)
    stop_sequences: list[str] | None = Field(None, max_length=16)
    seed: int | None = None
    reasoning: Reasoning | None = None
    max_retries: int | None = Field(None, ge=0, le=5)

    @property
    def unsupported_settings(self) -> list[str]:
        """The settings that are set but that the provider's API does not support."""
        lacking: tuple[str, ...] = ()
        if self.provider == ANTHROPIC:
            lacking = ("seed", "presencePenalty", "frequencyPenalty")
        elif not self.base_url and self.provider not in (GOOGLE, "openrouter"):
            lacking = ("topK",)
        return [key for key in self.dump() if key in lacking]


@dataclass(frozen=True)
class Chat:
    instructions: str
    messages: Sequence[Message]
    tools: Sequence[OfferedTool] = ()
    output_schema: JsonObject | None = None


@dataclass(frozen=True)
class Reply:
    messages: list[Message]
    """The reasoning messages, followed by one message with the text and tool calls."""
    usage: Usage


@dataclass(frozen=True)
class Completion:
    text: str
    usage: Usage


@dataclass(frozen=True)
class Embeddings:
    vectors: list[list[float]]
    """One for each text, in order."""
    usage: Usage


class ModelFault(Exception):
    """A model request failed.

    The message omits the provider's response, which may quote the key or the prompt.
    """

    def __init__(
        self,
        spec: ModelSpec,
        cause: str,
        *,
        may_pass: bool = False,
        retry_after: float = 0,
        usage: Usage | None = None,
    ):
        self.usage = usage
        """The tokens used by a response that had to be rejected."""
        self.message = f"The model {spec.label} {cause}"
        self.retry_after = retry_after
        self.may_pass = may_pass
        """Whether the same request may work later."""
        super().__init__(self.message)
