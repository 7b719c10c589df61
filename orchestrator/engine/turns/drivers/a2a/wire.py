"""Pydantic models of A2A responses, which accept both protocol versions.

Version 1.0 wraps each result in a key that names its type, and writes states like
`TASK_STATE_INPUT_REQUIRED`. Version 0.3 has a `kind` field, and writes `input-required`.
"""

from typing import Annotated, TypeAlias, TypeVar

from pydantic import BaseModel, ConfigDict, StringConstraints, ValidationError, field_validator
from pydantic.alias_generators import to_camel

from orchestrator.domain.artifacts import UNKNOWN_TYPE
from orchestrator.domain.json import Json, JsonObject, compact
from orchestrator.engine.surfaces import a2ui
from orchestrator.engine.turns.drivers.a2a import errors

A2UI_TYPES = (a2ui.MEDIA_TYPE, "application/a2ui+json")
COPY_OF = "copyOf"
"""In an artifact's metadata, the artifact that has the same content in another form."""

_Id = Annotated[str, StringConstraints(max_length=1024, pattern=r"^[^\x00]*$")]


class WireModel(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel)


S = TypeVar("S", bound=WireModel)


class Part(WireModel):
    text: str | None = None
    data: Json = None
    raw: str | None = None
    url: str | None = None
    filename: str | None = None
    file: JsonObject | None = None
    media_type: str | None = None
    metadata: JsonObject | None = None

    @property
    def is_a2ui(self) -> bool:
        return self.media_type in A2UI_TYPES or (self.metadata or {}).get("mimeType") in A2UI_TYPES

    @property
    def envelopes(self) -> list[Json]:
        """The A2UI envelopes. The data is one envelope, a list, or a list wrapped for 0.3."""
        data = self.data
        if isinstance(data, dict) and data.keys() == {"value"}:
            data = data["value"]
        return data if isinstance(data, list) else [data]

    @property
    def is_reasoning(self) -> bool:
        """Google ADK sends a model's thoughts and its own tool calls beside the answer."""
        metadata = self.metadata or {}
        is_call = metadata.get("adk_type") in ("function_call", "function_response")
        return is_call or metadata.get("adk_thought") is True

    @property
    def encoded_file(self) -> str:
        return self.raw or self._of_file("bytes")

    @property
    def file_name(self) -> str | None:
        return self.filename or self._of_file("name") or None

    @property
    def file_type(self) -> str:
        return self.media_type or self._of_file("mimeType") or UNKNOWN_TYPE

    def _of_file(self, key: str) -> str:
        """Version 0.3 nests a file's fields."""
        return str((self.file or {}).get(key) or "")

    @property
    def as_text(self) -> str:
        if self.text is not None:
            return self.text
        if self.data is not None:
            return "" if self.is_a2ui else compact(self.data)
        if self.encoded_file:
            return ""
        return f"[{self.file_name or 'a file'}: {self.url or self._of_file('uri') or 'empty'}]"


class _Content(WireModel):
    parts: list[Part] = []

    @property
    def text(self) -> str:
        """The content as text. Text parts are concatenated, and other parts get a line each."""
        said = [part for part in self.parts if not part.is_reasoning]
        pieces = [
            p.as_text if p.text is not None else f"\n{p.as_text}\n" for p in said if p.as_text
        ]
        whole = "".join(pieces)
        return whole if all(part.text is not None for part in said) else whole.strip("\n")


class Message(_Content):
    message_id: str | None = None
    task_id: _Id | None = None
    context_id: _Id | None = None
    metadata: JsonObject | None = None


class Artifact(_Content):
    artifact_id: _Id = ""
    metadata: JsonObject | None = None


class Status(WireModel):
    state: str = "UNKNOWN"
    message: Message | None = None
    timestamp: str | None = None

    @field_validator("state")
    @classmethod
    def _one_spelling(cls, state: str) -> str:
        return state.upper().replace("-", "_").removeprefix("TASK_STATE_")

    @property
    def is_ended_or_paused(self) -> bool:
        return self.state in ("COMPLETED", "INPUT_REQUIRED", *errors.FAILED_STATES)


class Task(WireModel):
    id: _Id
    context_id: _Id | None = None
    status: Status
    artifacts: list[Artifact] | None = None
    history: list[Message] | None = None

    @property
    def task_id(self) -> str:
        return self.id


class StatusUpdate(WireModel):
    task_id: _Id
    context_id: _Id | None = None
    status: Status


class ArtifactUpdate(WireModel):
    task_id: _Id
    context_id: _Id | None = None
    artifact: Artifact
    append: bool | None = None


Event: TypeAlias = Message | Task | StatusUpdate | ArtifactUpdate

_EVENTS: list[tuple[str, str, type[Event]]] = [
    ("task", "task", Task),
    ("message", "message", Message),
    ("statusUpdate", "status-update", StatusUpdate),
    ("artifactUpdate", "artifact-update", ArtifactUpdate),
]


def event(result: Json) -> Event:
    for key, kind, shape in _EVENTS if isinstance(result, dict) else ():
        if result.get("kind") == kind or result.get(key):
            found: Event = read(shape, result if "kind" in result else result[key], f"its {kind}")
            return found
    raise errors.malformed("its result is no task, message or update")


def read(shape: type[S], value: Json, what: str) -> S:
    try:
        return shape.model_validate(value)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "the top"
        raise errors.malformed(f"{what} is wrong at {place} ({first['msg']})") from None
