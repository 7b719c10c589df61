"""Reads an A2A client's message as the input of a run or as the answer to a surface."""

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from a2a.types import Message as A2AMessage
from a2a.types import Role
from a2a.utils.errors import InvalidParamsError, UnsupportedOperationError

from orchestrator.domain.json import Json, JsonObject, compact
from orchestrator.domain.messages import MAX_MESSAGE_ID, MAX_PARTS, Message
from orchestrator.domain.model import parse_model
from orchestrator.engine.surfaces import a2ui
from orchestrator.engine.surfaces.submissions import Submission, a2ui_ids, own_ids
from orchestrator.engine.surfaces.tables import Kind, Surface


@dataclass(frozen=True)
class IncomingMessage:
    id: str
    parts: list[JsonObject]
    """The message's content, as AG-UI content parts."""
    actions: list[JsonObject]
    """The A2UI actions in the message's data parts."""
    data_models: JsonObject
    """The client's A2UI data models, by surface id."""

    @classmethod
    def read(cls, message: A2AMessage, sent: JsonObject) -> Self:
        """Takes data parts from the raw JSON in `sent`, since protobuf makes integers doubles."""
        if not 0 < len(message.message_id) <= MAX_MESSAGE_ID:
            raise InvalidParamsError(f"Give the message an id of 1 to {MAX_MESSAGE_ID} characters.")
        if message.role != Role.ROLE_USER or not message.parts:
            raise InvalidParamsError("A message needs the user's role and at least one part.")
        parts: list[JsonObject] = []
        actions: list[JsonObject] = []
        for part, as_sent in zip(message.parts, sent["parts"], strict=True):
            file = {"type": "binary", "mimeType": part.media_type or "application/octet-stream"}
            file |= {"filename": part.filename} if part.filename else {}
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
        models = _object_at(
            _object_at(_object_at(sent, "metadata"), "a2uiClientDataModel"), "surfaces"
        )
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
        _object_at(each, "action") or _object_at(each, "userAction")
        for each in (listed if isinstance(listed, list) else [data])
    )
    return [action for action in found if "name" in action]


def _object_at(value: Json, key: str) -> JsonObject:
    inner = value.get(key) if isinstance(value, dict) else None
    return inner if isinstance(inner, dict) else {}


_MESSAGE_ID, _TEXT = "messageId", "text"
"""These keys are stored with the answer to an agent's question."""


def submissions_of(
    incoming: IncomingMessage, surfaces: Sequence[Surface]
) -> list[tuple[str, Submission]]:
    """Matches a message to the surfaces it answers. The resolver decides whether it counts.

    `surfaces` includes the run tree's answered surfaces, so that a repeated message finds the one
    it answered before.
    """
    answered = [s for s in surfaces if (s.response or {}).get(_MESSAGE_ID) == incoming.id]
    pending = [s for s in surfaces if s.is_pending]
    found = []
    for action in incoming.actions or (None,):
        if action is None:
            matches = _text_questions(answered or pending) if incoming.text is not None else []
        else:
            surface_id = action.get("surfaceId")
            matches = [s for s in surfaces if surface_id in own_ids(s)]
            matches = (
                matches or _with_a2ui_id(surface_id, answered) or _with_a2ui_id(surface_id, pending)
            )
        surface = _single_match(matches, pending)
        action_id = (action or {}).get("surfaceId")
        shown = action_id if action_id in a2ui_ids(surface) else _a2ui_id(surface)
        body = {
            "action": action or {"name": a2ui.SUBMIT, "context": {"value": incoming.text}},
            "dataModel": incoming.data_models.get(shown or surface.id),
            _MESSAGE_ID: incoming.id,
            **({} if action else {_TEXT: incoming.text}),
        }
        found.append((surface.id, parse_model(Submission, body)))
    return found


def as_sent(surface: Surface, message: Message) -> Message:
    """Restores the id and text that the client sent, in place of the transcript's description."""
    stored = surface.response or {}
    given = {"id": stored.get(_MESSAGE_ID), "content": stored.get(_TEXT)}
    return message.model_copy(update={k: v for k, v in given.items() if isinstance(v, str)})


def _single_match(matches: list[Surface], pending: list[Surface]) -> Surface:
    if len(matches) == 1:
        return matches[0]
    if not pending:
        raise UnsupportedOperationError(
            "The task is not waiting for an answer. Leave out `taskId` to start another."
        )
    raise InvalidParamsError(
        "Answer with an A2UI action whose `surfaceId` is "
        f"{' or '.join(surface.id for surface in pending)}. "
        "Plain text answers only an agent's question for text, and only if there is one."
    )


def _envelopes(surface: Surface) -> list[JsonObject]:
    return surface.question.envelopes if surface.kind is Kind.AGENT and surface.question else []


def _a2ui_id(surface: Surface) -> str | None:
    """Returns the id that the agent gave its A2UI surface. Later questions may reuse that id."""
    return next(map(a2ui.surface_id_of, _envelopes(surface)), None)


def _with_a2ui_id(id: object, surfaces: list[Surface]) -> list[Surface]:
    return [s for s in surfaces if id in a2ui_ids(s)]


def _text_questions(surfaces: list[Surface]) -> list[Surface]:
    return [
        surface
        for surface in surfaces
        if (question := surface.question)
        and question.tool_call_id is None
        and _envelopes(surface) == a2ui.text_input(_a2ui_id(surface) or "", question.prompt)
    ]
