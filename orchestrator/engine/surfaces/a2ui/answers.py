"""Converts a submitted form into a value of the question's JSON Schema."""

import re

from orchestrator.domain.json import InexactNumber, Json, JsonObject, as_text, parse_exact
from orchestrator.domain.schemas import Schema
from orchestrator.engine.surfaces.a2ui.fields import Field

# A number input allows forms that JSON does not, such as "+1", "007" and ".5".
_LOOSE_START = re.compile(r"^\+?(-?)0*(?=[\d.])")


def answer_value(schema: JsonObject, context: JsonObject) -> Json:
    """Raises ValueError, which names the field and never repeats a submitted value."""
    validator = Schema(schema)
    whole = Field.of(schema, schema)
    value = _object(whole, context) if whole.properties else _single(whole, context)
    if complaint := validator.complaint_about(value):
        raise ValueError(complaint)
    return value


def _object(whole: Field, context: JsonObject) -> JsonObject:
    given = dict(context)
    if isinstance(context.get("fields"), dict):
        given.update(given.pop("fields"))
    if whole.is_approval and "confirmed" in context:
        given["approved"] = context["confirmed"]
    required = whole.required
    value = {}
    for name, field in whole.properties.items():
        if name not in given:
            continue
        if given[name] not in ("", [], None):
            value[name] = _converted(field, given[name])
        elif name in required and field.kind == "array" and given[name] == []:
            value[name] = []
        elif name in required and field.nullable:
            value[name] = None
    return value


def _single(whole: Field, context: JsonObject) -> Json:
    fields = context.get("fields")
    if isinstance(fields, dict):
        return _converted(whole, fields["value"]) if fields.keys() == {"value"} else fields
    if whole.kind != "object":
        for key in ("value", "selected", "confirmed"):
            if key in context:
                return _converted(whole, context[key])
    return context


def _converted(field: Field, given: Json) -> Json:
    """Converts an input's string or list. A value that does not convert is left for validation."""
    if field.kind == "array" and isinstance(given, list):
        items = field.items
        if by_text := _by_text(items):
            return [by_text.get(as_text(item), item) for item in given]
        return [_parsed(items, item) for item in given]
    by_text = _by_text(field)
    if isinstance(given, list) and len(given) == 1 and (by_text or field.kind):
        given = given[0]
    return by_text.get(as_text(given), given) if by_text else _parsed(field, given)


def _by_text(field: Field) -> JsonObject:
    return {as_text(value): value for value, _ in field.options}


def _parsed(field: Field, given: Json) -> Json:
    if not isinstance(given, str) or field.kind == "string":
        return given
    try:
        if field.kind not in ("integer", "number"):
            return parse_exact(given)
        digits = _LOOSE_START.sub(r"\g<1>0", given.strip())
        number = parse_exact(re.sub(r"^(-?)0(?=\d)", r"\1", digits))
        whole = field.kind == "integer" and isinstance(number, float) and number.is_integer()
        return int(number) if whole else number
    except InexactNumber:
        raise
    except ValueError:
        return given
