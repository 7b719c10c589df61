"""Moves the large pieces of a tool's message to artifacts, and puts them back for its readers.

The stored message has the beginning of each long text, and names the artifacts in its metadata.
"""

import base64
import codecs
import json
from collections.abc import Sequence
from contextlib import suppress

from pydantic import ValidationError

from orchestrator.domain.artifacts import Purpose, address
from orchestrator.domain.calls import CallError
from orchestrator.domain.client_tools import MAX_RESULT_CHARACTERS
from orchestrator.domain.errors import Invalid, NotFound
from orchestrator.domain.json import JsonObject, compact
from orchestrator.domain.messages import Message
from orchestrator.domain.model import Model
from orchestrator.domain.principals import Origin
from orchestrator.engine.artifacts.service import Artifacts
from orchestrator.engine.artifacts.tables import Artifact
from orchestrator.registry.tools.memory_tools import READ_RESULT

MAX_TEXT_CHARACTERS = 200_000
MAX_FILE_CHARACTERS = 32_000
"""Counted in Base64, so this is a file of 24 kB."""
BEGINNING_CHARACTERS = 4000

_KEY = "artifacts"
_STRUCTURED = "structuredContent"


class Moved(Model):
    """The ids of the artifacts that hold a message's pieces."""

    content: dict[int, str] = {}
    """By the position of the part. Content that is one text has the position 0."""
    structured_content: str | None = None


def is_large(message: Message) -> bool:
    return _has_large_structure(message) or any(
        _is_long_text(message, part) or _large_file(part) for part in _parts(message)
    )


def moved_from(message: Message) -> Moved | None:
    if message.role == "tool" and message.metadata and _KEY in message.metadata:
        with suppress(ValidationError):  # An agent's own metadata may use the same key.
            return Moved.model_validate(message.metadata[_KEY])
    return None


def lacks_text(message: Message) -> bool:
    if (moved := moved_from(message)) is None:
        return False
    texts = {n for n, part in enumerate(_parts(message)) if part.get("type") == "text"}
    return bool(moved.structured_content or texts & moved.content.keys())


async def shorten(
    artifacts: Artifacts, origin: Origin, message: Message, *, keeps_text: bool, saved: list[str]
) -> Message:
    """Adds each new artifact's id to `saved`, so that the caller can discard it after a failure."""

    async def save(data: bytes, media_type: str, filename: str | None = None) -> str:
        artifact = await artifacts.save(origin, data, media_type, filename, Purpose.TOOL_RESULT)
        saved.append(artifact.id)
        return artifact.id

    parts, metadata = _parts(message), dict(message.metadata or {})
    content, structured, is_cut = {}, None, _is_over_limit(message)
    for position, part in enumerate(parts):
        if _is_long_text(message, part) and (is_cut or not keeps_text):
            id = await save(_encoded(part["text"]), "text/plain", "result.txt")
            parts[position] = part | {"text": _beginning(part["text"], id, is_cut)}
            if not is_cut:
                content[position] = id
        elif data := _decoded(_large_file(part)):
            content[position] = id = await save(data, part["source"]["mimeType"])
            source = part["source"] | {"type": "url", "value": address(id)}
            parts[position] = part | {"source": source, "metadata": {"sizeBytes": len(data)}}
    if not keeps_text and _has_large_structure(message):
        text = compact(metadata.pop(_STRUCTURED))
        structured = await save(_encoded(text), "application/json", "result.json")
    if content or structured:
        moved = Moved(content=content, structured_content=structured)
        metadata[_KEY] = moved.model_dump(mode="json", by_alias=True, exclude_defaults=True)
    return _with(message, parts, metadata)


async def restore_all(
    artifacts: Artifacts, origin: Origin, messages: Sequence[Message]
) -> list[Message]:
    return [await restore(artifacts, origin, m) if moved_from(m) else m for m in messages]


async def restore(artifacts: Artifacts, origin: Origin, message: Message) -> Message:
    """Returns the message as its tool gave it. Call this outside a transaction."""
    if (moved := moved_from(message)) is None:
        return message

    async def read(id: str) -> bytes:
        artifact = await artifacts.find_in_session(origin, id)
        if artifact.purpose is not Purpose.TOOL_RESULT:
            raise NotFound("That artifact is no tool's result.")
        return await artifacts.read(artifact)

    parts = _parts(message)
    metadata = {key: value for key, value in (message.metadata or {}).items() if key != _KEY}
    try:
        for position, part in enumerate(parts):
            if id := moved.content.get(position):
                parts[position] = _whole_part(part, await read(id))
        if moved.structured_content:
            metadata[_STRUCTURED] = json.loads(await read(moved.structured_content))
    except (NotFound, ValueError):
        # The error keeps a flow from taking the beginning for the value.
        notice = "The tool ran, so do not repeat the call. Part of its result has been deleted."
        parts = [{"type": "text", "text": notice}, *parts]
        metadata["resultError"] = CallError.RESULT_TOO_LARGE
    return _with(message, parts, metadata)


async def read_on(artifacts: Artifacts, artifact: Artifact, offset: int) -> str:
    """Returns the next piece of a text. The offset counts bytes, so that no more need be read."""
    if offset >= artifact.size_bytes:
        raise Invalid(f"The result ends at the offset {artifact.size_bytes}. Give a lower one.")
    data = await artifacts.read(artifact, offset, offset + MAX_RESULT_CHARACTERS)
    decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
    text = decoder.decode(data)
    end = offset + len(data) - len(decoder.getstate()[0])
    return text if end >= artifact.size_bytes else f"{text}\n[It goes on at the offset {end}.]"


def _whole_part(part: JsonObject, data: bytes) -> JsonObject:
    if not isinstance(source := part.get("source"), dict):
        return part | {"text": data.decode(errors="surrogatepass")}
    inline = source | {"type": "data", "value": base64.b64encode(data).decode()}
    return {"type": part.get("type"), "source": inline}


def _beginning(text: str, id: str, is_cut: bool) -> str:
    shown = MAX_RESULT_CHARACTERS if is_cut else BEGINNING_CHARACTERS
    notice = (
        f"These are the first {shown:,} of {len(text):,} characters. All are in the artifact {id}."
    )
    if is_cut:
        offset = len(_encoded(text[:shown]))
        notice += f" To read on, call `{READ_RESULT}`, if you have it, with the offset {offset}."
    return f"{text[:shown]}\n[{notice}]"


def _is_over_limit(message: Message) -> bool:
    """Whether the result is too large for its agent, which then gets only the beginning."""
    return (message.metadata or {}).get("resultError") == CallError.RESULT_TOO_LARGE


def _is_long_text(message: Message, part: JsonObject) -> bool:
    most = MAX_RESULT_CHARACTERS if _is_over_limit(message) else MAX_TEXT_CHARACTERS
    return len(part.get("text", "")) > most


def _has_large_structure(message: Message) -> bool:
    structured = (message.metadata or {}).get(_STRUCTURED)
    return structured is not None and len(compact(structured)) > MAX_TEXT_CHARACTERS


def _large_file(part: JsonObject) -> str:
    value: str = part.get("source", {}).get("value", "")
    return value if len(value) > MAX_FILE_CHARACTERS else ""


def _decoded(data: str) -> bytes | None:
    with suppress(ValueError):
        return base64.b64decode(data, validate=True)
    return None


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def _parts(message: Message) -> list[JsonObject]:
    if isinstance(message.content, list):
        return list(message.content)
    return [{"type": "text", "text": message.content or ""}]


def _with(message: Message, parts: list[JsonObject], metadata: JsonObject) -> Message:
    is_text = not isinstance(message.content, list)
    content = "\n".join(part["text"] for part in parts) if is_text else parts
    return message.model_copy(update={"content": content, "metadata": metadata or None})
