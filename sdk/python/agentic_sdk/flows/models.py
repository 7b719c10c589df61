"""Converts a model name and its settings to the `model` field of a manifest."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from agentic_sdk.client.connection import without_none
from agentic_sdk.providers import PROVIDERS
from agentic_sdk.results import JsonObject

Effort: TypeAlias = Literal["minimal", "low", "medium", "high"]


@dataclass(frozen=True, kw_only=True)
class ModelSettings:
    temperature: float | None = None
    max_tokens: int | None = None
    top_p: float | None = None
    reasoning_effort: Effort | None = None
    reasoning_summary: bool | None = None


def reasoning(
    effort: Effort = "medium",
    summary: bool | Literal["auto", "concise", "detailed"] | None = "auto",
    **settings: Any,
) -> ModelSettings:
    """Turns reasoning on. Any word for `summary` enables it, as providers choose its length."""
    return ModelSettings(reasoning_effort=effort, reasoning_summary=bool(summary), **settings)


def model_of(model: str | Mapping[str, Any], settings: ModelSettings) -> JsonObject:
    if isinstance(model, str):
        provider, slash, name = model.partition("/")
        if slash and provider not in PROVIDERS:
            raise ValueError(
                f"The model {model!r} names none of the providers {', '.join(PROVIDERS)}. For "
                'another, pass {"provider": ..., "name": ..., "baseUrl": ...}.'
            )
        model = {"provider": provider if slash else "openai", "name": name or model}
    thinking = without_none(
        {"effort": settings.reasoning_effort, "summary": settings.reasoning_summary}
    )
    tuning = {
        "temperature": settings.temperature,
        "maxTokens": settings.max_tokens,
        "topP": settings.top_p,
        "reasoning": thinking or None,
    }
    return {**model, **without_none(tuning)}
