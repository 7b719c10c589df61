"""Converts a submitted form into a value of its JSON Schema, and into a transcript line."""

import re
from collections.abc import Iterator

from jsonpointer import escape

from orchestrator.domain.json import InexactNumber, Json, JsonObject, as_text, compact, parse_exact
from orchestrator.domain.json_schema import Schema
from orchestrator.domain.messages import shortened
from orchestrator.engine.surfaces.a2ui.fields import Field

MAX_LENGTH = 4000
_MASK = "••••••"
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


def describe_answer(envelopes: list[JsonObject], context: JsonObject) -> str:
    """The envelopes must come from `normalise` or a builder. The context may hold anything."""
    components = {
        component["id"]: component
        for envelope in envelopes
        for component in envelope.get("updateComponents", {}).get("components", [])
    }
    buttons = [each for each in components.values() if "event" in each.get("action", {})]
    pressed = next((button for button in buttons if _could_submit(button, context)), None)
    parts = []
    if pressed and len(buttons) > 1 and _constants(pressed):
        label = components.get(pressed["child"], {}).get("text")
        parts = [label.replace("\\", "")] if isinstance(label, str) else []
    said = _constants(pressed) if pressed and (parts or len(buttons) == 1) else {}
    inputs = _Inputs(list(components.values()))
    bindings = {key: bound for each in buttons for key, bound in _context(each).items()}
    for key, value in context.items():
        if key not in said:
            parts.extend(inputs.describe(key, bindings.get(key), value))
    line = " ".join("; ".join(parts).split()) or "Submitted"
    return shortened(line, MAX_LENGTH)


def _context(button: JsonObject) -> JsonObject:
    return button["action"]["event"].get("context") or {}


def _constants(button: JsonObject) -> JsonObject:
    return {key: value for key, value in _context(button).items() if not isinstance(value, dict)}


def _could_submit(button: JsonObject, context: JsonObject) -> bool:
    return _constants(button).items() <= context.items()


class _Inputs:
    """Finds a surface's inputs by data path, or by name for answers that come through the API."""

    def __init__(self, components: list[JsonObject]) -> None:
        self._by_path = {
            each["value"]["path"]: each
            for each in components
            if isinstance(each.get("value"), dict) and "path" in each["value"]
        }
        self._by_name = {_name(path): each for path, each in self._by_path.items()}
        self._secret_names = {
            _name(path) for path, each in self._by_path.items() if each.get("variant") == "obscured"
        }

    def describe(self, key: str, binding: Json, value: Json) -> Iterator[str]:
        bound = binding if isinstance(binding, dict) else {}
        if "call" in bound and any(name in compact(bound) for name in self._secret_names):
            return iter([f"{_titled(key)}: {_MASK}"])
        return self._describe(key, str(bound.get("path", f"/{escape(key)}")), value)

    def _describe(self, key: str, path: str, value: Json) -> Iterator[str]:
        if value in ("", [], None):
            return
        widget = self._by_path.get(path) or self._by_name.get(_name(path), {})
        label = widget.get("label")
        label = label.replace(" (optional)", "") if isinstance(label, str) else _titled(key)
        values = value if isinstance(value, list) else [value]
        if _name(path) in self._secret_names:
            yield f"{label}: {_MASK}"
        elif isinstance(value, dict):
            for name, inner in value.items():
                yield from self._describe(name, f"{path.rstrip('/')}/{escape(name)}", inner)
        elif any(isinstance(each, dict | list) for each in values):
            for n, inner in enumerate(values):
                yield from self._describe(key, f"{path}/{n}", inner)
        else:
            options = {each["value"]: each["label"] for each in widget.get("options", [])}
            yield f"{label}: {', '.join(_worded(each, options) for each in values)}"


def _titled(key: str) -> str:
    return key[:1].upper() + key[1:]


def _name(path: str) -> str:
    return path.rpartition("/")[2]


def _worded(value: Json, options: JsonObject) -> str:
    label = options.get(as_text(value))
    if isinstance(label, str):
        return label
    return ("yes" if value else "no") if isinstance(value, bool) else as_text(value)
