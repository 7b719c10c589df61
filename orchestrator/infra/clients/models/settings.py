"""Translates a model's settings for Pydantic AI, and checks that a reply kept to them."""

from typing import Any, cast

from pydantic_ai.messages import ModelResponse
from pydantic_ai.settings import ModelSettings

from orchestrator.infra.clients.models.spec import ANTHROPIC, GOOGLE, Chat, TunedModel

_SAME_NAME = {
    *("temperature", "max_tokens", "top_p", "top_k", "presence_penalty", "frequency_penalty"),
    *("stop_sequences", "seed", "cache"),
}


def for_library(spec: TunedModel, chat: Chat) -> ModelSettings:
    settings: dict[str, Any] = spec.model_dump(include=_SAME_NAME, exclude_none=True)
    settings |= spec.own_options.settings()
    if spec.top_k and spec.api not in (ANTHROPIC, GOOGLE):
        # OpenAI's API has no top_k, so the library would drop it for compatible servers too.
        settings.setdefault("extra_body", {})["top_k"] = settings.pop("top_k")
    if spec.api == ANTHROPIC or spec.label.startswith("openrouter/anthropic/"):
        # Other models cache without being asked.
        settings.setdefault("cache", True)
    if spec.reasoning:
        settings["thinking"] = spec.reasoning.effort
        if spec.reasoning.summary is not None:
            settings["thinking_summary"] = bool(spec.reasoning.summary)
        if isinstance(spec.reasoning.summary, str):
            settings["openai_reasoning_summary"] = spec.reasoning.summary
    if chat.tools:
        if (choice := _tool_choice(spec, chat)) != "auto":
            settings["tool_choice"] = [choice] if spec.forced_tool else choice
        if spec.parallel_tool_calls is False:
            settings["parallel_tool_calls"] = False
    return cast(ModelSettings, settings)


def ignored_by(response: ModelResponse, spec: TunedModel, chat: Chat) -> str | None:
    """Names a setting that the reply goes against. Some servers accept one and then ignore it."""
    called, choice = [call.tool_name for call in response.tool_calls], _tool_choice(spec, chat)
    if spec.parallel_tool_calls is False and len(called) > 1:
        return "parallelToolCalls"
    allowed = {"auto": True, "none": not called, "required": bool(called)}
    return None if allowed.get(choice, set(called) == {choice}) else "toolChoice"


def _tool_choice(spec: TunedModel, chat: Chat) -> str:
    """A model that had to call a tool every time could never answer, so one call is enough."""
    is_met = spec.must_call_a_tool and chat.has_called_a_tool
    return "auto" if is_met else spec.tool_choice or "auto"
