"""Converts a model name and its settings to the `model` field of a manifest."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal, TypeAlias

from pydantic.alias_generators import to_camel

from agentic_sdk.client.connection import without_none
from agentic_sdk.providers import PROVIDERS
from agentic_sdk.results import JsonObject

Effort: TypeAlias = Literal["minimal", "low", "medium", "high", "xhigh", "max"]


@dataclass(frozen=True, kw_only=True)
class ModelSettings:
    temperature: float | None = None
    max_tokens: int | None = None
    top_p: float | None = None
    top_k: int | None = None
    presence_penalty: float | None = None
    frequency_penalty: float | None = None
    stop_sequences: Sequence[str] | None = None
    seed: int | None = None
    cache: bool | None = None
    reasoning_effort: Effort | None = None
    reasoning_summary: bool | Literal["concise", "detailed"] | None = None
    tool_choice: str | None = None
    """`auto`, `none`, `required` or a tool's name. One call is forced."""
    parallel_tool_calls: bool | None = None
    provider_options: Mapping[str, JsonObject] | None = None
    """Each provider's own options under its name, as in a manifest."""


@dataclass(frozen=True, kw_only=True)
class RunConfig:
    model_settings: ModelSettings | None = None
    """These go on top of the agent's own, for one call."""


def reasoning(
    effort: Effort = "medium",
    summary: bool | Literal["auto", "concise", "detailed"] | None = "auto",
    **settings: Any,
) -> ModelSettings:
    """Turns reasoning on. With `auto`, the provider chooses the summary's length."""
    wanted = True if summary == "auto" else summary or False
    return ModelSettings(reasoning_effort=effort, reasoning_summary=wanted, **settings)


def model_of(model: str | Mapping[str, Any], settings: ModelSettings) -> JsonObject:
    if isinstance(model, str):
        provider, slash, name = model.partition("/")
        if slash and provider not in PROVIDERS:
            raise ValueError(
                f"The model {model!r} names none of the providers {', '.join(PROVIDERS)}. For "
                'another, pass {"provider": ..., "name": ..., "baseUrl": ...}.'
            )
        model = {"provider": provider if slash else "openai", "name": name or model}
    return {**model, **fields_of(settings)}


def fields_of(settings: ModelSettings) -> JsonObject:
    """Returns the settings that are set, under a manifest's keys."""
    if not isinstance(settings, ModelSettings):
        raise TypeError(
            "`model_settings` must be agentic_sdk.flows.ModelSettings or `reasoning()`, not "
            f"{type(settings).__module__}.{type(settings).__name__}."
        )
    given = without_none(asdict(settings))
    thinking = {
        key: given.pop(f"reasoning_{key}")
        for key in ("effort", "summary")
        if f"reasoning_{key}" in given
    }
    fields = {to_camel(key): value for key, value in given.items()}
    return fields | ({"reasoning": thinking} if thinking else {})
