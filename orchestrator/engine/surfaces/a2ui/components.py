"""Builds the components of A2UI's basic catalog that our surfaces use."""

from collections.abc import Sequence

from orchestrator.domain.json import JsonObject
from orchestrator.engine.surfaces.a2ui.escaping import literal

VERSION = "v0.9"
CATALOG = "https://a2ui.org/specification/v0_9/catalogs/basic/catalog.json"
SUBMIT = "urn:a2ui:submit"
A2A_EXTENSION = "https://a2ui.org/a2a-extension/a2ui/v0.9"
MEDIA_TYPE = "application/json+a2ui"
MAX_OPTIONS = 1000

Choice = tuple[str, JsonObject]
"""A button's label, and the context that it submits."""


def component(id: str, kind: str, **properties: object) -> JsonObject:
    return {"id": id, "component": kind, **properties}


def text(id: str, content: str, variant: str = "body") -> JsonObject:
    return component(id, "Text", text=literal(content), variant=variant)


def text_field(id: str, label: str, path: str, variant: str = "shortText") -> JsonObject:
    return component(id, "TextField", label=label, value={"path": path}, variant=variant)


def choice_picker(
    id: str, path: str, options: Sequence[tuple[str, str]], *, multiple: bool
) -> JsonObject:
    if not 0 < len(options) <= MAX_OPTIONS:
        raise ValueError(f"a choice needs 1 to {MAX_OPTIONS} options, and has {len(options)}")
    return component(
        id,
        "ChoicePicker",
        options=[{"label": label, "value": value} for value, label in options],
        value={"path": path},
        variant="multipleSelection" if multiple else "mutuallyExclusive",
    )


def surface(
    surface_id: str, body: list[JsonObject], choices: Sequence[Choice], data: JsonObject
) -> list[JsonObject]:
    """Returns the envelopes of a card that shows `body` above a row of buttons."""
    buttons = [
        component(
            f"choice-{n}",
            "Button",
            child=f"choice-{n}-label",
            variant="default" if n else "primary",
            action={"event": {"name": SUBMIT, "context": context}},
        )
        for n, (_, context) in enumerate(choices)
    ]
    components = [
        component("root", "Card", child="body"),
        component("body", "Column", children=[*(part["id"] for part in body), "choices"]),
        *body,
        component("choices", "Row", children=[button["id"] for button in buttons]),
        *buttons,
        *(text(f"choice-{n}-label", label) for n, (label, _) in enumerate(choices)),
    ]
    return [
        envelope("createSurface", surface_id, catalogId=CATALOG),
        envelope("updateComponents", surface_id, components=components),
        envelope("updateDataModel", surface_id, path="/", value=data),
    ]


def envelope(kind: str, surface_id: str, /, **fields: object) -> JsonObject:
    return {"version": VERSION, kind: {"surfaceId": surface_id, **fields}}
