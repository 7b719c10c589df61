"""Parses an A2A message into the start or the next step of a conversation."""

import json
from collections.abc import Iterator
from contextlib import contextmanager

from a2a.types import Message
from a2a.utils.errors import InvalidParamsError
from google.protobuf.json_format import MessageToDict
from pydantic import ConfigDict, Json, ValidationError

from agentic_sdk.conversation import Conversation
from agentic_sdk.server.agui_input import ROLES, WireMessage, as_answer
from agentic_sdk.turns import AgentMessage, Skill
from agentic_sdk.wire import GOVERNANCE, JsonObject, Model, file_part


class _Governance(Model):
    model_config = ConfigDict(extra="ignore")

    mcp_url: str | None = None
    session_id: str | None = None
    skills: list[Skill] = []
    state: Json[object] = None
    history: Json[list[WireMessage]] | None = None
    hitl_response: Json[JsonObject] | None = None
    continuation: str | None = None


class IncomingMessage:
    def __init__(self, message: Message):
        if not message.parts:
            raise InvalidParamsError("Send a `message` with at least one part.")
        self.message = message
        with _reading():
            fields = MessageToDict(message)
            given = fields.get("metadata", {}).get(GOVERNANCE) or {}
            self.governance = _Governance.model_validate(given)
        self._parts: list[JsonObject] = fields["parts"]
        self._action = next(filter(None, map(_action_in, self._parts)), None)

    def continuation(self) -> Conversation | None:
        given = self.governance.continuation
        with _reading():
            return Conversation.model_validate_json(given) if given else None

    def opening(self, before: Conversation) -> Conversation:
        state = self.governance.state
        if "state" not in self.governance.model_fields_set:
            state = before.state
        return Conversation(
            messages=[*self._earlier(before.messages), self._said()],
            state=state if isinstance(state, dict) else {},
        )

    def resuming(self, paused: Conversation) -> Conversation:
        answer = self.governance.hitl_response
        if paused.calls and not answer:
            # The calls have settled, and there is no new message.
            return paused.model_copy(deep=True)
        said = self._said()
        answer = answer or as_answer(self._action or said.content)
        return paused.model_copy(update={"messages": [*paused.messages, said], "answer": answer})

    def _earlier(self, remembered: list[AgentMessage]) -> list[AgentMessage]:
        """Returns the orchestrator's history, unless this process remembers every run in it.

        Its memory also has the tool calls, but misses runs that failed or went to another replica.
        """
        history = [each.typed() for each in self.governance.history or () if each.role in ROLES]
        known = (each.content for each in remembered if each.role == "user")
        is_current = all(each.content in known for each in history if each.role == "user")
        return remembered if remembered and is_current else history

    def _said(self) -> AgentMessage:
        parts = [_content_part(part) for part in self._parts if not _action_in(part)]
        texts = [part["text"] for part in parts if part["type"] == "text"]
        has_files = len(texts) < len(parts)
        return AgentMessage(
            role="user", content="\n".join(texts), parts=parts if has_files else None
        )


def _action_in(part: JsonObject) -> JsonObject | None:
    data = part.get("data")
    for each in data if isinstance(data, list) else [data]:
        if isinstance(each, dict) and "version" in each and isinstance(each.get("action"), dict):
            return {"action": {"kind": "event"} | each["action"]}
    return None


def _content_part(part: JsonObject) -> JsonObject:
    """Converts an A2A part to AG-UI's form, so that an agent reads both protocols alike."""
    if "text" in part:
        return {"type": "text", "text": part["text"]}
    if "data" in part:
        return {"type": "text", "text": json.dumps(part["data"], ensure_ascii=False)}
    named = {"metadata": {"filename": part["filename"]}} if part.get("filename") else {}
    if "raw" in part:
        return file_part("data", part["raw"], part.get("mediaType")) | named
    if "url" in part:
        return file_part("url", part["url"], part.get("mediaType")) | named
    raise InvalidParamsError("Give each part text, data or a file.")


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, [GOVERNANCE, *fault["loc"]]))
        raise InvalidParamsError(f"The metadata is wrong at {place}: {fault['msg']}.") from None
    except ValueError as error:
        raise InvalidParamsError(f"The message is not JSON: {error}") from None
