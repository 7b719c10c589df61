"""Finds a value in text: strictly where that grants trust, and loosely where it withholds it."""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from typing import TypeAlias
from urllib.parse import unquote

from orchestrator.domain import json
from orchestrator.domain.json import Json

Leaf: TypeAlias = str | int | float | bool | None

SEPARATOR = "\0"
"""Joins separate texts. It bounds a value, and no value may span it."""

# Full-width punctuation is here because no space follows it.
_BOUNDS = (
    r"\s\0\"`()\[\]{}<>\u00ab\u00bb\u2018\u201a\u201c-\u201e\u2039\u203a"
    r"\u3001\u3002\u3008-\u3011\uff01\uff08\uff09\uff0c\uff1a\uff1b\uff1f"
)
_APOSTROPHES = r"'\u2019"
# An apostrophe inside a word is no quote: brien@corp.co is not in o'brien@corp.co.
_START = re.compile(rf"\A|(?<=[{_BOUNDS}])|(?<=[{_APOSTROPHES}])(?<!\w.)")
_CLOSING = rf"[.,;:!?\u2026]{{0,8}}(?:\Z|[{_BOUNDS}{_APOSTROPHES}])"
_END = re.compile(_CLOSING)
_END_OF_INTEGER = re.compile(rf"(?:\.0+)?{_CLOSING}")
_END_OF_FRACTION = re.compile(rf"0*{_CLOSING}")

_FIELD_NAME = re.compile(r"[^\W\d]+(?:-[^\W\d]+)*\d{0,2}")
_WORD = re.compile(r"[^\W_]+")
_TRAILING_ZEROS = re.compile(r"(?<=\d)(?:\.0+|(\.\d*[1-9])0+)(?!\d)")
_DISTINCTIVE_LENGTH = 8


def leaves(value: Json, *, all_keys: bool = False) -> Iterator[Leaf]:
    """An empty list or object gives None. A key is a leaf unless it looks like a field's name."""
    if not isinstance(value, list | dict):
        yield value
    elif not value:
        yield None
    else:
        if isinstance(value, dict):
            yield from (key for key in value if all_keys or not _FIELD_NAME.fullmatch(key))
        for item in value.values() if isinstance(value, dict) else value:
            yield from leaves(item, all_keys=all_keys)


def spelling(leaf: Leaf) -> str:
    """A number is spelled with no exponent and no trailing zeros."""
    if isinstance(leaf, float):
        return format(Decimal(repr(leaf)), "f").removesuffix(".0")
    return "" if leaf is None else json.as_text(leaf)


def searchable(*values: Json) -> str:
    """Joins the values' leaves. Text that is a JSON document also gives that document's leaves."""
    texts: list[str] = []
    for value in values:
        texts += map(spelling, leaves(value, all_keys=True))
        if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
            with suppress(ValueError):
                document = json.parse(value, json.float_or_text)
                # The raw text would show the end of "a\"b" as a whole value.
                texts[-1:] = map(spelling, leaves(document, all_keys=True))
    return SEPARATOR.join(texts)


def stands_whole(leaf: Leaf, text: str) -> bool:
    """Whether white space, quotes, brackets or closing punctuation bound the value in the text."""
    wanted, end = spelling(leaf), _END
    if not wanted.strip() or SEPARATOR in wanted:
        return False
    if not isinstance(leaf, str | bool):
        end = _END_OF_FRACTION if "." in wanted else _END_OF_INTEGER
    at = text.find(wanted)
    while at >= 0:
        if _START.match(text, at) and end.match(text, at + len(wanted)):
            return True
        at = text.find(wanted, at + 1)
    return False


@dataclass(frozen=True, slots=True)
class Folded:
    """Text without what a tool may change as it echoes: case, punctuation and percent-encoding."""

    text: str
    forms: frozenset[str]
    """What to look for. A short value must be whole words: almost any text holds `7` by chance."""

    @classmethod
    def of(cls, text: str) -> "Folded":
        decoded = unicodedata.normalize("NFKC", unquote(text))
        forms = set()
        # Decoding alone would hide the DE89 in %DE89 from a tool that does not decode.
        for plain in {text.casefold(), decoded.casefold()}:
            words = _WORD.findall(_TRAILING_ZEROS.sub(r"\1", plain))
            forms.add(f" {' '.join(words or plain.split())} ")
            if len(letters := "".join(_WORD.findall(plain))) >= _DISTINCTIVE_LENGTH:
                forms.add(letters)
        return cls(SEPARATOR.join(sorted(forms)), frozenset(forms))

    def holds(self, value: "Folded") -> bool:
        return any(map(self.text.__contains__, value.forms))
