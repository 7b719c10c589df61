"""Builds the standard surfaces as A2UI v0.9 envelopes."""

import re
from collections.abc import Sequence
from typing import Any

from agentic_sdk.wire import JsonObject, compact

CATALOG = "https://a2ui.org/specification/v0_9/catalogs/basic/catalog.json"
SUBMIT = "urn:a2ui:submit"

_MARKDOWN = re.compile(r"[\\`*\[\]<&|~]|(?<![^\W_])_|_(?![^\W_])|^[#>]", re.MULTILINE)


def envelopes(
    surface_id: str,
    components: Sequence[JsonObject],
    data_model: JsonObject | None = None,
    *,
    send_data_model: bool = False,
) -> list[JsonObject]:
    creation = {"catalogId": CATALOG} | ({"sendDataModel": True} if send_data_model else {})
    operations: list[tuple[str, JsonObject]] = [
        ("createSurface", creation),
        ("updateComponents", {"components": list(components)}),
        ("updateDataModel", {"path": "/", "value": data_model or {}}),
    ]
    return [{"version": "v0.9", kind: {"surfaceId": surface_id} | it} for kind, it in operations]


def picker(
    request_id: str, prompt: str, options: Sequence[Any], multiple: bool
) -> list[JsonObject]:
    if not options:
        raise ValueError("A picker needs at least one option.")
    choice = {
        "component": "ChoicePicker",
        "options": [_option(position, option) for position, option in enumerate(options)],
        "value": {"path": "/selected"},
        "variant": "multipleSelection" if multiple else "mutuallyExclusive",
    }
    return _submitting(request_id, [_text(prompt), choice], "selected", [])


def text_input(request_id: str, prompt: str, label: str, multiline: bool) -> list[JsonObject]:
    field = _text_field(label, "/value", "longText" if multiline else "shortText")
    return _submitting(request_id, [_text(prompt), field], "value", "")


def form(
    request_id: str, prompt: str, fields: JsonObject | Sequence[JsonObject]
) -> list[JsonObject]:
    """Builds a form from a mapping of names to values, or a list of `{name, value?, type?,
    label?}`.
    """
    if isinstance(fields, dict):
        fields = [{"name": name, "value": value} for name, value in fields.items()]
    inputs = {field["name"]: _input(field) for field in fields}
    body = [_text(prompt), *(component for component, _ in inputs.values())]
    return _submitting(request_id, body, "fields", {name: it[1] for name, it in inputs.items()})


def confirmation(request_id: str, prompt: str, facts: JsonObject) -> list[JsonObject]:
    body = [_text(prompt)]
    for label, value in facts.items():
        body += [_text(label, "caption"), _text(_as_text(value))]
    buttons = {"Approve": {"confirmed": True}, "Reject": {"confirmed": False}}
    return _card(request_id, body, buttons, {})


def _submitting(request_id: str, body: list[JsonObject], key: str, value: Any) -> list[JsonObject]:
    return _card(request_id, body, {"Submit": {key: {"path": f"/{key}"}}}, {key: value})


def _card(
    request_id: str, body: list[JsonObject], buttons: dict[str, Any], data: JsonObject
) -> list[JsonObject]:
    parts = [{"id": f"part-{n}"} | part for n, part in enumerate(body)]
    pressed = [f"button-{n}" for n in range(len(buttons))]
    components: list[JsonObject] = [
        {"id": "root", "component": "Card", "child": "body"},
        {"id": "body", "component": "Column", "children": [*(p["id"] for p in parts), "buttons"]},
        *parts,
        {"id": "buttons", "component": "Row", "children": pressed},
    ]
    for id, (label, context) in zip(pressed, buttons.items(), strict=True):
        event = {"name": SUBMIT, "context": {"requestId": request_id} | context}
        variant = "primary" if id == pressed[0] else "default"
        button = {"component": "Button", "child": f"{id}-label", "variant": variant}
        components += [{"id": id, **button, "action": {"event": event}}]
        components += [{"id": f"{id}-label"} | _text(label)]
    return envelopes(f"hitl-{request_id}", components, data)


def _text(text: str, variant: str = "body") -> JsonObject:
    """Builds a Text component, escaping the text because renderers read it as Markdown."""
    return {"component": "Text", "text": _MARKDOWN.sub(r"\\\g<0>", text), "variant": variant}


def _text_field(label: str, path: str, variant: str) -> JsonObject:
    return {"component": "TextField", "label": label, "value": {"path": path}, "variant": variant}


def _option(position: int, option: Any) -> JsonObject:
    if not isinstance(option, dict):
        return {"label": _as_text(option), "value": _as_text(option)}
    value = _as_text(option.get("id", option.get("value", position)))
    label = option.get("title") or option.get("label") or value
    about = option.get("description")
    return {"label": f"{label}: {about}" if about else str(label), "value": value}


def _input(field: JsonObject) -> tuple[JsonObject, Any]:
    """Returns the field's component and its initial value."""
    label, value, kind = field.get("label") or field["name"], field.get("value"), field.get("type")
    path = "/fields/" + field["name"].replace("~", "~0").replace("/", "~1")
    if kind == "boolean" or isinstance(value, bool):
        return {"component": "CheckBox", "label": label, "value": {"path": path}}, bool(value)
    is_number = kind in ("number", "integer") or isinstance(value, int | float)
    component = _text_field(label, path, "number" if is_number else "shortText")
    return component, "" if value is None else _as_text(value)


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else compact(value)
