"""Converts the transcript to a graph's `messages`, and finds the messages that the graph added."""

from copy import deepcopy
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, convert_to_messages
from langgraph.graph import add_messages

from agentic_sdk.adapters._attachments import (
    PDF,
    Attachment,
    UnsupportedFile,
    content_blocks,
    with_contents,
)
from agentic_sdk.adapters._common import skills_text
from agentic_sdk.replies import tool_call
from agentic_sdk.turns import AgentMessage, AgentTurnRequest, ToolCall
from agentic_sdk.wire import JsonObject


def takes_objects(channel: Any) -> bool:
    """Returns whether the state declares LangChain messages rather than dictionaries."""
    reducer = getattr(channel, "operator", None)
    module = getattr(getattr(reducer, "func", reducer), "__module__", None)
    declared = repr(getattr(channel, "ValueType", None))
    return module == add_messages.__module__ or "langchain_core.messages" in declared


class History:
    def __init__(self, request: AgentTurnRequest, count: int, *, as_objects: bool):
        skills = AgentMessage(role="system", content=skills_text(request))
        given = with_contents([skills, *request.messages[:count]], _content_block)
        plain = [_plain(message, content) for message, content in given]
        self._all: list[Any] = plain
        if as_objects:
            self._all = [_object(message, f"history-{n}") for n, message in enumerate(plain)]
        self._untouched = deepcopy(self._all)
        self._places = {_identity(message): n for n, message in enumerate(self._all)}
        # Index 0 is always reserved for the skills, because they may change during a pause.
        self._first = 0 if skills.content else 1

    def messages(self) -> list[Any]:
        return self._all[self._first :]

    def at(self, place: int) -> Any:
        return self._all[place]

    def place_of(self, value: Any) -> int | None:
        place = self._places.get(_identity(value))
        return place if place is not None and value == self._untouched[place] else None

    def holds(self, message: Any) -> bool:
        return _identity(message) in self._places

    def added_in(self, messages: list[Any]) -> list[Any]:
        """Returns the new messages, even if a node has copied, trimmed or replaced the history."""
        given = self._untouched[self._first :]
        while given and messages[: len(given)] == given:
            messages = messages[len(given) :]
        return [message for message in messages if not self.holds(message)]


def replies_in(messages: list[Any]) -> list[AIMessage]:
    spoken = (
        {"role": "assistant", "content": m.get("content") or ""}
        if isinstance(m, dict) and m.get("role") == "assistant"
        else m
        for m in (m.model_dump() if isinstance(m, AgentMessage) else m for m in messages)
        if not isinstance(m, dict) or m.get("role", "assistant") == "assistant"
    )
    return [message for message in convert_to_messages(spoken) if isinstance(message, AIMessage)]


def unanswered_calls(messages: list[Any]) -> list[ToolCall]:
    """Returns the calls in the model's last message that no node has answered."""
    answered = set()
    for message in reversed(messages):
        if isinstance(message, AIMessage):
            return [call_of(call) for call in message.tool_calls if call["id"] not in answered]
        answered.add(getattr(message, "tool_call_id", None))
    return []


def call_of(call: Any) -> ToolCall:
    if isinstance(call, ToolCall):
        return call
    return tool_call(call["name"], call.get("arguments", call.get("args")), call.get("id"))


def _identity(message: Any) -> object:
    return (isinstance(message, BaseMessage) and message.id) or id(message)


def _content_block(file: Attachment) -> JsonObject:
    """Returns LangChain's standard block, which each chat model translates for its provider."""
    block: JsonObject = {"url": file.url} if file.url else {"base64": file.base64}
    if file.media_type:
        block["mime_type"] = file.media_type
    if file.kind in ("image", "audio", "video"):
        return {"type": file.kind, **block}
    if file.media_type != PDF:
        raise UnsupportedFile("LangChain's models take documents as PDF or text.")
    return {"type": "file", **block, "extras": {"filename": file.name}}


def _plain(message: AgentMessage, content: str | list[str | JsonObject]) -> JsonObject:
    plain: JsonObject = {"role": message.role, "content": content_blocks(content)}
    if message.tool_calls:
        plain["tool_calls"] = [call.model_dump() for call in message.tool_calls]
    if message.tool_call_id:
        plain["tool_call_id"] = message.tool_call_id
    return plain


def _object(plain: JsonObject, id: str) -> BaseMessage:
    if plain["role"] != "assistant":
        return convert_to_messages([plain | {"id": id}])[0]
    calls = [
        {"id": call["id"], "name": call["name"], "args": call["arguments"]}
        for call in plain.get("tool_calls", ())
    ]
    return AIMessage(plain["content"], id=id, tool_calls=calls)
