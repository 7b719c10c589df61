"""User input and transcript messages. A dumped message is a valid AG-UI 1.0 message."""

from typing import Annotated, Literal, TypeAlias

from pydantic import (
    ConfigDict,
    Discriminator,
    Field,
    StringConstraints,
    Tag,
    TypeAdapter,
    model_validator,
)

from orchestrator.domain import artifacts
from orchestrator.domain.json import Json, JsonObject, compact
from orchestrator.domain.model import Model

MAX_INPUT_CHARACTERS = 2_000_000
MAX_EXCERPT_CHARACTERS = 4000
MAX_PARTS = 100
MAX_MESSAGE_ID = 255
EVENT_FAMILIES = {"assistant": "TEXT_MESSAGE", "reasoning": "REASONING_MESSAGE"}
"""For each role whose text is streamed, how the types of its AG-UI events begin."""

MessageId = Annotated[str, StringConstraints(pattern=r"^[^\x00]+$", max_length=MAX_MESSAGE_ID)]
_NonEmpty = Annotated[str, StringConstraints(min_length=1)]


class _Part(Model):
    model_config = ConfigDict(extra="ignore")


class TextPart(_Part):
    type: Literal["text"] = Field(description="Marks the part as text.")
    text: str = Field(max_length=MAX_INPUT_CHARACTERS, description="The text.")


class DataSource(_Part):
    type: Literal["data"] = Field(description="Marks the content as inline.")
    value: _NonEmpty = Field(description="The content, encoded as Base64.")
    mime_type: _NonEmpty = Field(description="Its media type, such as image/png.")


class UrlSource(_Part):
    """Passed to the agent. The orchestrator does not fetch it. `artifact:ID` names an artifact."""

    type: Literal["url"] = Field(description="Marks the content as a URL.")
    value: _NonEmpty = Field(description="The URL.")
    mime_type: str | None = Field(None, description="Its media type, such as image/png.")


class MediaPart(_Part):
    type: Literal["image", "audio", "video", "document"] = Field(description="The kind of content.")
    source: DataSource | UrlSource = Field(
        discriminator="type", description="The content, or its URL."
    )
    metadata: JsonObject | None = Field(None, description="The file's name goes in `filename`.")

    @model_validator(mode="before")
    @classmethod
    def _from_binary_part(cls, part: Json) -> Json:
        """Converts the `binary` part of AG-UI 0.1."""
        if not isinstance(part, dict) or part.get("type") != "binary":
            return part
        media_type = part.get("mimeType")
        family, way = str(media_type).partition("/")[0], "data" if part.get("data") else "url"
        return {
            "type": family if family in ("image", "audio", "video") else "document",
            "source": {"type": way, "value": part.get(way), "mimeType": media_type},
            "metadata": {"filename": part["filename"]} if part.get("filename") else None,
        }


class ArtifactPart(_Part):
    """Names a file that was uploaded, or that a run made."""

    type: Literal["image", "audio", "video", "document", "file"] = Field(
        description="The kind of content."
    )
    artifact_id: Annotated[str, StringConstraints(min_length=1, max_length=128)] = Field(
        description="The id that the upload returned."
    )
    metadata: JsonObject | None = Field(None, description="Further data about the file.")

    def as_media(self) -> MediaPart:
        """The artifact's media type decides the kind, once the run starts."""
        source = UrlSource(type="url", value=artifacts.address(self.artifact_id))
        return MediaPart(type="document", source=source, metadata=self.metadata)


def _kind_of_part(part: Json) -> str:
    if isinstance(part, ArtifactPart) or (isinstance(part, dict) and "artifactId" in part):
        return "artifact"
    kind = part.get("type") if isinstance(part, dict) else getattr(part, "type", None)
    return "text" if kind == "text" else "media"


_AnyPart = Annotated[
    Annotated[TextPart, Tag("text")]
    | Annotated[MediaPart, Tag("media")]
    | Annotated[ArtifactPart, Tag("artifact")],
    Discriminator(_kind_of_part),
]

UserInput: TypeAlias = Annotated[
    Annotated[str, StringConstraints(min_length=1, max_length=MAX_INPUT_CHARACTERS), Tag("text")]
    | Annotated[list[_AnyPart], Field(min_length=1, max_length=MAX_PARTS), Tag("parts")],
    Discriminator(lambda value: "parts" if isinstance(value, list) else "text"),
]
_USER_INPUT: TypeAdapter[UserInput] = TypeAdapter(UserInput)


def validate_run_input(given: Json, _: object) -> Json:
    """Validates a run's input as a JSON object or as user content, whichever was sent.

    Validating the two separately keeps errors about the other form out of the message.
    """
    if not isinstance(given, dict):
        return _USER_INPUT.validate_python(given)
    _USER_INPUT.validate_python(compact(given))
    return given


def dump_input(content: UserInput) -> str | list[JsonObject]:
    if isinstance(content, str):
        return content
    return [(p.as_media() if isinstance(p, ArtifactPart) else p).dump() for p in content]


def shortened(text: str, most: int = MAX_EXCERPT_CHARACTERS) -> str:
    return text if len(text) <= most else f"{text[: most - 1]}…"


def excerpt_of(content: str | list[JsonObject]) -> str:
    """Returns the beginning of a message's text, with a word in brackets for each file."""
    if isinstance(content, str):
        return shortened(content)
    parts = (shortened(part.get("text", f"[{part.get('type')}]")) for part in content)
    return shortened("\n".join(parts))


class FunctionCall(Model):
    name: str
    arguments: str
    """The arguments as the agent wrote them, which may not be valid JSON."""


class ToolCall(Model):
    id: str
    type: Literal["function"] = "function"
    function: FunctionCall
    encrypted_value: str | None = None


class Message(Model):
    id: str
    role: Literal["developer", "system", "user", "assistant", "tool", "reasoning"]
    content: str | list[JsonObject] | None = None
    """Text, or AG-UI content parts."""
    name: str | None = None
    tool_calls: list[ToolCall] | None = None
    tool_call_id: str | None = None
    error: str | None = None
    encrypted_value: str | None = None
    metadata: JsonObject | None = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "\n".join(part["text"] for part in self.content if part.get("type") == "text")
        return self.content or ""
