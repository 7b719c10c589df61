"""Describes a person's answer in one line, for the transcript."""

from collections.abc import Iterator

from jsonpointer import escape

from orchestrator.domain.json import Json, JsonObject, as_text, compact

MAX_LENGTH = 4000
_MASK = "••••••"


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
    return line if len(line) <= MAX_LENGTH else f"{line[: MAX_LENGTH - 1]}…"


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
