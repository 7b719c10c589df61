r"""A small template language: `{{a.b}}`, `{{#if a}}…{{else}}…{{/if}}`, and `\{{` for braces.

Inserted values are data, and are never parsed as templates.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

from orchestrator.domain.json import Json, as_text, compact

MAX_NESTING = 16
ABSENT: Json = object()
"""The result of looking up a path that does not exist, as opposed to a null value."""

Path: TypeAlias = tuple[str, ...]
Values: TypeAlias = Mapping[str, Json]

_TAG = re.compile(r"\\\{\{|\{\{([^{}]*)\}\}")
_PATH = re.compile(r"[\w-]+(\.[\w-]+)*")


@dataclass
class _If:
    path: Path
    then: "list[_Part]" = field(default_factory=list)
    otherwise: "list[_Part]" = field(default_factory=list)


_Part: TypeAlias = str | Path | _If


class Template:
    def __init__(self, source: str):
        """Parses the source. Raises ValueError without quoting it, since it may be secret."""
        self.paths: set[Path] = set()
        """Every path that the template may read."""
        self.inserted: Counter[Path] = Counter()
        self._parts: list[_Part] = []
        parts = self._parts
        open_blocks: list[tuple[_If, list[_Part]]] = []
        for index, piece in enumerate(_TAG.split(source)):
            if index % 2 == 0:
                if "{{" in piece:
                    raise ValueError("a `{{` is never closed by `}}`")
                parts.extend([piece] if piece else [])
                continue
            match piece if piece is None else piece.split():
                case None:
                    parts.append("{{")
                case ["#if", name]:
                    if len(open_blocks) == MAX_NESTING:
                        raise ValueError(f"`#if` nests deeper than {MAX_NESTING} levels")
                    block = _If(self._path(name))
                    parts.append(block)
                    open_blocks.append((block, parts))
                    parts = block.then
                case ["else"] if open_blocks and parts is open_blocks[-1][0].then:
                    parts = open_blocks[-1][0].otherwise
                case ["/if"] if open_blocks:
                    parts = open_blocks.pop()[1]
                case ["else" | "/if" as word]:
                    raise ValueError(f"an `{word}` has no `#if` of its own")
                case _:
                    parts.append(path := self._path(piece.strip()))
                    self.inserted[path] += 1
        if open_blocks:
            raise ValueError("an `#if` is never closed by `{{/if}}`")

    def text(self, values: Values, escape: Callable[[str], str] = str) -> str:
        """Renders as text. `escape` applies to inserted values, not to the template's own text."""
        return "".join(_pieces(self._parts, values, escape))

    def value(self, values: Values) -> Json:
        """Like `text`, but a lone placeholder keeps its value's type, and is null if missing."""
        return _at(path, values) if (path := self.lone_path) else self.text(values)

    @property
    def lone_path(self) -> Path | None:
        """The placeholder's path, if the template is only that placeholder."""
        match self._parts:
            case [tuple() as path]:
                return path
        return None

    def _path(self, name: str) -> Path:
        if not _PATH.fullmatch(name):
            raise ValueError("a placeholder must look like {{name}}, {{a.b}} or {{#if name}}")
        path = tuple(name.split("."))
        self.paths.add(path)
        return path


def render_json(mapping: Json, values: Values) -> Json:
    """Renders each string in a JSON value as a template. Keys are left unchanged."""
    match mapping:
        case str():
            return Template(mapping).value(values)
        case list():
            return [render_json(item, values) for item in mapping]
        case dict():
            return {key: render_json(item, values) for key, item in mapping.items()}
    return mapping


def paths_in(mapping: Json) -> set[Path]:
    """Returns every path that `render_json` may read. Raises ValueError for an invalid template."""
    return {path for template in _templates_in(mapping) for path in template.paths}


def missing_paths(mapping: Json, values: Values) -> list[Path]:
    """Returns the placeholders that `render_json` would reach but find no value for."""
    reached = (part for each in _templates_in(mapping) for part in _reached(each._parts, values))
    return [part for part in reached if isinstance(part, tuple) and _at(part, values) is None]


def rendered_size(mapping: Json, values: Values) -> int:
    """Returns the most characters that `render_json` would insert, without rendering."""
    inserted: Counter[Path] = Counter()
    for template in _templates_in(mapping):
        inserted.update(template.inserted)
    return sum(len(compact(_at(path, values))) * times for path, times in inserted.items())


def _templates_in(mapping: Json) -> Iterator[Template]:
    if isinstance(mapping, str):
        yield Template(mapping)
    elif isinstance(mapping, list | dict):
        for item in mapping.values() if isinstance(mapping, dict) else mapping:
            yield from _templates_in(item)


def look_up(path: Path, value: Json) -> Json:
    """Returns the value at the path, or ABSENT. Every field of a null is null."""
    for step in path:
        if isinstance(value, Mapping):
            value = value.get(step, ABSENT)
        elif isinstance(value, list) and step.isdecimal() and len(step) < 10:
            value = value[int(step)] if int(step) < len(value) else ABSENT
        elif value is not None:
            return ABSENT
    return value


def as_boolean(value: Json) -> bool | None:
    """Reads a boolean, also from text in any letter case, as models and people write it."""
    if isinstance(value, str):
        return {"true": True, "false": False}.get(value.strip().lower())
    return value if isinstance(value, bool) else None


def _reached(parts: list[_Part], values: Values) -> Iterator[str | Path]:
    for part in parts:
        if isinstance(part, _If):
            value = _at(part.path, values)
            holds = value and as_boolean(value) is not False
            yield from _reached(part.then if holds else part.otherwise, values)
        else:
            yield part


def _pieces(parts: list[_Part], values: Values, escape: Callable[[str], str]) -> Iterator[str]:
    for part in _reached(parts, values):
        if isinstance(part, str):
            yield part
        elif (value := _at(part, values)) is not None:
            yield escape(as_text(value))


def _at(path: Path, values: Values) -> Json:
    return None if (value := look_up(path, values)) is ABSENT else value
