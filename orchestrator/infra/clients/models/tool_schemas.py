"""Puts a tool's schema in a form that providers accept.

One odd schema would make them refuse the whole request. The gateway still checks each call against
the schema as it was written.
"""

from collections.abc import Iterator

from jsonpointer import resolve_pointer
from pydantic_ai.exceptions import UserError
from pydantic_ai.profiles import ModelProfile

from orchestrator.domain.json import Json, JsonObject, compact

_BRANCHING = ("allOf", "anyOf", "oneOf")
_REFUSED_AT_ROOT = (*_BRANCHING, "$ref", "const", "enum", "not")


def for_model(profile: ModelProfile, schema: JsonObject) -> JsonObject:
    """A schema that cannot be put in the model's dialect is given to it in words."""
    plain = with_object_root(schema)
    if transformer := profile.get("json_schema_transformer"):
        try:
            transformer(plain, strict=False).walk()
        except UserError:
            words = f"The arguments must fit this JSON Schema: {compact(schema)}"
            return {"type": "object", "properties": {}, "description": words}
    return plain


def has_object_root(schema: JsonObject) -> bool:
    return schema.get("type") == "object" and schema.keys().isdisjoint(_REFUSED_AT_ROOT)


def with_object_root(schema: JsonObject) -> JsonObject:
    """Offers the properties of every branch, and moves the rule about them to the description."""
    if has_object_root(schema):
        return schema if "properties" in schema else schema | {"properties": {}}
    forms: dict[str, dict[str, Json]] = {}
    required: dict[str, None] = {}
    for branch, always_applies in _branches(schema):
        if isinstance(properties := branch.get("properties"), dict):
            for name, form in properties.items():
                forms.setdefault(name, {})[compact(form)] = form
        if always_applies and isinstance(names := branch.get("required"), list):
            required |= dict.fromkeys(names)
    plain = {key: value for key, value in schema.items() if key not in _REFUSED_AT_ROOT}
    plain["type"] = "object"
    plain["properties"] = {
        name: {"anyOf": [*each.values()]} if len(each) > 1 else next(iter(each.values()))
        for name, each in forms.items()
    }
    if required:
        plain["required"] = list(required)
    if rule := {key: schema[key] for key in _REFUSED_AT_ROOT if key in schema and key != "$ref"}:
        words = f"The arguments must also fit this JSON Schema: {compact(rule)}"
        plain["description"] = f"{schema.get('description', '')} {words}".strip()
    return plain


def _branches(root: JsonObject) -> Iterator[tuple[JsonObject, bool]]:
    """Yields each schema that describes the arguments as a whole, and whether it always applies."""
    waiting: list[tuple[Json, bool]] = [(root, True)]
    seen = set()
    for schema, always_applies in waiting:
        if not isinstance(schema, dict) or id(schema) in seen:
            continue
        seen.add(id(schema))
        yield schema, always_applies
        if isinstance(ref := schema.get("$ref"), str) and ref.startswith("#/"):
            waiting.append((resolve_pointer(root, ref[1:], None), always_applies))
        for key in _BRANCHING:
            if isinstance(listed := schema.get(key), list):
                waiting.extend((each, always_applies and key == "allOf") for each in listed)
