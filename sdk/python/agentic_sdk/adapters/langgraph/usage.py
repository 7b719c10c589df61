"""Counts the tokens of every model that a graph calls, even if it discards the reply."""

from typing import Any
from uuid import UUID

from langchain_core.callbacks import AsyncCallbackHandler
from langchain_core.outputs import LLMResult

from agentic_sdk.adapters._common import usage_by_model
from agentic_sdk.turns import TokenUsage, TurnUsage


class Meter(AsyncCallbackHandler):
    def __init__(self) -> None:
        self._asked: dict[UUID, str | None] = {}
        self._spent: list[TokenUsage] = []

    async def on_chat_model_start(self, *_: Any, run_id: UUID, **details: Any) -> None:
        """Notes which model was asked, because not every reply names it."""
        self._asked[run_id] = (details.get("metadata") or {}).get("ls_model_name")

    async def on_llm_end(self, response: LLMResult, *, run_id: UUID, **_: Any) -> None:
        asked = self._asked.pop(run_id, None)
        for generations in response.generations:
            message: Any = getattr(generations[0], "message", None)
            if counts := getattr(message, "usage_metadata", None):
                cache = counts.get("input_token_details") or {}
                used = TokenUsage(
                    input_tokens=counts["input_tokens"],
                    output_tokens=counts["output_tokens"],
                    cached_input_tokens=cache.get("cache_read"),
                    cache_write_input_tokens=cache.get("cache_creation"),
                    provider=message.response_metadata.get("model_provider"),
                    model=message.response_metadata.get("model_name") or asked,
                )
                self._spent.append(used)

    def total(self) -> TurnUsage | None:
        return usage_by_model(self._spent)
