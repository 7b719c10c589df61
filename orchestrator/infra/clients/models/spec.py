"""Types for model settings, requests, replies and errors."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal, Self

from pydantic import Field, StringConstraints, model_validator
from pydantic.alias_generators import to_camel

from orchestrator.domain.json import JsonObject
from orchestrator.domain.messages import Message
from orchestrator.domain.model import Model, Name
from orchestrator.domain.segments import OfferedTool, Usage
from orchestrator.infra.clients.models.options import REASONING_OPTIONS, Options, parse_options

ANTHROPIC, GOOGLE, OPENAI = "anthropic", "google", "openai"
AZURE, BEDROCK, VERTEX = "azure", "bedrock", "vertex"
ADDRESSES = {
    ANTHROPIC: "https://api.anthropic.com",
    "deepseek": "https://api.deepseek.com",
    GOOGLE: "https://generativelanguage.googleapis.com",
    "groq": "https://api.groq.com/openai/v1",
    "mistral": "https://api.mistral.ai/v1",
    OPENAI: "https://api.openai.com/v1",
    "openrouter": "https://openrouter.ai/api/v1",
}
# These have no default address, so their keys go only where an administrator has approved.
_ADDRESS_FORMS = {
    AZURE: "https://RESOURCE.openai.azure.com",
    BEDROCK: "https://bedrock-runtime.REGION.amazonaws.com",
    "ollama": "http://HOST:11434/v1",
    VERTEX: "https://REGION-aiplatform.googleapis.com/v1/projects/PROJECT/locations/REGION",
}
VERTEX_ADDRESS = re.compile(
    r"(?P<origin>.+)/(?P<version>v1|v1beta1)/projects/(?P<project>[^/]+)/locations/(?P<region>[^/]+)"
)

Provider = Annotated[
    str, StringConstraints(to_lower=True, pattern=r"^[A-Za-z][A-Za-z0-9_-]*$", max_length=64)
]


class ModelSpec(Model):
    provider: Provider = Field(description="Who serves the model, such as openai or anthropic.")
    name: Name = Field(description="The provider's name for the model.")
    base_url: str | None = Field(
        None,
        pattern=r"^https?://[^\s/?#@]+(/[^\s?#]*)?$",
        max_length=2048,
        description="An address in place of the provider's usual one. The API key is sent there.",
    )

    @model_validator(mode="after")
    def _has_an_address(self) -> Self:
        if not self.base_url and (form := _ADDRESS_FORMS.get(self.provider)):
            raise ValueError(f"{self.provider} needs a `baseUrl`, such as {form}")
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
    def api(self) -> str:
        """Whose API the model speaks. A cloud serves several, told apart by address and name."""
        address, is_claude = self.address.rstrip("/"), "claude" in self.name.lower()
        if self.provider in (ANTHROPIC, GOOGLE, "groq"):
            return self.provider
        if self.provider == "mistral" and address.endswith("/v1"):
            return self.provider
        if self.provider == VERTEX and VERTEX_ADDRESS.fullmatch(address):
            return ANTHROPIC if is_claude else GOOGLE
        if self.provider in (AZURE, BEDROCK) and (
            address.endswith("/anthropic") or (is_claude and self.is_bare_host)
        ):
            return ANTHROPIC
        return OPENAI

    @property
    def is_bare_host(self) -> bool:
        return self.address.rstrip("/").count("/") == 2

    @property
    def key_name(self) -> str:
        """The name of the credential that holds the API key."""
        return f"{self.provider.upper().replace('-', '_')}_API_KEY"

    @property
    def label(self) -> str:
        return f"{self.provider}/{self.name}"


# A model behaves in this way unasked, so nothing is lost if such a value is not sent.
_DEFAULTS = {
    "temperature": 1,
    "top_p": 1,
    "presence_penalty": 0,
    "frequency_penalty": 0,
    "tool_choice": "auto",
    "parallel_tool_calls": True,
}
# Every API takes a length limit, and caching does not change an answer.
_UNCHECKED = {"max_tokens", "cache", "provider_options"}
# We set these ourselves: the first always, and the second when the client is made.
_UNCHECKED_OPTIONS = {"store", "safePrompt"}


class Reasoning(Model):
    effort: Literal["minimal", "low", "medium", "high", "xhigh", "max"] = "medium"
    summary: bool | Literal["concise", "detailed"] | None = Field(
        None, description="Whether readable reasoning is asked for, or how much of it."
    )


class ModelSettings(Model):
    temperature: float | None = Field(None, ge=0, le=2)
    max_tokens: int | None = Field(None, ge=1, le=10**7)
    top_p: float | None = Field(None, ge=0, le=1)
    top_k: int | None = Field(None, ge=1, le=10**6)
    presence_penalty: float | None = Field(None, ge=-2, le=2)
    frequency_penalty: float | None = Field(None, ge=-2, le=2)
    stop_sequences: list[str] | None = Field(None, max_length=16)
    seed: int | None = None
    reasoning: Reasoning | None = None
    cache: bool | None = Field(
        None, description="Whether the provider is asked to cache the prompt. On for Claude."
    )
    tool_choice: Name | None = Field(
        None, description="`auto`, `none`, `required` or a tool's name. One call is forced."
    )
    parallel_tool_calls: bool | None = None
    provider_options: dict[Provider, JsonObject] | None = Field(
        None, max_length=16, description="Each provider's own options, under its name."
    )


class TunedModel(ModelSettings, ModelSpec):
    max_retries: int | None = Field(None, ge=0, le=5)
    options: JsonObject | None = Field(None, description="Short for this provider's options.")

    @model_validator(mode="after")
    def _has_known_options(self) -> Self:
        if others := set(self.provider_options or ()) - {self.provider}:
            raise ValueError(
                f"`providerOptions.{min(others)}` would not be sent to {self.provider}. Remove it"
            )
        if self.options and self.provider_options:
            raise ValueError("give `providerOptions` or `options`, not both")
        given = self.own_options.dump()
        if self.reasoning and (twice := [key for key in REASONING_OPTIONS if key in given]):
            raise ValueError(f"give `reasoning` or the option `{twice[0]}`, not both")
        return self

    @property
    def own_options(self) -> Options:
        given = self.options or (self.provider_options or {}).get(self.provider, {})
        return parse_options(self.provider, self.api, not self.base_url, given)

    @property
    def must_call_a_tool(self) -> bool:
        return self.tool_choice not in (None, "auto", "none")

    @property
    def forced_tool(self) -> str | None:
        return (
            self.tool_choice if self.must_call_a_tool and self.tool_choice != "required" else None
        )

    def with_settings(self, settings: ModelSettings) -> JsonObject:
        """Returns this model's fields with those settings on top. Options merge one by one."""
        own = self.own_options.dump() | (settings.provider_options or {}).get(self.provider, {})
        merged = {"options": None, "providerOptions": {self.provider: own} if own else None}
        return self.dump() | settings.dump() | merged

    def without_each_setting(self) -> Iterator[tuple[str, str, "TunedModel"]]:
        """Yields each setting that should change a request: its key, its name, and the rest."""
        for field in sorted(ModelSettings.model_fields.keys() - _UNCHECKED):
            if getattr(self, field) not in (None, [], _DEFAULTS.get(field)):
                yield to_camel(field), to_camel(field), self.model_copy(update={field: None})
        if self.reasoning and isinstance(self.reasoning.summary, str):
            any_length = self.reasoning.model_copy(update={"summary": True})
            yield (
                "reasoning",
                "reasoning.summary",
                self.model_copy(update={"reasoning": any_length}),
            )
        given = self.own_options.dump()
        for name in sorted(given.keys() - _UNCHECKED_OPTIONS):
            rest = {key: value for key, value in given.items() if key != name}
            without = self.model_copy(update={"options": rest, "provider_options": None})
            yield "options" if self.options else "providerOptions", name, without

    @property
    def unsupported_settings(self) -> list[str]:
        """The settings that are set but that the provider's API does not support."""
        lacking: tuple[str, ...] = ()
        if self.api == ANTHROPIC:
            lacking = ("seed", "presencePenalty", "frequencyPenalty")
        elif self.api == "mistral" or (
            not self.base_url and self.provider not in (GOOGLE, "openrouter")
        ):
            lacking = ("topK",)
        return [key for key in self.dump() if key in lacking]


@dataclass(frozen=True)
class Chat:
    instructions: str
    messages: Sequence[Message]
    tools: Sequence[OfferedTool] = ()
    output_schema: JsonObject | None = None
    has_called_a_tool: bool = False
    """Whether the model has done so earlier in this run."""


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
