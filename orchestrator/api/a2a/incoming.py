"""Reads an A2A client's message as the input of a run or as the answer to a surface."""

from base64 import b64encode
from dataclasses import dataclass
from typing import Self

from a2a.types import Message, Role
from a2a.utils.errors import InvalidParamsError

from orchestrator.domain.content import MAX_MESSAGE_ID, MAX_PARTS
from orchestrator.domain.json import Json, JsonObject, compact


@dataclass(frozen=True)
class Incoming:
    id: str
    parts: list[JsonObject]
    """The message's content, as AG-UI content parts."""
    actions: list[JsonObject]
    """The A2UI actions in the message's data parts."""
    data_models: JsonObject
    """The client's A2UI data models, by surface id."""

    @classmethod
    def read(cls, message: Message, sent: JsonObject) -> Self:
        """Takes data parts from the raw JSON in `sent`, since protobuf makes integers doubles."""
        if not 0 < len(message.message_id) <= MAX_MESSAGE_ID:
            raise InvalidParamsError(f"Give the message an id of 1 to {MAX_MESSAGE_ID} characters.")
        if message.role != Role.ROLE_USER or not message.parts:
            raise InvalidParamsError("A message needs the user's role and at least one part.")
        parts: list[JsonObject] = []
        actions: list[JsonObject] = []
        for part, as_sent in zip(message.parts, sent["parts"], strict=True):
            file = {"type": "binary", "mimeType": part.media_type or "application/octet-stream"}
            match part.WhichOneof("content"):
                case "text":
                    parts.append({"type": "text", "text": part.text})
                case "raw":
                    parts.append(file | {"data": b64encode(part.raw).decode()})
                case "url":
                    parts.append(file | {"url": part.url})
                case "data" if found := _actions(as_sent["data"]):
                    actions += found
                case "data":
                    parts.append({"type": "text", "text": compact(as_sent["data"])})
                case _:
                    raise InvalidParamsError("Each part needs `text`, `data`, `raw` or `url`.")
        if len(actions) > MAX_PARTS:
            raise InvalidParamsError(f"A message may hold {MAX_PARTS} A2UI actions. Send fewer.")
        models = _within(_within(_within(sent, "metadata"), "a2uiClientDataModel"), "surfaces")
        return cls(message.message_id, parts, actions, models)

    @property
    def text(self) -> str | None:
        """The message as text, or None if it contains a file."""
        is_text = all(part["type"] == "text" for part in self.parts)
        return "\n".join(part["text"] for part in self.parts) if is_text else None


def _actions(data: Json) -> list[JsonObject]:
    """Finds the A2UI actions in a data part: one message or a list, which 0.3 wraps in `value`."""
    listed = data.get("value", data) if isinstance(data, dict) else data
    found = (
        _within(each, "action") or _within(each, "userAction")
        for each in (listed if isinstance(listed, list) else [data])
    )
    return [action for action in found if "name" in action]


def _within(value: Json, key: str) -> JsonObject:
    inner = value.get(key) if isinstance(value, dict) else None
    return inner if isinstance(inner, dict) else {}
