"""Wraps a crew's models to add the conversation, replay from the journal and count tokens."""

import json
from collections.abc import Sequence
from functools import partial
from typing import Any

from crewai import BaseLLM, Task
from crewai.utilities.agent_utils import extract_tool_call_info
from pydantic import BaseModel

from agentic_sdk.adapters._attachments import content_blocks, with_contents
from agentic_sdk.adapters._common import messages_before_run, skills_text, usage_by_model
from agentic_sdk.adapters.crewai.attachments import content_block, translate_files_for_responses
from agentic_sdk.adapters.crewai.journal import Journal
from agentic_sdk.turns import AgentTurnRequest, TokenUsage, TurnUsage, new_id
from agentic_sdk.wire import JsonObject


class CrewModels:
    def __init__(self, request: AgentTurnRequest, journal: Journal, tasks: Sequence[Task]):
        self._request, self._journal = request, journal
        self._positions = {task.id: n for n, task in enumerate(tasks)}
        self._models: list[BaseLLM] = []

    def adopt(self, model: BaseLLM) -> None:
        """Patches a copied model in place, because CrewAI relies on its class and identity."""
        position, ask = len(self._models), model.call
        self._models.append(model)
        translate_files_for_responses(model)
        # A copy shares the original's counters, which include other sessions' tokens.
        model._token_usage = dict.fromkeys(model._token_usage, 0)

        def call(messages: Any, *arguments: Any, **options: Any) -> Any:
            # A task's prompts may contain the current time, so its steps are keyed by order.
            about = messages
            if task := options.get("from_task"):
                about = self._positions.get(task.id, task.description)
                messages = self._with_conversation(model, messages)
            step = self._journal.once(
                ["model", position, about], lambda: _stored(ask(messages, *arguments, **options))
            )
            if "object" in step and (shape := options.get("response_model")):
                return shape.model_validate_json(step["object"], by_name=True)
            return step.get("object") or step["answer"]

        object.__setattr__(model, "call", call)

    def usage(self) -> TurnUsage | None:
        """Returns this turn's usage. A reply replayed from the journal costs nothing."""
        spent = [(model.model, model.get_token_usage_summary()) for model in self._models]
        return usage_by_model(
            TokenUsage(
                input_tokens=counts.prompt_tokens,
                output_tokens=counts.completion_tokens,
                cached_input_tokens=counts.cached_prompt_tokens,
                cache_write_input_tokens=counts.cache_creation_tokens,
                model=name,
            )
            for name, counts in spent
        )

    def _with_conversation(
        self, model: BaseLLM, messages: str | list[JsonObject]
    ) -> list[JsonObject]:
        """Adds the skills and the conversation to the model's messages.

        They are kept out of the task's text, where CrewAI fills templates and looks for file names.
        """
        if isinstance(messages, str):
            messages = [{"role": "user", "content": messages}]
        system = [message for message in messages if message["role"] == "system"]
        if skills := skills_text(self._request):
            system.append({"role": "system", "content": skills})
        given = with_contents(messages_before_run(self._request), partial(content_block, model))
        said = [
            {"role": each.role.replace("developer", "system"), "content": content_blocks(content)}
            for each, content in given
            if each.role != "tool" and content
        ]
        return [*system, *said, *(message for message in messages if message["role"] != "system")]


def _stored(answer: Any) -> JsonObject:
    if isinstance(answer, BaseModel):
        return {"object": answer.model_dump_json()}
    if isinstance(answer, list):  # Each provider has its own class for tool calls.
        calls = filter(None, map(extract_tool_call_info, answer))
        return {"answer": [_as_openai(*call) for call in calls]}
    return {"answer": answer}


def _as_openai(id: str, name: str, arguments: JsonObject | str) -> JsonObject:
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    return {"id": id or new_id(), "type": "function", "function": {"name": name, "arguments": text}}
