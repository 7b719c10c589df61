"""Builds the standard surfaces: confirmation, picker, text input and card."""

from collections.abc import Sequence

from orchestrator.domain.json import JsonObject
from orchestrator.engine.surfaces.a2ui.components import choice_picker, surface, text, text_field
from orchestrator.engine.surfaces.a2ui.text import visible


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
    body = [text("title", _one_line(title), "h3")]
    for n, (label, value) in enumerate(facts):
        body.append(text(f"fact-{n}-label", _one_line(label), "caption"))
        body.append(text(f"fact-{n}", visible(value)))
    labelled = [(_one_line(label), context) for label, context in choices]
    return _decision(surface_id, body, labelled, ask_reason)


def _one_line(label: str) -> str:
    return visible(label).replace("\n", "⟨U+000A⟩")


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
