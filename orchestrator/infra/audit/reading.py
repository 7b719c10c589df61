"""Taking the lines of an export apart, allowing nothing that two readers could read differently."""

import json
from collections.abc import Iterator
from enum import StrEnum
from functools import partial
from typing import TextIO

from orchestrator.domain.json import Json, JsonObject

MAX_LINE_CHARACTERS = 2**27


class Kind(StrEnum):
    CHANGED = "changed"
    REMOVED = "removed"
    REORDERED = "reordered"
    CUT_AT_START = "cut_at_start"
    CUT_AT_END = "cut_at_end"
    ADDED_LINE = "added_line"
    ADDED_FIELD = "added_field"
    DUPLICATE_KEY = "duplicate_key"
    CHANGED_ARGUMENTS = "changed_arguments"
    BAD_SIGNATURE = "bad_signature"
    WRONG_KEY = "wrong_key"
    EXPORT_FAILED = "export_failed"
    NOT_AN_EXPORT = "not_an_export"


class Damage(Exception):
    def __init__(self, kind: Kind, line: int, detail: str):
        super().__init__(detail)
        self.kind, self.line, self.detail = kind, line, detail


def numbered_lines(file: TextIO) -> Iterator[tuple[int, str]]:
    """Yields the non-blank lines with their line numbers."""
    for number, text in enumerate(iter(partial(file.readline, MAX_LINE_CHARACTERS), ""), 1):
        if len(text) == MAX_LINE_CHARACTERS:
            detail = f"It has over {MAX_LINE_CHARACTERS:,} characters, as no export's line does."
            raise Damage(Kind.NOT_AN_EXPORT, number, detail)
        if text := text.strip(" \t\n"):
            yield number, text


def json_object(number: int, text: str) -> JsonObject | None:
    # Raise these only once the whole line has parsed, since a truncated line can look like either.
    found: list[Damage] = []

    def once_each(pairs: list[tuple[str, Json]]) -> JsonObject:
        if len(members := dict(pairs)) < len(pairs) and not found:
            found.append(Damage(Kind.DUPLICATE_KEY, number, "An object in it names one key twice."))
        return members

    def as_exported(spelling: str) -> float:
        # 0.1 and 0.10000000000000001 hash alike, and differ to a reader of decimals.
        if repr(value := float(spelling)) != spelling and not found:
            found.append(Damage(Kind.CHANGED, number, f"The number {spelling[:40]} was rewritten."))
        return value

    try:
        value = json.loads(text, object_pairs_hook=once_each, parse_float=as_exported)
    except (ValueError, RecursionError):
        return None
    if not isinstance(value, dict):
        return None
    if found:
        raise found[0]
    return value
