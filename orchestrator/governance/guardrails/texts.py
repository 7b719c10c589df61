"""Extracts the texts from JSON content for screening, and puts the redacted texts back."""

import base64
from collections.abc import Iterator, Mapping
from urllib.parse import unquote_to_bytes

from orchestrator.domain.json import Json, JsonObject

_NOT_TEXT = ("type", "mimeType", "data", "blob", "source", "annotations")
_TEXT_FILES = ("text/", "application/json", "application/xml", "application/yaml")
_TEXT_SUFFIXES = ("+json", "+xml", "+yaml")
_MEDIA = ("image/", "audio/", "video/", "application/pdf")
_WIDE_MARKS = (b"\xff\xfe", b"\xfe\xff")
HEAD_BYTES = 8192


def all_texts(value: Json) -> Iterator[str]:
    """Also yields keys and integers, since a key may be an email address and an integer a card."""
    match value:
        case bool():
            pass
        case str() | int():
            yield str(value)
        case list():
            for item in value:
                yield from all_texts(item)
        case dict():
            for key, item in value.items():
                yield key
                yield from all_texts(item)


def replace_texts(value: Json, by: Mapping[str, str]) -> Json:
    match value:
        case bool():
            return value
        case str() | int():
            return by.get(str(value), value)
        case list():
            return [replace_texts(item, by) for item in value]
        case dict():
            changed: JsonObject = {}
            for key, item in value.items():
                new = by.get(key, key)
                changed[f"{new} {len(changed)}" if new in changed else new] = replace_texts(
                    item, by
                )
            return changed
    return value


def content_texts(content: Json) -> list[Json]:
    """Returns the texts of a string, AG-UI content parts or MCP content blocks.

    Structural fields and media are left out. An attached text file counts, since models read it.
    """
    if isinstance(content, list):
        return [said for part in content for said in content_texts(part)]
    if isinstance(content, dict):
        fields = [value for key, value in content.items() if key not in _NOT_TEXT]
        return content_texts([*fields, _file_text(content), _blob_text(content)])
    return [content] if isinstance(content, str) else []


def replace_content_texts(content: Json, by: Mapping[str, str]) -> Json:
    """Replaces the texts that `content_texts` finds."""
    if isinstance(content, list):
        return [replace_content_texts(part, by) for part in content]
    if isinstance(content, dict):
        changed = {
            k: v if k in _NOT_TEXT else replace_content_texts(v, by) for k, v in content.items()
        }
        if (text := _file_text(content)) and text in by:
            value = base64.b64encode(by[text].encode()).decode()
            media_type = _media_type(content["source"])
            changed["source"] = {"type": "data", "value": value, "mimeType": media_type}
        if (text := _blob_text(content)) and text in by:
            changed["blob"] = base64.b64encode(by[text].encode()).decode()
        return changed
    return by.get(content, content) if isinstance(content, str) else content


def is_text_file(media_type: str) -> bool:
    return media_type.startswith(_TEXT_FILES) or media_type.endswith(_TEXT_SUFFIXES)


def may_hold_text(media_type: str) -> bool:
    return is_text_file(media_type) or not media_type.startswith(_MEDIA)


def holds_text(media_type: str, data: bytes) -> bool:
    """Much text has another type, or none: SQL, mail, source code. So the file's head decides."""
    looks_like_it = data.startswith(_WIDE_MARKS) or b"\0" not in data[:HEAD_BYTES]
    return is_text_file(media_type) or (may_hold_text(media_type) and looks_like_it)


def file_text(data: bytes) -> str:
    return _decoded(data, "replace")


def _file_text(part: JsonObject) -> str | None:
    """Returns the text of a part that holds a text file, as Base64 or as a `data:` URL."""
    source = part.get("source")
    if not isinstance(source, dict) or not may_hold_text(_media_type(source)):
        return None
    body, is_base64 = str(source.get("value")), True
    if body.startswith("data:"):
        header, _, body = body.partition(",")
        is_base64 = header.endswith(";base64")
    elif source.get("type") != "data":
        return None
    try:
        data = base64.b64decode(body + "==") if is_base64 else unquote_to_bytes(body)
    except ValueError:
        return None
    return file_text(data) if holds_text(_media_type(source), data) else None


def _blob_text(resource: JsonObject) -> str | None:
    """Returns the text in an MCP resource's `blob`. Servers often give text no type, or any."""
    if not isinstance(blob := resource.get("blob"), str):
        return None
    is_text = is_text_file(_media_type(resource))
    try:
        data = base64.urlsafe_b64decode(blob + "==")  # This reads both alphabets.
        return _decoded(data, "replace" if is_text else "strict")
    except ValueError:
        return None


def _decoded(data: bytes, errors: str) -> str:
    return data.decode("utf-16" if data.startswith(_WIDE_MARKS) else "utf-8-sig", errors=errors)


def _media_type(source: JsonObject) -> str:
    value = str(source.get("value"))
    in_url = value[:200].removeprefix("data:").partition(",")[0] if value[:5] == "data:" else ""
    return str(source.get("mimeType") or in_url).partition(";")[0].strip().lower()
