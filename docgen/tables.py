"""Turns the properties of a JSON Schema into Markdown tables."""

import json
from collections.abc import Iterable, Mapping, Sequence

from docgen.source import Undocumented
from orchestrator.domain.json import Json, JsonObject

_TYPE_NAMES = {"string": "text", "boolean": "true or false", "object": "object"}
# A variable or null may stand for any value, so the pages say that once.
_UNLISTED = ({"type": "null"}, {"$ref": "#/$defs/Variable"})


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def line(cells: Sequence[str]) -> str:
        return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"

    return "\n".join([line(header), "|" + "---|" * len(header), *map(line, rows)])


def description_of(name: str, schema: JsonObject) -> str:
    if "description" not in schema:
        raise Undocumented(f"{name} has no description. Add one where it is declared.")
    return " ".join(schema["description"].split())


def default_of(schema: JsonObject) -> str:
    default = schema.get("default")
    # An object's defaults are those of its fields, which have their own rows.
    return "" if default in (None, "", []) or isinstance(default, dict) else _literal(default)


def type_of(schema: JsonObject, named: Mapping[str, str]) -> str:
    """`named` has the text that stands for each of the schema's definitions."""
    if "$ref" in schema:
        return named[schema["$ref"].rpartition("/")[2]]
    if "anyOf" in schema:
        kinds = (type_of(each, named) for each in schema["anyOf"] if each not in _UNLISTED)
        return " or ".join(dict.fromkeys(kinds))
    if "enum" in schema or "const" in schema:
        return ", ".join(map(_literal, schema.get("enum") or [schema["const"]]))
    if schema.get("type") == "array":
        most = f" (up to {schema['maxItems']:,})" if "maxItems" in schema else ""
        return f"list{most} of {type_of(schema['items'], named)}"
    if schema.get("type") in ("integer", "number"):
        return f"{schema['type']}{_range_of(schema)}"
    if isinstance(values := schema.get("additionalProperties"), dict) and values:
        return f"map to {type_of(values, named)}"
    return _TYPE_NAMES[schema["type"]] if "type" in schema else "any JSON"


def _range_of(schema: JsonObject) -> str:
    words = {
        "minimum": "from",
        "exclusiveMinimum": "above",
        "maximum": "up to",
        "exclusiveMaximum": "below",
    }
    return "".join(
        f" {word} {_plain(schema[key]):,}" for key, word in words.items() if key in schema
    )


def _literal(value: Json) -> str:
    if isinstance(value, list):
        return ", ".join(map(_literal, value))
    return f"`{value if isinstance(value, str) else json.dumps(_plain(value))}`"


def _plain(value: Json) -> Json:
    return int(value) if isinstance(value, float) and value.is_integer() else value
