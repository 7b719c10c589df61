"""Refuses keys that would have no effect where they stand."""

import difflib
from collections.abc import Iterator

from orchestrator.domain.errors import Invalid, Problem
from orchestrator.domain.json import JsonObject
from orchestrator.domain.model import parsed
from orchestrator.registry.manifests import uses
from orchestrator.registry.manifests.format import (
    DEFAULT_ITERATIONS,
    Llm,
    Node,
    Place,
    Sequential,
    WritePolicy,
    steps_of,
)
from orchestrator.registry.manifests.shapes import Shape

_FIELD_KEYWORDS = (
    *("type", "default", "enum", "const", "title", "description", "examples", "deprecated"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    *("minLength", "maxLength", "pattern", "format", "contentEncoding", "contentMediaType"),
    *("items", "prefixItems", "contains", "minItems", "maxItems", "uniqueItems"),
    *("minContains", "maxContains", "unevaluatedItems", "unevaluatedProperties"),
    *("properties", "required", "additionalProperties", "patternProperties", "propertyNames"),
    *("minProperties", "maxProperties", "dependentRequired", "dependentSchemas"),
    *("allOf", "anyOf", "oneOf", "not", "if", "then", "else", "readOnly", "writeOnly"),
)


def refuse(node: Node, place: Place) -> None:
    """Raises Invalid for a key that would have no effect where it is."""
    for within, message in _faults(node):
        raise Invalid(message, place=(*place, *within))


def _faults(node: Node) -> Iterator[tuple[Place, str]]:
    if isinstance(node, Sequential) and not node.until:
        if node.max_iterations != DEFAULT_ITERATIONS:
            yield ("maxIterations",), "`maxIterations` needs `until`. Add that, or remove it."
        if node.on_max_iterations != "fail":
            yield ("onMaxIterations",), "`onMaxIterations` needs `until`. Add that, or remove it."
    for at, step in steps_of(node):
        if step.agent and step.version:
            yield (*at, "version"), "`version` goes only with `ref`. Remove it."
    yield from _unknown_keywords(("inputSchema",), node.input_schema)
    for at, entry in uses.tools_of(node):
        yield from _unknown_keywords((*at, "inputSchema"), getattr(entry, "input_schema", None))
    if isinstance(node, Llm):
        yield from _unknown_keywords(("outputSchema",), node.output_schema)
        yield from _model_faults(node)
        if node.resources.memory:
            try:
                parsed(WritePolicy, node.resources.memory.write_policy or {})
            except Problem as problem:
                yield ("resources", "memory", "writePolicy"), f"In `writePolicy`: {problem.detail}"


def _model_faults(node: Llm) -> Iterator[tuple[Place, str]]:
    for number, model in enumerate(node.models):
        at: Place = ("fallbacks", number - 1) if number else ("model",)
        for key in model.unsupported_settings:
            yield (*at, key), f"The provider {model.provider} takes no `{key}`. Remove it."
        if number and model.max_retries not in (None, node.model.max_retries):
            yield (*at, "maxRetries"), "`maxRetries` covers all the models. Set it under `model`."


def _unknown_keywords(place: Place, written: JsonObject | None) -> Iterator[tuple[Place, str]]:
    """Finds misspelt keywords, which JSON Schema would silently ignore."""
    if not written or not (shape := Shape(written)).is_flat:
        return
    for name, field in shape.fields.items():
        for key in field:
            if key not in _FIELD_KEYWORDS and not key.startswith(("x-", "$")):
                close = difflib.get_close_matches(key, ["min", "max", *_FIELD_KEYWORDS], 1)
                hint = f"Is it `{close[0]}`?" if close else "Remove it."
                yield (*place, name, key), f"`{key[:64]}` is not a key of a field. {hint}"
