"""Publishes output schemas that no result of a successful call can break.

Clients throw when structured content is missing or does not fit, and a model would then repeat a
write. Yet a person may vouch for a lost result, a guardrail may redact one, and a server may break
its own schema. So a published schema also accepts a notice in place of the required fields.
"""

from orchestrator.domain.calls import ToolResult
from orchestrator.domain.json import Json, JsonObject, compact
from orchestrator.domain.json_schema import Schema
from orchestrator.domain.memo import once_per_object
from orchestrator.domain.schema_dialects import resolve_reference
from orchestrator.domain.segments import OfferedTool
from orchestrator.engine.calls.replies import text_of

NOTICE = "orchestrator/notice"
_NOTICE_SCHEMA = {
    "type": "string",
    "description": "Present only if the call succeeded without a whole result of this shape.",
}
_RAN = "The call succeeded, so do not repeat it. Its result does not have the usual shape."

# Clients' validators disagree on the rest, such as `format`, `pattern` and `multipleOf`.
_PORTABLE = (
    *("type", "title", "description", "required", "const", "minimum", "maximum"),
    *("minLength", "maxLength", "minItems", "maxItems"),
)
_MAPS = ("properties", "$defs", "definitions")
_CHOICES = ("anyOf", "allOf")
_STAYS_AT_THE_ROOT = ("type", "title", "description", "additionalProperties", *_MAPS)
# A JavaScript validator finds these on every object.
_INHERITED = ("__proto__", "constructor", "toString", "valueOf", "hasOwnProperty")
_MAX_FIELDS_TRIED = 1000


@once_per_object
def _validator(tool: OfferedTool) -> Schema | None:
    schema = published_schema(tool)
    return None if schema is None else Schema(schema)


@once_per_object
def published_schema(tool: OfferedTool) -> JsonObject | None:
    """Returns None unless the tool's schema describes an object, as the handshake versions need."""
    original = tool.output_schema or {}
    root = resolve_reference(original, original.get("$ref")) or original
    if not isinstance(root, dict) or root.get("type") != "object":
        return None
    parts: list[JsonObject] = []
    whole = _portable(original, parts)
    usual = {key: whole.pop(key) for key in list(whole) if key not in _STAYS_AT_THE_ROOT}
    parts.append(usual)
    whole["type"] = "object"
    whole["properties"] = whole.get("properties", {}) | {NOTICE: _NOTICE_SCHEMA}
    if usual:
        whole["anyOf"] = [usual, {"required": [NOTICE]}]
    known = set(map(id, parts))
    for part in parts:
        if "$ref" in part:
            target = resolve_reference(whole, part["$ref"])
            has_moved = part["$ref"].startswith("#/anyOf")
            if has_moved or id(target) not in known or _leads_to(part, target, whole, set()):
                del part["$ref"]
    return whole


def _portable(schema: Json, parts: list[JsonObject]) -> JsonObject:
    """Returns a schema that accepts at least what `schema` does. Adds each subschema to `parts`."""
    if not isinstance(schema, dict):
        return {}
    kept = {key: schema[key] for key in _PORTABLE if key in schema}
    parts.append(kept)
    if schema.get("enum"):
        kept["enum"] = schema["enum"]
    if isinstance(schema.get("$ref"), str):
        kept["$ref"] = schema["$ref"]
    for key in _MAPS:
        if isinstance(schema.get(key), dict):
            kept[key] = {
                name: {} if name in _INHERITED else _portable(each, parts)
                for name, each in schema[key].items()
            }
    for key, source in (("anyOf", "oneOf"), ("anyOf", "anyOf"), ("allOf", "allOf")):
        if schema.get(source):
            kept[key] = [_portable(each, parts) for each in schema[source]]
    for key, rival in (("items", "prefixItems"), ("additionalProperties", "patternProperties")):
        if key in schema and rival not in schema:
            kept[key] = schema[key] if schema[key] is False else _portable(schema[key], parts)
    return kept


def _leads_to(goal: JsonObject, start: Json, root: JsonObject, seen: set[int]) -> bool:
    """Finds a loop of references that never enters a value, on which a validator overflows."""
    if start is goal:
        return True
    if not isinstance(start, dict) or id(start) in seen:
        return False
    seen.add(id(start))
    following = [each for key in _CHOICES for each in start.get(key, ())]
    following.append(resolve_reference(root, start.get("$ref")))
    return any(_leads_to(goal, each, root, seen) for each in following)


def fit(result: ToolResult, tool: OfferedTool | None) -> ToolResult:
    """Returns the result with structured content that the published schema accepts."""
    if result.is_error or tool is None or (validator := _validator(tool)) is None:
        return result
    fits, given = validator.accepts, result.structured
    if fits(given):
        return result
    fields = given if isinstance(given, dict) and len(given) <= _MAX_FIELDS_TRIED else {}
    kept = {name: value for name, value in fields.items() if fits({name: value, NOTICE: ""})}
    content = result.content
    if given is not None and given != kept and not text_of(result):
        content = [*content, {"type": "text", "text": compact(given)}]
    result = result.model_copy(update={"content": content})
    # Some clients show a model only the structured content, so the notice repeats the text.
    said = text_of(result) if result.result_error else f"{_RAN}\n{text_of(result)}".strip()
    return result.model_copy(update={"structured": kept | {NOTICE: said}})
