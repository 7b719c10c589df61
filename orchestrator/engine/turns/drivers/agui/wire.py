"""Reads and validates the fields of AG-UI events. Fields that are not stored are not validated."""

from orchestrator.domain.json import Json, JsonObject, compact, well_formed, well_formed_text
from orchestrator.engine.turns.drivers.agui.errors import malformed

MAX_NAME_LENGTH = 256
MAX_ID_LENGTH = 8192
"""This is large because some model gateways put a signature in a tool call's id."""


def text(source: JsonObject, key: str) -> str:
    """Returns a string field, or "" if it is absent. It may contain half a surrogate pair."""
    value = source.get(key)
    if not isinstance(value, str | None):
        raise malformed(f"{_subject(source, key)} is not a string")
    return value or ""


def identifier(source: JsonObject, key: str, limit: int = MAX_ID_LENGTH) -> str:
    """Returns an id or name in a form that can be stored, or "" if it is absent."""
    value = str(source[key]) if type(source.get(key)) is int else text(source, key)
    if len(value) > limit:
        raise malformed(f"{_subject(source, key)} is longer than {limit} characters")
    return well_formed_text(value).replace("\0", "\ufffd")


def required(source: JsonObject, key: str, limit: int = MAX_ID_LENGTH) -> str:
    if value := identifier(source, key, limit):
        return value
    raise malformed(f"{_subject(source, key)} is missing")


def mapping(source: JsonObject, key: str) -> JsonObject:
    value = source.get(key)
    return value if isinstance(value, dict) else {}


def objects(source: JsonObject, key: str) -> list[JsonObject]:
    value = source.get(key) or []
    if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
        raise malformed(f"{_subject(source, key)} is not a list of objects")
    return value


def storable(value: Json, what: str) -> Json:
    try:
        return well_formed(value)
    except ValueError as error:
        raise malformed(f"{what} cannot be stored, as {error}") from None


def result_content(source: JsonObject) -> str | list[JsonObject]:
    """Returns a tool result as text or content parts. Any other value is serialised as JSON."""
    content = storable(source.get("content"), "a tool result")
    if isinstance(content, list) and content and all(_is_part(part) for part in content):
        return content
    return (content or "") if isinstance(content, str | None) else compact(content)


def _is_part(part: Json) -> bool:
    match part:
        case {"type": "text", "text": str()}:
            return True
        case {"type": "image" | "audio" | "video" | "document", "source": source}:
            match source:
                case {"type": "data", "value": str(), "mimeType": str()}:
                    return True
                case {"type": "url" | "file", "value": str()}:
                    return True
    return False


def _subject(source: JsonObject, key: str) -> str:
    kind = source.get("type")
    return f"{key} of {kind}" if isinstance(kind, str) and kind.isupper() else key
