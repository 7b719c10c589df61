"""The request and response types of `on_turn`."""

from collections.abc import Callable
from typing import Any, Literal, Self, TypeAlias
from uuid import uuid4

from pydantic import AliasChoices, ConfigDict, Field, PrivateAttr, model_validator

from agentic_sdk.wire import JsonObject, Model

Role: TypeAlias = Literal["system", "developer", "user", "assistant", "tool"]
NextAction: TypeAlias = Literal["done", "await_tool_results", "await_approval"]

HITL_RESPONSE = "hitl_response"
AG_UI_INVOCATION = "_ag_ui_invocation"
TOKEN_USAGE = "_token_usage"


def new_id() -> str:
    return uuid4().hex


class ToolCall(Model):
    id: str = Field(default_factory=new_id)
    name: str
    arguments: JsonObject = {}


class ToolResult(Model):
    tool_call_id: str
    name: str
    output: str
    parts: list[JsonObject] | None = None
    """The AG-UI content parts, if the result holds more than text."""
    structured: Any = None
    error: str | None = None
    """The code of a failed call, such as `denied` or `rejected`. `output` then says why."""


class AgentMessage(Model):
    role: Role
    content: str = ""
    parts: list[JsonObject] | None = None
    """The AG-UI content parts, if the message holds more than text."""
    tool_calls: list[ToolCall] = []
    tool_call_id: str | None = None


class Tool(Model):
    """A tool that the agent may call."""

    name: str
    description: str = ""
    parameters: JsonObject = {"type": "object"}


class Skill(Model):
    name: str
    version: int
    instructions: str


class ContextEntry(Model):
    """Something that the user's page tells the agent, such as the record that is open."""

    model_config = ConfigDict(extra="ignore")

    description: str = ""
    value: Any = ""


class TokenUsage(Model):
    model_config = ConfigDict(extra="ignore")

    input_tokens: int = Field(0, validation_alias=AliasChoices("inputTokens", "prompt_tokens"))
    output_tokens: int = Field(
        0, validation_alias=AliasChoices("outputTokens", "completion_tokens")
    )
    total_tokens: int = 0
    cached_input_tokens: int | None = None
    """The part of `input_tokens` that was read from the provider's cache."""
    cache_write_input_tokens: int | None = None
    """The part of `input_tokens` that was written to it."""
    provider: str | None = None
    model: str | None = None

    @model_validator(mode="after")
    def _with_total(self) -> Self:
        self.total_tokens = self.total_tokens or self.input_tokens + self.output_tokens
        return self


TurnUsage: TypeAlias = TokenUsage | list[TokenUsage]
"""A turn that used several models reports a list, so that each is charged at its own price."""


class AgentTurnRequest(Model):
    messages: list[AgentMessage] = []
    """The whole conversation so far. The orchestrator keeps it."""
    turn_number: int = 0
    """The turn's number, which counts from 0 in each run."""
    tool_results: list[ToolResult] = []
    """One result for each call of the previous turn, in the same order."""
    context: JsonObject = {}
    """The merged state patches so far, and `hitl_response` after a pause."""
    tools: list[Tool] = []
    skills: list[Skill] = []
    page_context: list[ContextEntry] = []
    """The `context` of the AG-UI client that started the run. The user can choose it."""
    session_id: str = ""
    user_id: str | None = None
    """The user's id, which is known only if the server verified its caller."""

    _show: Callable[[str], None] | None = PrivateAttr(None)
    _exchange: Any = PrivateAttr(None)

    def stream(self, text: str) -> None:
        """Streams the next piece of the reply.

        Returning the whole reply later does not repeat it.
        """
        if self._show and text:
            self._show(text)


class AgentTurnResponse(Model):
    messages: list[AgentMessage] = []
    """Only the messages that this turn adds."""
    tool_calls: list[ToolCall] = []
    next_action: NextAction = "done"
    state_patch: JsonObject = {}
    token_usage: TurnUsage | None = Field(
        None, validation_alias=AliasChoices("tokenUsage", TOKEN_USAGE)
    )

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if TOKEN_USAGE in self.state_patch:
            self.token_usage = TokenUsage.model_validate(self.state_patch.pop(TOKEN_USAGE) or {})
        if self.next_action == "await_tool_results" and not self.tool_calls:
            raise ValueError("await_tool_results needs at least one of `tool_calls`")
        if self.next_action == "done" and self.tool_calls:
            self.next_action = "await_tool_results"
        if any(message.role != "assistant" for message in self.messages):
            raise ValueError("return only this turn's new `assistant` messages, not the history")
        return self
