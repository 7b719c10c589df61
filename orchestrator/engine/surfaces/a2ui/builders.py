"""Builds the standard surfaces: confirmation, picker, text input, card and JSON Schema form."""

from collections.abc import Sequence

from jsonpointer import escape

from orchestrator.domain.json import Json, JsonObject, as_text
from orchestrator.engine.surfaces.a2ui.components import (
    Choice,
    choice_picker,
    component,
    surface,
    text,
    text_field,
)
from orchestrator.engine.surfaces.a2ui.escaping import one_line, visible
from orchestrator.engine.surfaces.a2ui.fields import Field

MAX_FIELDS = 200


def confirmation(surface_id: str, prompt: str, *, ask_reason: bool = False) -> list[JsonObject]:
    """Submits `confirmed`."""
    choices = [("Approve", {"confirmed": True}), ("Reject", {"confirmed": False})]
    return _decision(surface_id, [text("prompt", prompt)], choices, ask_reason)


def picker(
    surface_id: str,
    prompt: str,
    options: Sequence[str | tuple[str, str]],
    *,
    multiple: bool = False,
) -> list[JsonObject]:
    """Submits `selected`, a list of values. An option is a value, or a (value, label) pair."""
    pairs = [(option, option) if isinstance(option, str) else option for option in options]
    choice = choice_picker("input", "/selected", pairs, multiple=multiple)
    submit = ("Submit", {"selected": {"path": "/selected"}})
    return surface(surface_id, [text("prompt", prompt), choice], [submit], {"selected": []})


def text_input(surface_id: str, prompt: str) -> list[JsonObject]:
    """Submits `value`."""
    body = [text("prompt", prompt), text_field("input", "Answer", "/value", "longText")]
    return surface(surface_id, body, [("Submit", {"value": {"path": "/value"}})], {"value": ""})


def card(
    surface_id: str,
    *,
    title: str,
    facts: list[tuple[str, str]],
    choices: list[tuple[str, JsonObject]],
    ask_reason: bool = True,
) -> list[JsonObject]:
    """Shows labelled facts and buttons. Submits the chosen button's context, and `reason`."""
    body = [text("title", one_line(title), "h3")]
    for n, (label, value) in enumerate(facts):
        body.append(text(f"fact-{n}-label", one_line(label), "caption"))
        body.append(text(f"fact-{n}", visible(value)))
    labelled = [(one_line(label), context) for label, context in choices]
    return _decision(surface_id, body, labelled, ask_reason)


def _decision(
    surface_id: str, body: list[JsonObject], choices: list[tuple[str, JsonObject]], ask_reason: bool
) -> list[JsonObject]:
    if not ask_reason:
        return surface(surface_id, body, choices, {})
    return surface(
        surface_id,
        [*body, text_field("reason", "Reason (optional)", "/reason")],
        [(label, {**context, "reason": {"path": "/reason"}}) for label, context in choices],
        {"reason": ""},
    )


def for_schema(surface_id: str, prompt: str, schema: JsonObject) -> list[JsonObject]:
    """Returns the simplest standard surface that can collect a value of the schema."""
    whole = Field.of(schema, schema)
    if whole.is_approval and whole.properties.keys() <= {"approved", "reason", "editedArgs"}:
        if "editedArgs" not in whole.required:
            return confirmation(surface_id, prompt, ask_reason="reason" in whole.properties)
    elif whole.kind == "boolean":
        return confirmation(surface_id, prompt)
    elif options := _options(whole):
        return picker(surface_id, prompt, options, multiple=whole.kind == "array")
    elif whole.kind == "string" and not whole.is_secret:
        return text_input(surface_id, prompt)
    return form(surface_id, prompt, schema)


def form(
    surface_id: str,
    prompt: str,
    schema: JsonObject,
    *,
    heading: str | None = None,
    other_choices: Sequence[Choice] = (),
) -> list[JsonObject]:
    """Submits `fields`. A schema without properties gets the one field `value`."""
    whole = Field.of(schema, schema)
    fields = whole.properties
    required = whole.required
    if not fields and schema.get("properties") != {}:
        fields, required = {"value": whole}, {"value"}
    if len(fields) > MAX_FIELDS:
        raise ValueError(f"a form may have {MAX_FIELDS} fields, and this has {len(fields)}")
    body = [text("title", heading, "h3")] if heading else []
    body.append(text("prompt", prompt))
    values = {}
    for n, (name, field) in enumerate(fields.items()):
        label = as_text(field.schema.get("title") or name)
        label += "" if name in required else " (optional)"
        widget, values[name] = _input(f"field-{n}", label, f"/fields/{escape(name)}", field)
        body.append(widget)
        if description := field.schema.get("description"):
            body.append(text(f"field-{n}-help", as_text(description), "caption"))
    submit = ("Submit", {"fields": {"path": "/fields"}})
    return surface(surface_id, body, [submit, *other_choices], {"fields": values})


def _options(field: Field) -> list[tuple[str, str]]:
    chosen = field.items if field.kind == "array" else field
    return [(as_text(value), label) for value, label in chosen.options]


def _input(id: str, label: str, path: str, field: Field) -> tuple[JsonObject, Json]:
    """Returns the input component and its initial value."""
    default = field.schema.get("default")
    if field.kind == "boolean":
        return component(id, "CheckBox", label=label, value={"path": path}), default is True
    if options := _options(field):
        widget = choice_picker(id, path, options, multiple=field.kind == "array")
        chosen = default if isinstance(default, list) else [default]
        return {**widget, "label": label}, [as_text(each) for each in chosen if each is not None]
    initial = "" if default is None else as_text(default)
    if field.is_secret:
        return text_field(id, label, path, "obscured"), initial
    if field.schema.get("format") == "date":
        date = component(id, "DateTimeInput", label=label, value={"path": path}, enableDate=True)
        return date, initial
    if field.kind in ("array", "object"):
        return text_field(id, f"{label}, as JSON", path, "longText"), initial
    numeric = field.kind in ("integer", "number")
    return text_field(id, label, path, "number" if numeric else "shortText"), initial
