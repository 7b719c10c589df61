"""Helpers that the framework adapters share: instructions, streaming, pauses and history."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Any, Self

from pydantic import ValidationError

from agentic_sdk.errors import AgentError
from agentic_sdk.replies import await_approval, request_tools
from agentic_sdk.turns import (
    HITL_RESPONSE,
    AgentMessage,
    AgentTurnRequest,
    AgentTurnResponse,
    TokenUsage,
    Tool,
    ToolCall,
    TurnUsage,
)
from agentic_sdk.wire import JsonObject, Model

PAUSE = "_pause"


@contextmanager
def requires_extra(extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise ImportError(
            f"This adapter needs {error.name}: pip install 'agentic-hub-sdk[{extra}]'"
        ) from error


def skills_text(request: AgentTurnRequest) -> str:
    return "\n\n".join(f"Skill: {skill.name}\n{skill.instructions}" for skill in request.skills)


def instructions(request: AgentTurnRequest, *own: str | None) -> str:
    return "\n\n".join(filter(None, [*own, skills_text(request)]))


def schema_of(tool: Tool) -> JsonObject:
    """Returns a copy of the tool's schema that has `properties`, which frameworks require."""
    return {"properties": {}} | deepcopy(tool.parameters)


def submitted_values(answer: JsonObject) -> JsonObject:
    return answer["action"].get("context") or {}


def is_confirmed(answer: JsonObject) -> bool:
    return submitted_values(answer).get("confirmed") is True


def rejection_message(answer: JsonObject) -> str:
    return f"A person refused this call. {submitted_values(answer).get('reason') or ''}".strip()


def usage_by_model(spent: Iterable[TokenUsage]) -> TurnUsage | None:
    """Adds up each model's tokens."""
    groups: dict[tuple[str | None, str | None], list[TokenUsage]] = {}
    for each in spent:
        if each.total_tokens:
            groups.setdefault((each.provider, each.model), []).append(each)
    totals = [
        TokenUsage(
            input_tokens=sum(each.input_tokens for each in group),
            output_tokens=sum(each.output_tokens for each in group),
            cached_input_tokens=sum(each.cached_input_tokens or 0 for each in group) or None,
            cache_write_input_tokens=sum(e.cache_write_input_tokens or 0 for e in group) or None,
            provider=provider,
            model=model,
        )
        for (provider, model), group in groups.items()
    ]
    return totals[0] if len(totals) == 1 else totals or None


class ReplyStream:
    """Streams a turn's text as one message, with a paragraph for each piece."""

    def __init__(self, request: AgentTurnRequest):
        self._request = request
        self.pieces: dict[object, str] = {}

    def stream(self, piece: object, delta: str) -> None:
        if delta:
            gap = "\n\n" if self.pieces and piece not in self.pieces else ""
            self.pieces[piece] = self.pieces.get(piece, "") + delta
            self._request.stream(gap + delta)

    def with_rest(self, *texts: str) -> list[str]:
        streamed = list(self.pieces.values())
        return ["\n\n".join(streamed), *(text for text in texts if text not in streamed)]


class Pause(Model):
    """A paused framework run, which is stored in the run's state between turns.

    Its questions are asked one at a time, and then its tool calls are made, so the turn that
    resumes it has the calls' results.
    """

    start: int
    """The number of transcript messages that the framework was given when it started."""
    saved: Any = None
    questions: list[tuple[str, JsonObject]] = []
    """The id of each question, and the `hitl_*` state keys that ask it."""
    answers: dict[str, JsonObject] = {}
    calls: list[ToolCall] = []

    @classmethod
    def of(cls, request: AgentTurnRequest) -> Self | None:
        """Returns the stored pause, updated with the latest answer or tool results.

        The caller chooses a run's initial state, so a pause is ignored on the first turn.
        """
        if request.turn_number == 0 or not request.context.get(PAUSE):
            return None
        try:
            pause = cls.model_validate(request.context[PAUSE])
        except ValidationError:
            raise AgentError(f"`{PAUSE}` in the run's state is not the adapter's.") from None
        if pause.questions and (answer := request.context.get(HITL_RESPONSE)):
            pause.answers[pause.questions.pop(0)[0]] = answer
        elif request.tool_results:
            pause.calls = []
        return pause

    @property
    def waiting(self) -> bool:
        return bool(self.questions or self.calls)

    def response(self, *said: str, usage: TurnUsage | None = None) -> AgentTurnResponse:
        patch = {PAUSE: self.model_dump(mode="json")}
        if self.questions:
            asking = self.questions[0][1]
            return await_approval(*said, state_patch=asking | patch, token_usage=usage)
        return request_tools(*said, tool_calls=self.calls, state_patch=patch, token_usage=usage)


def messages_before_run(request: AgentTurnRequest) -> list[AgentMessage]:
    """Returns the messages up to and including the user's latest one."""
    asked = (n + 1 for n, message in enumerate(request.messages) if message.role == "user")
    return request.messages[: max(asked, default=0)]


def outputs_of(call_ids: Collection[str], request: AgentTurnRequest) -> dict[str, str]:
    """Returns the calls' outputs by id, or nothing unless this run made all of those calls.

    This distinguishes the run's own state from state left by a failed run or supplied by the
    caller.
    """
    outputs = {
        message.tool_call_id: message.content
        for message in request.messages[len(messages_before_run(request)) :]
        if message.tool_call_id
    }
    if not request.turn_number or not outputs.keys() >= set(call_ids):
        return {}
    return {id: outputs[id] for id in call_ids}
