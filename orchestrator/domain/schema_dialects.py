"""Rewrites a schema from an older dialect, or with a common slip, as standard JSON Schema.

A standard schema stays as it is, so rewriting twice changes nothing.
"""

import re
from dataclasses import dataclass
from typing import TypeAlias
from urllib.parse import quote, unquote

from orchestrator.domain.json import Json, JsonObject
from orchestrator.domain.json_schema import FORMATS_ARE_CHECKED

_Path: TypeAlias = tuple[str, ...]

_HOLDS_SCHEMAS = frozenset(
    {
        *("items", "prefixItems", "contains", "unevaluatedItems"),
        *("additionalProperties", "unevaluatedProperties", "propertyNames"),
        *("allOf", "anyOf", "oneOf", "not", "if", "then", "else"),
    }
)
_HOLDS_LISTS = ("allOf", "anyOf", "oneOf", "prefixItems")
_HOLDS_MAPS = (
    *("properties", "patternProperties", "dependentSchemas", "$defs", "definitions"),
    "schemas",  # OpenAPI keeps its definitions in `components.schemas`.
)
_MAY_REFUSE_NULL = ("$ref", "allOf", "anyOf", "oneOf", "not", "const")
_ABOUT_THE_WHOLE = ("$schema", "title", "description")
_ANNOTATIONS = {"title": str, "description": str, "format": str, "examples": list}
_CURRENT_DIALECT = re.compile(r"https?://json-schema\.org/draft/2020-12/schema#?")
_COMPATIBLE_DIALECT = re.compile(r"https?://json-schema\.org/draft(-0[67]|/2019-09)/schema#?")
_DIALECT_THAT_CHECKS_FORMATS = re.compile(r"https?://json-schema\.org/draft-0[467]/schema#?")
_TYPE_NAMES = {
    "str": "string",
    "int": "integer",
    "float": "number",
    "double": "number",
    "bool": "boolean",
    "list": "array",
    "dict": "object",
}
# Outside JavaScript, `[^]]` and `[^][]` are each one class, which starts with a bracket.
_ESCAPE_OR_CLASS = re.compile(
    r"\\.|\[\^\](?:\[|(?:\\.|[^\[\]\\])*+)\]|\[(?:\\.|[^\]\\])*+\]?", re.DOTALL
)
_IN_CLASS = re.compile(r"\\[wdsWDS]-(?!$)|\\.|(?<=.)-(?=\\[wdsWDS])", re.DOTALL)


@dataclass(frozen=True)
class Rewritten:
    schema: JsonObject
    dangling: list[str]
    """The references that led nowhere. Any value is accepted in their place."""


def standard_schema(schema: JsonObject) -> Rewritten:
    return _Rewriter().rewrite(schema)


def standard_input_schema(schema: JsonObject) -> Rewritten:
    """Also says that the arguments are an object, as MCP clients and models require."""
    rewritten = standard_schema(
        {key: value for key, value in schema.items() if key != "nullable"}
        or {"type": "object", "properties": {}}
    )
    kind = rewritten.schema.get("type")
    if kind is None or (isinstance(kind, list) and "object" in kind):
        rewritten.schema["type"] = "object"
    if isinstance(properties := rewritten.schema.get("properties"), dict):
        # Go writes `true` for any value, but MCP's handshake versions want an object here.
        for name, each in properties.items():
            if isinstance(each, bool):
                properties[name] = {} if each else {"not": {}}
    return rewritten


class _Rewriter:
    def __init__(self) -> None:
        self._paths: dict[int, _Path] = {}
        """Where each original subschema ends up, since some move and references must follow."""
        self._anchors: dict[str, _Path] = {}
        self._references: list[tuple[JsonObject, tuple[JsonObject, ...]]] = []
        self._choices: list[JsonObject] = []
        self._has_tuples = False
        self._has_formats = False

    def rewrite(self, original: JsonObject) -> Rewritten:
        schema: JsonObject = self._subschema(original, (), ())
        dangling = {}
        for holder, parents in self._references:
            if target := self._target(holder["$ref"], parents):
                holder["$ref"] = target
            else:
                dangling[id(holder)] = holder.pop("$ref")
        for choice in self._choices:
            # A branch that accepts anything would match beside the right one.
            if "anyOf" not in choice and any(id(each) in dangling for each in choice["oneOf"]):
                choice["anyOf"] = choice.pop("oneOf")
        dialect = str(schema.get("$schema"))
        is_compatible = _COMPATIBLE_DIALECT.fullmatch(dialect) and not self._has_tuples
        if not (is_compatible or _CURRENT_DIALECT.fullmatch(dialect)):
            schema.pop("$schema", None)
            if self._has_formats and _DIALECT_THAT_CHECKS_FORMATS.fullmatch(dialect):
                schema["$comment"] = FORMATS_ARE_CHECKED
        return Rewritten(schema, sorted(set(dangling.values())))

    def _subschema(self, original: Json, path: _Path, parents: tuple[JsonObject, ...]) -> Json:
        if original in ([], None):  # PHP writes an empty object as a list.
            return {}
        if not isinstance(original, dict):
            return original
        self._paths[id(original)] = path
        schema = _with_standard_keywords(original)
        if path:
            schema.pop("$schema", None)
        self._has_formats |= "format" in schema
        for key in ("$id", "id"):
            if isinstance(name := schema.get(key), str) and name.startswith("#"):
                self._anchors[schema.pop(key)] = path
        parents = (original,) if "$id" in schema else (*parents, original)
        if isinstance(schema.get("items"), list) and schema["items"]:
            self._has_tuples = True
            schema["prefixItems"] = schema.pop("items")
            if "additionalItems" in schema:
                schema["items"] = schema.pop("additionalItems")
        needs_null_branch = schema.pop("nullable", None) is True and not _allow_null(schema)
        self._descend(schema, (*path, "anyOf", "0") if needs_null_branch else path, parents)
        if isinstance(reference := schema.get("$ref"), str) and reference.startswith("#"):
            self._references.append((schema, parents))
        if isinstance(schema.get("oneOf"), list):
            self._choices.append(schema)
        if needs_null_branch:
            about = {key: schema.pop(key) for key in _ABOUT_THE_WHOLE if key in schema}
            return about | {"anyOf": [schema, {"type": "null"}]}
        return schema

    def _descend(self, schema: JsonObject, path: _Path, parents: tuple[JsonObject, ...]) -> None:
        for key, value in schema.items():
            if key in _HOLDS_MAPS and isinstance(value, dict):
                schema[key] = {
                    name: self._subschema(each, (*path, key, name), parents)
                    for name, each in value.items()
                }
            elif key == "components" and isinstance(value, dict):
                schema[key] = dict(value)
                self._descend(schema[key], (*path, key), parents)
            elif key in _HOLDS_LISTS and isinstance(value, list):
                schema[key] = [
                    self._subschema(each, (*path, key, str(index)), parents)
                    for index, each in enumerate(value)
                ]
            elif key in _HOLDS_SCHEMAS or (key in _HOLDS_MAPS and value == []):
                schema[key] = self._subschema(value, (*path, key), parents)

    def _target(self, reference: str, parents: tuple[JsonObject, ...]) -> str | None:
        """Returns the reference as it must be written, or None if it leads nowhere."""
        path = self._anchors.get(reference)
        if path is None and not reference.startswith("#/"):
            return reference
        # A schema that was pasted into another still refers to its own `$defs` from the root.
        for base in (parents[0], *reversed(parents[1:])) if path is None else ():
            if (found := resolve_reference(base, reference)) is not None:
                if (path := self._paths.get(id(found))) is None:
                    return reference if base is parents[0] else None
                break
        if path is None:
            return None
        steps = path[len(self._paths[id(parents[0])]) :]
        escaped = (step.replace("~", "~0").replace("/", "~1") for step in steps)
        return "/".join(["#", *(quote(step, safe="$:@,()+=") for step in escaped)])


def resolve_reference(root: Json, reference: Json) -> Json:
    """Follows a pointer into the same schema. Returns None for any other reference."""
    if not isinstance(reference, str):
        return None
    base, *steps = unquote(reference).split("/")
    target = root if base == "#" else None
    for step in steps:
        if isinstance(target, list):
            target = {str(index): item for index, item in enumerate(target)}
        if not isinstance(target, dict):
            return None
        target = target.get(step.replace("~1", "/").replace("~0", "~"))
    return target


def _with_standard_keywords(original: JsonObject) -> JsonObject:
    schema = {key: value for key, value in original.items() if not _says_nothing(key, value)}
    for bound, flag in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        if isinstance(schema.get(flag), bool) and schema.pop(flag) and bound in schema:
            schema[flag] = schema.pop(bound)
    if "type" in schema:
        _standardise_type(schema)
    _standardise_required(schema)
    if isinstance(pattern := schema.get("pattern"), str):
        schema["pattern"] = _ESCAPE_OR_CLASS.sub(_standard_pattern_part, pattern)
    return schema


def _says_nothing(keyword: str, value: Json) -> bool:
    if value is None:
        return keyword not in ("const", "default")
    if keyword in _ANNOTATIONS:
        return not isinstance(value, _ANNOTATIONS[keyword])
    return keyword in _HOLDS_LISTS and value == []


def _standardise_type(schema: JsonObject) -> None:
    written = schema["type"]
    names = written if isinstance(written, list) else [written]
    if not all(isinstance(name, str) for name in names):
        return
    kinds = list(dict.fromkeys(_TYPE_NAMES.get(name.lower(), name.lower()) for name in names))
    if not any(kinds) or "any" in kinds:
        del schema["type"]
    else:
        schema["type"] = kinds if isinstance(written, list) else kinds[0]


def _standardise_required(schema: JsonObject) -> None:
    """Draft 3 and Swagger put `required: true` on the property itself."""
    if isinstance(schema.get("required"), bool):
        del schema["required"]
    names, properties = schema.get("required", []), schema.get("properties")
    if not (isinstance(names, list) and all(isinstance(name, str) for name in names)):
        return
    marked = [
        name
        for name, each in (properties.items() if isinstance(properties, dict) else ())
        if isinstance(each, dict) and each.get("required") is True
    ]
    if names or marked:
        schema["required"] = list(dict.fromkeys([*names, *marked]))


def _allow_null(schema: JsonObject) -> bool:
    """Applies OpenAPI's `nullable` in place, or returns False if that takes a separate branch."""
    if any(keyword in schema for keyword in _MAY_REFUSE_NULL):
        return False
    for keyword, null in (("type", "null"), ("enum", None)):
        if keyword in schema:
            allowed = schema[keyword] if isinstance(schema[keyword], list) else [schema[keyword]]
            schema[keyword] = allowed if null in allowed else [*allowed, null]
    return True


def _standard_pattern_part(match: re.Match[str]) -> str:
    r"""Respells what only JavaScript's lenient mode accepts: `[^]`, `[\w-.]` and `\_`."""
    part = match[0]
    if part == "[^]":
        return r"[\s\S]"
    if part.startswith("[") and part.endswith("]"):
        start = "[^" if part.startswith("[^") else "["
        return f"{start}{_IN_CLASS.sub(_standard_escape, part[len(start) : -1])}]"
    return _standard_escape(match)


def _standard_escape(match: re.Match[str]) -> str:
    part = match[0]
    if part == r"\_":
        return "_"
    return rf"{part[:-1]}\-" if re.fullmatch(r"(\\[wdsWDS])?-", part) else part
