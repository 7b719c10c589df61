"""Changes values in a JSON file's text, and leaves its comments and layout as they are."""

import json
import re
from typing import Any

Location = tuple[str | int, ...]

_STRING_OR_COMMENT = re.compile(r'("(?:[^"\\]|\\.)*+"?)|//[^\r\n]*|/\*.*?\*/|(/\*.*)', re.DOTALL)
_SEPARATORS = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder()


class JsonDocument:
    def __init__(self, text: str):
        """Raises ValueError unless the text is JSON, with or without comments."""
        self._newline = next(iter(re.findall(r"\r\n?|\n", text)), "\n")
        indented = re.search(r'[\r\n]([ \t]+)"', text)
        self._indent = indented[1] if indented else "  "
        self._load(text)

    @property
    def has_comments(self) -> bool:
        return self._plain != self.text

    def set(self, location: Location, value: object) -> None:
        """Replaces a value, or adds it to the end of its object or array."""
        container = 0
        for step in location[:-1]:
            container = self._members(container)[step][0]
        members, name = self._members(container), location[-1]
        if name in members:
            start, end = members[name]
            if json.loads(self._plain[start:end]) != value:
                self._splice(start, end, self._format(value, self._margin(start)))
            return
        opening = self._skip(container)
        closing = _DECODER.raw_decode(self._plain, opening)[1] - 1
        outer = self._margin(opening)
        inner = outer + self._indent
        label = f"{json.dumps(name)}: " if isinstance(name, str) else ""
        # The new member goes after any comments, and its comma before them.
        position = len(self.text[:closing].rstrip())
        added = f"{self._newline}{inner}{label}{self._format(value, inner)}"
        if not re.search(r"[\r\n]", self.text[position:closing]):
            added += self._newline + outer
        last = max((end for _, end in members.values()), default=position)
        self._splice(last, position, ("," if members else "") + self.text[last:position] + added)

    def _load(self, text: str) -> None:
        self.text = text
        # Comments become spaces, so that a position is the same in both texts.
        self._plain = _STRING_OR_COMMENT.sub(
            lambda found: found[1] or found[2] or re.sub(r"[^\r\n]", " ", found[0]), text
        )
        self.value: Any = json.loads(
            self._plain, object_pairs_hook=_without_repeats, parse_constant=_refuse
        )

    def _members(self, position: int) -> dict[str | int, tuple[int, int]]:
        """Returns where each value of the object or array at this position starts and ends."""
        members: dict[str | int, tuple[int, int]] = {}
        position = self._skip(position)
        is_object, position = self._plain[position] == "{", position + 1
        while self._plain[start := self._skip(position)] not in "]}":
            name: str | int = len(members)
            if is_object:
                name, position = _DECODER.raw_decode(self._plain, start)
                start = self._skip(position)
            position = _DECODER.raw_decode(self._plain, start)[1]
            members[name] = (start, position)
        return members

    def _skip(self, position: int) -> int:
        found = _SEPARATORS.match(self._plain, position)
        return found.end() if found else position

    def _margin(self, position: int) -> str:
        line = re.split(r"[\r\n]", self.text[:position])[-1]
        return line[: len(line) - len(line.lstrip(" \t"))]

    def _format(self, value: object, margin: str) -> str:
        return json.dumps(value, indent=self._indent).replace("\n", self._newline + margin)

    def _splice(self, start: int, end: int, replacement: str) -> None:
        self._load(self.text[:start] + replacement + self.text[end:])


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is not a number in JSON")


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, value in pairs:
        if name in found and not name.startswith("//"):  # People write comments as such keys.
            raise ValueError(f"the key {name!r} appears twice in one object")
        found[name] = value
    return found
