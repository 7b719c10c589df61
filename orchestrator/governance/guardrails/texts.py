"""Extracts the texts from JSON content for screening, and puts the redacted texts back."""

from collections.abc import Iterator, Mapping

from orchestrator.domain.json import Json, JsonObject

_NOT_TEXT = ("type", "mimeType", "data", "blob", "source", "annotations")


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

    Structural fields and media are left out.
    """
    if isinstance(content, list):
        return [said for part in content for said in content_texts(part)]
    if isinstance(content, dict):
        return content_texts([value for key, value in content.items() if key not in _NOT_TEXT])
    return [content] if isinstance(content, str) else []


def replace_content_texts(content: Json, by: Mapping[str, str]) -> Json:
    """Replaces the texts that `content_texts` finds."""
    if isinstance(content, list):
        return [replace_content_texts(part, by) for part in content]
    if isinstance(content, dict):
        return {
            k: v if k in _NOT_TEXT else replace_content_texts(v, by) for k, v in content.items()
        }
    return by.get(content, content) if isinstance(content, str) else content
