"""What was written, sent and returned in a session, and the rule that decides what is trusted.

A position is a message's `seq`, so it orders events across a run and its children without a clock.
"""

import math
import re
from dataclasses import dataclass, field
from enum import Enum, auto

from orchestrator.domain.json import Json
from orchestrator.engine.gateway.provenance.matching import (
    Folded,
    Leaf,
    leaves,
    searchable,
    spelling,
    stands_whole,
)

MAX_VALUES = 1000
"""An argument with more distinct values than this is untrusted."""
_MAX_STEPS = 100
# A guardrail's placeholder is nobody's writing, and its brackets must not make a fragment whole.
_PLACEHOLDER = re.compile(r"\[(?:redacted [^\]]{1,100}|withheld by a guardrail)\]")


class Place(Enum):
    RESULT = auto()
    ARGUMENT = auto()


@dataclass(frozen=True, order=True, slots=True)
class Appearance:
    position: int
    tool: str
    place: Place = field(compare=False)


@dataclass(frozen=True, slots=True)
class _Sent:
    leaf: Leaf
    folded: Folded
    at: Appearance


class Timeline:
    """Events may be added in any order, and more than once."""

    def __init__(self) -> None:
        self._written: dict[int, str] = {}
        self._trusted: dict[int, str] = {}
        self._results: dict[int, tuple[str, str]] = {}
        self._sent: dict[tuple[bool, str], _Sent] = {}
        self._unknown_from = math.inf
        self.characters = 0

    def add_user_text(self, position: int, *texts: str) -> None:
        if position not in self._written:
            self._written[position] = self._counted(_source(*texts))

    def add_result(self, position: int, tool: str, parts: list[Json], trusted: list[Json]) -> None:
        if position not in self._results:
            text = self._counted(_source(*parts))
            self._results[position] = tool, text
            if trusted:
                self._trusted[position] = (
                    text if trusted is parts else self._counted(_source(*trusted))
                )

    def add_arguments(self, position: int, tool: str, arguments: Json) -> None:
        """Every key counts as sent, because every key of a result can be a source."""
        at = Appearance(position, tool, Place.ARGUMENT)
        for key, leaf in _distinct(arguments, all_keys=True).items():
            if (known := self._sent.get(key)) is None:
                self._sent[key] = _Sent(leaf, Folded.of(key[1]), at)
                self.characters += 5 * len(key[1]) + 600
            elif at < known.at:
                self._sent[key] = _Sent(leaf, known.folded, at)

    def add_gap(self, position: int) -> None:
        """Calls from here on were erased, so any later result could be an echo of theirs."""
        self._unknown_from = min(self._unknown_from, position)

    def untrusted_leaves(self, value: Json, before: int) -> list[Leaf]:
        """Returns the value's first untrusted leaf, or nothing if it is trusted."""
        distinct = list(_distinct(value).values())
        if len(distinct) > MAX_VALUES:
            return [None]
        return next(([leaf] for leaf in distinct if not self._is_trusted(leaf, before)), [])

    def first_appearance(self, leaf: Leaf, before: int) -> Appearance | None:
        if not (text := spelling(leaf)).strip():
            return None
        found = [sent.at for sent in self._sent_holding(leaf, before)]
        found += [
            Appearance(position, tool, Place.RESULT)
            for position, (tool, result) in self._results.items()
            if position < before
            and text in result
            and (len(text) > 7 or stands_whole(leaf, result))
        ]
        return min(found, default=None)

    def _is_trusted(self, leaf: Leaf, before: int) -> bool:
        """A result vouches for a value only if every earlier argument that held it was trusted."""
        pending, seen = [(leaf, before)], set[_Sent]()
        for _ in range(_MAX_STEPS):
            leaf, before = pending.pop()
            if _first_whole(leaf, self._written, before) is None:
                source = _first_whole(leaf, self._trusted, min(before, self._unknown_from))
                if source is None:
                    return False
                earlier = set(self._sent_holding(leaf, source)) - seen
                seen |= earlier
                pending += [(sent.leaf, sent.at.position) for sent in earlier]
            if not pending:
                return True
        return False

    def _sent_holding(self, leaf: Leaf, before: int) -> list[_Sent]:
        value = Folded.of(spelling(leaf))
        return [s for s in self._sent.values() if s.at.position < before and s.folded.holds(value)]

    def _counted(self, text: str) -> str:
        self.characters += len(text) + 200
        return text


def _distinct(value: Json, *, all_keys: bool = False) -> dict[tuple[bool, str], Leaf]:
    found = leaves(value, all_keys=all_keys)
    return {(isinstance(leaf, str), spelling(leaf)): leaf for leaf in found}


def _source(*values: Json) -> str:
    return _PLACEHOLDER.sub("\ufffc", searchable(*values))


def _first_whole(leaf: Leaf, texts: dict[int, str], before: float) -> int | None:
    wanted = spelling(leaf)
    holding = sorted(at for at, text in texts.items() if wanted in text and at < before)
    return next((at for at in holding if stands_whole(leaf, texts[at])), None)
