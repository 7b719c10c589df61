"""Counts the tokens of every model that a graph calls, even if it discards the reply."""

from typing import Any

from langchain_core.callbacks import AsyncCallbackHandler
from langchain_core.outputs import LLMResult

from agentic_sdk.turns import TokenUsage


class Meter(AsyncCallbackHandler):
    def __init__(self) -> None:
        self._messages: list[Any] = []

    async def on_llm_end(self, response: LLMResult, **_: Any) -> None:
        self._messages += [getattr(each[0], "message", None) for each in response.generations]

    def total(self) -> TokenUsage | None:
        counted = [m for m in self._messages if getattr(m, "usage_metadata", None)]
        if not counted:
            return None
        sources = {
            (m.response_metadata.get("model_provider"), m.response_metadata.get("model_name"))
            for m in counted
        }
        # Naming one of several models would charge all the tokens at its price.
        provider, model = sources.pop() if len(sources) == 1 else (None, None)
        return TokenUsage(
            input_tokens=sum(m.usage_metadata["input_tokens"] for m in counted),
            output_tokens=sum(m.usage_metadata["output_tokens"] for m in counted),
            provider=provider,
            model=model,
        )
