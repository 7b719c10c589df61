"""An approver's edit replaces the value for all later steps, wherever they read it from."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

from orchestrator.domain.json import Json, as_text
from orchestrator.domain.model import Model
from orchestrator.infra.templates import ABSENT, Path, Template, look_up
from orchestrator.registry.manifests import values

EDITED = "edited"
"""In a run's progress: the ids of the edited approval steps that it is, or that ran beneath it."""
EDIT_NOT_APPLIED = "edit_not_applied"

Sources: TypeAlias = Callable[[Path], Iterator[Path]]
"""The places in a flow's state from which that part of an approval's input came."""

_WORD = re.compile(r"[\w@+-]+(?:\.[\w@+-]+)*")


class EditRecord(Model):
    """Holds only ids. The values stay in the approval's own run."""

    approval_run_id: str
    step: int
    """The step that is the approval, or holds it."""
    is_first_pass: bool
    earlier: dict[str, str | None]
    """The results that the flow had stored when the step ended."""


@dataclass(frozen=True)
class Edit:
    asked: Json
    approved: Json

    def changes(self) -> Iterator[tuple[Path, Json, Json]]:
        """Each path, with its old and new value. Either may be ABSENT."""
        return _differences((), _structured(self.asked), _structured(self.approved))

    def replaced_in(self, value: Json) -> bool:
        """Whether it still holds something that the approver took out."""
        return not self._replaced.isdisjoint(_scalars(value))

    @cached_property
    def _replaced(self) -> set[str]:
        """By change, since a field that was left alone may happen to hold the old value too."""
        removed = (_with_words(old) - _with_words(new) for _, old, new in self.changes())
        return set[str]().union(*removed)


def without_approved(state: Json, approved: Json, sources: Sources, path: Path = ()) -> Json:
    """A copy with null for each value that the approver saw, and left or wrote."""
    places = list(sources(path))
    for place in places:
        state = rewritten(state, place, approved, None)
    parts = _structured(approved)
    # The fields of the whole input also stand in the state under their own names.
    if isinstance(parts, dict | list) and (not places or (values.USER_QUERY,) in places):
        for name, part in parts.items() if isinstance(parts, dict) else enumerate(parts):
            state = without_approved(state, part, sources, (*path, str(name)))
    return state


def source_of(path: Path, mapping: Json) -> Path | None:
    """Where a step's `input` took the value at that path from, if it took it whole."""
    for depth in range(len(path) + 1):
        part = look_up(path[:depth], mapping)
        if isinstance(part, str):
            lone = Template(part).lone_path
            return lone and (*lone, *path[depth:])
    return None


def rewritten(value: Json, path: Path, old: Json, new: Json) -> Json:
    """A copy with `new` at the path, if `old` stands there."""
    if not path:
        return new if value == old else value
    name, rest = path[0], path[1:]
    if isinstance(value, dict):
        inner = rewritten(value.get(name, ABSENT), rest, old, new)
        return {key: item for key, item in (value | {name: inner}).items() if item is not ABSENT}
    if isinstance(value, list):
        return [
            rewritten(item, rest, old, new) if str(index) == name else item
            for index, item in enumerate(value)
        ]
    return value


def _differences(path: Path, old: Json, new: Json) -> Iterator[tuple[Path, Json, Json]]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from _differences((*path, key), old.get(key, ABSENT), new.get(key, ABSENT))
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, (before, after) in enumerate(zip(old, new, strict=True)):
            yield from _differences((*path, str(index)), before, after)
    elif old != new:
        yield path, old, new


def _structured(value: Json) -> Json:
    """An object may arrive as JSON text."""
    is_json = isinstance(value, str) and value.lstrip().startswith(("{", "["))
    return values.from_text(value, True) if is_json else value


def _scalars(value: Json) -> Iterator[str]:
    """Booleans are left out: with two values, being equal says nothing about their origin."""
    match value := _structured(value):
        case dict() | list():
            for item in value.values() if isinstance(value, dict) else value:
                yield from _scalars(item)
        case float() if value.is_integer():
            yield str(int(value))
        case str() | int() | float() if value != "" and not isinstance(value, bool):
            yield as_text(value)


def _with_words(value: Json) -> set[str]:
    """An edit of the text "Pay 500" replaces the number too."""
    return {each for text in _scalars(value) for each in (text, *_WORD.findall(text))}
