"""Reads an A2UI surface as a form of paragraphs, inputs and buttons."""

import html
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from jsonpointer import JsonPointer, JsonPointerException

from agentic_sdk.cli.output import CommandError
from orchestrator.domain.json import Json, JsonObject, compact, parse_exact
from orchestrator_cli.terminal.numbers import read_number

_MARKDOWN_ESCAPE = re.compile(r"\\([!-/:-@\[-`{-~])|(&#\d{1,3};)|  (?=\n)")
_BOOLEANS = {"yes": True, "y": True, "true": True, "no": False, "n": False, "false": False}


@dataclass(frozen=True)
class Input:
    path: str
    label: str
    kind: str
    variant: str
    options: dict[str, str]
    """The label of each option, by value."""

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def hint(self) -> str:
        if self.kind == "CheckBox":
            return "yes|no"
        several = ",..." if self.variant == "multipleSelection" else ""
        return "|".join(self.options) + several if self.options else "..."

    def read(self, typed: str) -> Json:
        if self.kind == "CheckBox":
            if typed.lower() not in _BOOLEANS:
                raise _invalid(f"{self.label} takes yes or no.")
            return _BOOLEANS[typed.lower()]
        if self.kind == "Slider":
            try:
                return parse_exact(self._number(typed))
            except ValueError:
                raise _invalid(f"{self.label} takes at most 15 significant digits.") from None
        if self.variant == "number" and typed:
            return self._number(typed)
        if self.kind != "ChoicePicker":
            return typed
        several = self.variant == "multipleSelection" and typed not in self.options
        return [self._option(each.strip()) for each in (typed.split(",") if several else [typed])]

    def _number(self, typed: str) -> str:
        try:
            return read_number(typed)
        except ValueError as error:
            raise _invalid(f"{self.label} takes a number. {error}") from None

    def _option(self, typed: str) -> str:
        alike = [v for v, label in self.options.items() if _among(typed, [v, label])]
        if typed not in self.options and len(alike) != 1:
            raise _invalid(f"{self.label} takes one of: {', '.join(self.options)}.")
        return typed if typed in self.options else alike[0]


@dataclass(frozen=True)
class Button:
    label: str
    action: str
    context: JsonObject

    @property
    def sends_inputs(self) -> bool:
        return any(isinstance(value, dict) for value in self.context.values())

    @property
    def word(self) -> str:
        """The word that a person types to press this button."""
        match self.context:
            case {"selected": [str(choice)]}:
                return choice
        return self.label


class Form:
    def __init__(self, envelopes: Sequence[JsonObject]):
        self.data: JsonObject = {}
        self._components: dict[str, JsonObject] = {}
        for envelope in envelopes:
            for component in envelope.get("updateComponents", {}).get("components", []):
                self._components[component["id"]] = component
            if update := envelope.get("updateDataModel"):
                self.set(update.get("path", "/"), update.get("value"))
        parts = list(self._parts())
        self.paragraphs = [part for part in parts if isinstance(part, str)]
        self.inputs = [part for part in parts if isinstance(part, Input)]
        self.buttons = [part for part in parts if isinstance(part, Button)]

    def fill(self, words: Sequence[str], *, complete: bool = True) -> Button:
        """Fills in the form from command-line words, and returns the button to press.

        The words are the button, if there are several, and then one value or NAME=VALUE pairs.
        """
        button = self.buttons[0]
        # If only the first button sends the inputs, NAME=VALUE implies that button.
        implied = bool(words) and "=" in words[0] and self._senders() == [button]
        if len(self.buttons) > 1 and not implied:
            button, words = self.button(words[0] if words else ""), words[1:]
        elif complete and self.inputs and not words:
            raise _invalid(
                "Give an answer after the id. `orchestrator surfaces show` has the form."
            )
        named = {field.name: field for field in self.inputs}
        for word in words:
            name, equals, typed = word.partition("=")
            if len(self.inputs) == len(words) == 1 and not (equals and name in named):
                field, typed = self.inputs[0], word
            elif equals and name in named:
                field = named[name]
            else:
                names = ", ".join(named) or "none"
                raise _invalid(f"Quote an answer of several words, or write NAME=VALUE ({names}).")
            self.set(field.path, field.read(typed))
        return button

    def _senders(self) -> list[Button]:
        return [button for button in self.buttons if button.sends_inputs]

    def button(self, typed: str) -> Button:
        for button in self.buttons:
            if _among(typed, [button.word, button.label]):
                return button
        raise _invalid(f"Choose one of: {', '.join(button.word for button in self.buttons)}.")

    def context_of(self, button: Button) -> JsonObject:
        if any(isinstance(value, dict) and "call" in value for value in button.context.values()):
            raise _invalid("This surface computes its answer. Send one with --context JSON.")
        return {key: self._resolve_binding(value) for key, value in button.context.items()}

    def set(self, path: str, value: Json) -> None:
        if not (steps := _steps(path)):
            self.data = value if isinstance(value, dict) else {}
            return
        parent: Json = self.data
        for step, following in zip(steps, [*steps[1:], None], strict=True):
            is_index = isinstance(parent, list) and step.isdecimal() and int(step) < len(parent)
            if not is_index and not isinstance(parent, dict):
                return
            key = int(step) if is_index else step
            if following is None:
                parent[key] = value
            elif not isinstance(parent[key] if is_index else parent.get(key), dict | list):
                parent[key] = {}
            parent = parent[key]

    def _resolve_binding(self, value: Json) -> Json:
        if isinstance(value, dict) and isinstance(value.get("path"), str):
            return JsonPointer.from_parts(_steps(value["path"])).resolve(self.data, None)
        return value

    def _as_text(self, value: Json) -> str:
        bound = self._resolve_binding(value)
        return bound if isinstance(bound, str) else "" if bound is None else compact(bound)

    def _text(self, component: JsonObject) -> str:
        markdown = self._as_text(component.get("text"))
        return _MARKDOWN_ESCAPE.sub(lambda m: m[1] or html.unescape(m[2] or ""), markdown)

    def _parts(self) -> Iterator[str | Input | Button]:
        """Yields the parts in reading order. A component that is referenced twice appears once."""
        unread, ahead = dict(self._components), ["root"]
        while ahead:
            component = unread.pop(ahead.pop(), {})
            match component:
                case {"component": "Text"}:
                    yield self._text(component)
                case {"action": {"event": {"name": str(action)} as event}}:
                    label = self._text(self._components.get(component.get("child", ""), {}))
                    yield Button(label or action, action, event.get("context") or {})
                case {"component": str(kind), "value": {"path": str(path)}}:
                    label = self._as_text(component.get("label")) or "The answer"
                    options = {
                        option["value"]: self._as_text(option["label"])
                        for option in component.get("options", [])
                    }
                    yield Input(path, label, kind, component.get("variant", ""), options)
                case {"children": {"path": str()} as repeated}:
                    yield self._as_text(repeated)
                case _:
                    tabs = [tab["child"] for tab in component.get("tabs", [])]
                    single = [component[key] for key in ("child", "content") if key in component]
                    ahead.extend(reversed([*component.get("children", []), *tabs, *single]))


def _steps(path: str) -> list[str]:
    try:
        return list(JsonPointer(f"/{path.removeprefix('/')}").parts) if path.strip("/") else []
    except JsonPointerException:
        return [path]


def _among(typed: str, names: Sequence[str]) -> bool:
    return typed.casefold() in (name.casefold() for name in names)


def _invalid(detail: str) -> CommandError:
    return CommandError(detail, "invalid_answer")
