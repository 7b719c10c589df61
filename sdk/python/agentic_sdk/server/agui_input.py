"""Parses an AG-UI RunAgentInput into a conversation."""

import json
from contextlib import suppress
from typing import Any

from pydantic import ConfigDict

from agentic_sdk.conversation import Conversation
from agentic_sdk.mcp_client import error_code
from agentic_sdk.turns import (
    HITL_RESPONSE,
    AgentMessage,
    ContextEntry,
    Skill,
    Tool,
    ToolCall,
    ToolResult,
)
from agentic_sdk.wire import JsonObject, Model, to_wire

PROGRESS = "_run"
"""The state key that holds an unfinished run's `{turnNumber, callIds, initialState?}`."""
ROLES = ("system", "developer", "user", "assistant", "tool")


class _LenientModel(Model):
    model_config = ConfigDict(extra="ignore")


class _Function(_LenientModel):
    name: str
    arguments: str = ""


class _Call(_LenientModel):
    id: str
    function: _Function

    def typed(self) -> ToolCall:
        with suppress(ValueError):
            arguments = json.loads(self.function.arguments)
            return ToolCall(id=self.id, name=self.function.name, arguments=arguments)
        return ToolCall(id=self.id, name=self.function.name)


class WireMessage(_LenientModel):
    role: str
    content: str | list[JsonObject] | JsonObject | None = None
    tool_calls: list[_Call] | None = None
    tool_call_id: str | None = None
    error: str | None = None
    metadata: JsonObject | None = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "\n".join(str(part["text"]) for part in self.content if "text" in part)
        return self.content if isinstance(self.content, str) else ""

    def typed(self) -> AgentMessage:
        return AgentMessage.model_validate(
            {
                "role": self.role,
                "content": self.text,
                "parts": self.content if isinstance(self.content, list) else None,
                "toolCalls": [call.typed() for call in self.tool_calls or ()],
                "toolCallId": self.tool_call_id,
            }
        )


class _Tool(_LenientModel):
    name: str
    description: str = ""
    parameters: JsonObject | None = None


class _Resume(_LenientModel):
    status: str = "resolved"
    payload: Any = None
    metadata: JsonObject | None = None


class _Progress(_LenientModel):
    turn_number: int = 0
    call_ids: list[str] = []
    initial_state: JsonObject = {}


class _Props(_LenientModel):
    hitl_response: JsonObject | None = None
    skills: list[Skill] = []


class RunInput(_LenientModel):
    thread_id: str
    run_id: str
    messages: list[WireMessage]
    protocol_version: str | None = None
    state: Any = None
    tools: list[_Tool] | None = None
    context: list[ContextEntry] | JsonObject | None = None
    forwarded_props: _Props | None = None
    resume: list[_Resume] | None = None

    def offered_tools(self) -> list[Tool]:
        return [Tool.model_validate(to_wire(tool)) for tool in self.tools or ()]

    def skills(self) -> list[Skill]:
        return self.forwarded_props.skills if self.forwarded_props else []

    def page_context(self) -> list[ContextEntry]:
        """Returns the context without the orchestrator's entries, which have their own fields."""
        taken = {HITL_RESPONSE, *(f"Skill: {skill.name}" for skill in self.skills())}
        entries = self.context or []
        if isinstance(entries, dict):
            entries = [ContextEntry(description=k, value=v) for k, v in entries.items()]
        return [entry for entry in entries if entry.description not in taken]

    def conversation(self) -> Conversation:
        messages = [message for message in self.messages if message.role in ROLES]
        state = dict(self.state) if isinstance(self.state, dict) else {}
        stored, answer = state.pop(PROGRESS, None), self._answer()
        progress = _Progress()
        if answer or (messages and messages[-1].role == "tool"):
            progress = _Progress.model_validate(stored) if stored else _progress_in(messages)
        return Conversation(
            messages=[message.typed() for message in messages],
            state=state,
            initial_state=progress.initial_state,
            turn_number=progress.turn_number,
            results=_results(messages, progress.call_ids),
            answer=answer,
        )

    def _answer(self) -> JsonObject | None:
        if self.forwarded_props and self.forwarded_props.hitl_response:
            return self.forwarded_props.hitl_response
        for entry in self.resume or ():
            given = (entry.metadata or {}).get(HITL_RESPONSE, entry.payload)
            return as_answer(given if entry.status == "resolved" else {})
        return None


def as_answer(given: Any) -> JsonObject:
    """Wraps a bare payload as an action, as other clients may send only the submitted values."""
    if isinstance(given, dict) and isinstance(given.get("action"), dict):
        return given
    context = given if isinstance(given, dict) else {"value": given}
    return {"action": {"kind": "event", "name": "urn:a2ui:submit", "context": context}}


def _progress_in(messages: list[WireMessage]) -> _Progress:
    """Infers the progress from the messages, for a client that does not send the state back."""
    asked = max((n for n, message in enumerate(messages) if message.role == "user"), default=0)
    steps = [message.tool_calls for message in messages[asked:] if message.tool_calls]
    ids = [call.id for call in steps[-1]] if steps else []
    return _Progress(turn_number=max(len(steps), 1), call_ids=ids)


def _results(messages: list[WireMessage], call_ids: list[str]) -> list[ToolResult]:
    """Returns the calls' results. If an id was reused, its latest call and result count."""
    names = {call.id: call.function.name for m in messages for call in m.tool_calls or ()}
    replies = {message.tool_call_id: message for message in messages if message.role == "tool"}
    return [
        ToolResult(
            tool_call_id=id,
            name=names.get(id, ""),
            output=reply.text,
            parts=reply.content if isinstance(reply.content, list) else None,
            structured=(reply.metadata or {}).get("structuredContent"),
            error=error_code(reply.text) if reply.error else None,
        )
        for id in call_ids
        if (reply := replies.get(id))
    ]
