"""Reads a JSON Schema lazily, one value at a time, so that recursive schemas are safe."""

from collections.abc import Iterator

from orchestrator.domain.json import Json, JsonObject
from orchestrator.domain.schema_dialects import resolve_reference

# A union takes the first of these types that it allows. A value of another type is denied.
_KINDS = ("number", "integer", "string", "boolean", "object", "array")
_KIND_OF = {
    float: "number",
    int: "integer",
    str: "string",
    bool: "boolean",
    type(None): "null",
}


class Shape:
    """Everything that a schema says about one value, following references and combinators."""

    def __init__(self, root: Json, schemas: list[Json]) -> None:
        self._root = root
        self._schemas = list(_flatten(root, schemas))
        kinds = [kind for schema in self._schemas for kind in _kinds(schema)]
        self.kind = next((kind for kind in _KINDS if kind in kinds), None)
        self.nullable = "null" in kinds or self.kind is None

    def names(self) -> list[str]:
        return sorted({name for schema in self._schemas for name in _properties(schema)})

    def member(self, name: str) -> "Shape":
        declared = [each[name] for each in map(_properties, self._schemas) if name in each]
        others = [schema.get("additionalProperties") for schema in self._schemas]
        return Shape(self._root, declared or others)

    def element(self) -> "Shape":
        found = [schema.get(key) for schema in self._schemas for key in ("items", "prefixItems")]
        return Shape(self._root, [item for each in found for item in _listed(each)])


def _flatten(root: Json, schemas: list[Json]) -> Iterator[JsonObject]:
    pending, seen = list(schemas), set()
    while pending:
        schema = pending.pop()
        if isinstance(schema, dict) and id(schema) not in seen:
            seen.add(id(schema))
            yield schema
            pending.append(resolve_reference(root, schema.get("$ref")))
            for combinator in ("anyOf", "oneOf", "allOf"):
                pending.extend(_listed(schema.get(combinator)))


def _kinds(schema: JsonObject) -> list[Json]:
    if "type" in schema:
        return _listed(schema["type"]) + (["null"] if schema.get("nullable") else [])
    if "const" in schema:
        return [_KIND_OF.get(type(schema["const"]))]
    if "enum" in schema:
        return [_KIND_OF.get(type(value)) for value in _listed(schema["enum"])]
    return [kind for key, kind in (("properties", "object"), ("items", "array")) if key in schema]


def _properties(schema: JsonObject) -> JsonObject:
    properties = schema.get("properties")
    return properties if isinstance(properties, dict) else {}


def _listed(value: Json) -> list[Json]:
    return value if isinstance(value, list) else [value]
