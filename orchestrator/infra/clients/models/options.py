"""The options of each provider that a manifest may set, and the library's setting for each.

Only listed options are sent. Providers keep adding ones that run tools of their own, keep the
conversation, choose another model or raise the price, and a list of those would always be late.
"""

from typing import Annotated, Any, Literal

from pydantic import Field, StringConstraints, ValidationError

from orchestrator.domain.json import JsonObject
from orchestrator.domain.model import Model, Name

_Word = Annotated[str, StringConstraints(pattern=r"^[A-Z][A-Z_]*$", max_length=64)]
_Names = Annotated[list[Name], Field(max_length=64)]


class Options(Model):
    def settings(self) -> dict[str, Any]:
        """Returns these options as Pydantic AI's model settings."""
        raise NotImplementedError

    def _given(self) -> dict[str, Any]:
        return self.model_dump(exclude_none=True)


class OpenAIOptions(Options):
    reasoning_effort: Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"] | None = (
        None
    )
    reasoning_summary: Literal["auto", "concise", "detailed"] | None = None
    text_verbosity: Literal["low", "medium", "high"] | None = None
    # Budgets count list prices, and the priority tier costs more.
    service_tier: Literal["default", "flex"] | None = None
    # A stored copy would be out of reach of retention and erasure.
    store: Literal[False] | None = None
    prompt_cache_key: Name | None = None
    safety_identifier: Name | None = None
    user: Name | None = None
    logit_bias: dict[str, Annotated[int, Field(ge=-100, le=100)]] | None = Field(
        None, max_length=1024
    )

    def settings(self) -> dict[str, Any]:
        return {
            key if key == "logit_bias" else f"openai_{key}": value
            for key, value in self._given().items()
        }


class CompatibleOptions(OpenAIOptions):
    """Self-hosted servers add ways to sample."""

    min_p: float | None = Field(None, ge=0, le=1)
    repetition_penalty: float | None = Field(None, gt=0, le=2)

    def settings(self) -> dict[str, Any]:
        settings = super().settings()
        added = [key for key in self._given() if key not in OpenAIOptions.model_fields]
        body = {key: settings.pop(f"openai_{key}") for key in added}
        return settings | ({"extra_body": body} if body else {})


class _Routing(Model):
    order: _Names | None = None
    only: _Names | None = None
    ignore: _Names | None = None
    allow_fallbacks: bool | None = None
    require_parameters: bool | None = None
    data_collection: Literal["allow", "deny"] | None = None
    zdr: bool | None = None
    sort: Literal["price", "throughput", "latency"] | None = None


class OpenRouterOptions(CompatibleOptions):
    provider: _Routing | None = None


class _Thinking(Model):
    type: Literal["adaptive", "enabled", "disabled"]
    budget_tokens: int | None = Field(None, ge=1024, le=10**7)


class _Metadata(Model):
    user_id: Name


class AnthropicOptions(Options):
    thinking: _Thinking | None = None
    effort: Literal["low", "medium", "high", "xhigh", "max"] | None = None
    metadata: _Metadata | None = None

    def settings(self) -> dict[str, Any]:
        return {f"anthropic_{key}": value for key, value in self._given().items()}


class _ThinkingConfig(Model):
    thinking_budget: int | None = Field(None, ge=-1, le=10**7)
    thinking_level: Literal["minimal", "low", "medium", "high"] | None = None
    include_thoughts: bool | None = None


class _SafetySetting(Model):
    category: _Word
    threshold: _Word


class GoogleOptions(Options):
    thinking_config: _ThinkingConfig | None = None
    safety_settings: list[_SafetySetting] | None = Field(None, max_length=32)

    def settings(self) -> dict[str, Any]:
        return {f"google_{key}": value for key, value in self._given().items()}


class GroqOptions(Options):
    reasoning_effort: Literal["none", "default", "low", "medium", "high"] | None = None
    reasoning_format: Literal["hidden", "parsed"] | None = None
    service_tier: Literal["on_demand", "flex"] | None = None

    def settings(self) -> dict[str, Any]:
        return {f"groq_{key}": value for key, value in self._given().items()}


class MistralOptions(Options):
    safe_prompt: bool | None = None
    prompt_cache_key: Name | None = None

    def settings(self) -> dict[str, Any]:
        return {f"mistral_{key}": value for key, value in self._given().items()}


REASONING_OPTIONS = ("reasoningEffort", "thinking", "effort", "thinkingConfig")
"""Each of these takes the place of a model's `reasoning`."""
_BY_API: dict[str, type[Options]] = {
    "anthropic": AnthropicOptions,
    "google": GoogleOptions,
    "groq": GroqOptions,
    "mistral": MistralOptions,
}


def parse_options(provider: str, api: str, is_hosted: bool, given: JsonObject) -> Options:
    """Raises ValueError, naming the option. `is_hosted` means at the provider's own address."""
    kind = _BY_API.get(api, OpenAIOptions if is_hosted else CompatibleOptions)
    kind = OpenRouterOptions if provider == "openrouter" else kind
    try:
        return kind.model_validate(given)
    except ValidationError as error:
        fault = error.errors()[0]
    name = ".".join(map(str, fault["loc"]))[:64]
    if fault["type"] != "extra_forbidden":
        raise ValueError(f"the option `{name}` of {provider} is refused. {fault['msg']}")
    offered = ", ".join(str(field.alias) for field in kind.model_fields.values())
    raise ValueError(f"the option `{name}` is not offered for {provider}, which takes {offered}")
