"""Applies an approver's edit to a flow's state, so that all later steps read the new value."""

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
"""A key in a run's progress.

It lists the edited approval runs among the run and its descendants.
"""
EDIT_NOT_APPLIED = "edit_not_applied"

Sources: TypeAlias = Callable[[Path], Iterator[Path]]
"""Maps a path in an approval's input to the paths in the flow's state that it came from."""

_WORD = re.compile(r"[\w@+-]+(?:\.[\w@+-]+)*")


class EditRecord(Model):
    """Records an edit by ids only. The values stay in the approval's own run."""

    approval_run_id: str
    step: int
    """The number of the step that is the approval or contains it."""
    is_first_pass: bool
    earlier: dict[str, str | None]
    """The results that the flow had stored when the step ended."""


@dataclass(frozen=True)
class Edit:
    asked: Json
    approved: Json

    def changes(self) -> Iterator[tuple[Path, Json, Json]]:
        """Yields each changed path with its old and new value. Either value may be ABSENT."""
        return _differences((), _structured(self.asked), _structured(self.approved))

    def replaced_in(self, value: Json) -> bool:
        """Whether the value still contains something that the approver removed."""
        return not self._replaced.isdisjoint(_scalars(value))

    @cached_property
    def _replaced(self) -> set[str]:
        """The removed values, per change, since an unedited field may hold the old value too."""
        removed = (_with_words(old) - _with_words(new) for _, old, new in self.changes())
        return set[str]().union(*removed)


def without_approved(state: Json, approved: Json, sources: Sources, path: Path = ()) -> Json:
    """Returns a copy of the state with null for each value that the approver accepted or wrote."""
    places = list(sources(path))
    for place in places:
        state = rewritten(state, place, approved, None)
    parts = _structured(approved)
    # The fields of the flow's input also appear in the state under their own names.
    if isinstance(parts, dict | list) and (not places or (values.USER_QUERY,) in places):
        for name, part in parts.items() if isinstance(parts, dict) else enumerate(parts):
            state = without_approved(state, part, sources, (*path, str(name)))
    return state


def source_of(path: Path, mapping: Json) -> Path | None:
    """Returns the state path that a step's `input` mapping copies unchanged to `path`, if any."""
    for depth in range(len(path) + 1):
        part = look_up(path[:depth], mapping)
        if isinstance(part, str):
            lone = Template(part).lone_path
            return lone and (*lone, *path[depth:])
    return None


def rewritten(value: Json, path: Path, old: Json, new: Json) -> Json:
    """Returns a copy with `new` at the path, if the value there is `old`."""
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
    elif old != new or isinstance(old, bool) != isinstance(new, bool):
        yield path, old, new


def _structured(value: Json) -> Json:
    """Parses an object or array that arrived as JSON text."""
    is_json = isinstance(value, str) and value.lstrip().startswith(("{", "["))
    return values.from_text(value, True) if is_json else value


def _scalars(value: Json) -> Iterator[str]:
    """Yields the strings and numbers in a value, as text.

    Booleans are skipped, because two equal booleans say nothing about a common origin.
    """
    match value := _structured(value):
        case dict() | list():
            for item in value.values() if isinstance(value, dict) else value:
                yield from _scalars(item)
        case float() if value.is_integer():
            yield str(int(value))
        case str() | int() | float() if value != "" and not isinstance(value, bool):
            yield as_text(value)


def _with_words(value: Json) -> set[str]:
    """Returns the scalars and their words, so that editing "Pay 500" also covers the number 500."""
    return {each for text in _scalars(value) for each in (text, *_WORD.findall(text))}
