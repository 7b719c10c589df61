"""Verifies an audit export line by line.

It needs no server, and imports no server code. Parsing is strict: it rejects anything that two JSON
readers could read differently.
"""

import json
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from functools import partial
from typing import TextIO

from joserfc import jwt
from joserfc.errors import JoseError
from joserfc.jwk import OKPKey

from orchestrator.domain.json import Json, JsonObject, canonical
from orchestrator.infra.audit.hashing import FORMAT, HASHED, TRAILER_KIND, link_hash, salted_digest

MAX_LINE_CHARACTERS = 2**27


class FailureKind(StrEnum):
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


class InvalidExport(Exception):
    def __init__(self, kind: FailureKind, line: int, detail: str):
        super().__init__(detail)
        self.kind, self.line, self.detail = kind, line, detail


def numbered_lines(file: TextIO) -> Iterator[tuple[int, str]]:
    """Yields the non-blank lines with their line numbers."""
    for number, text in enumerate(iter(partial(file.readline, MAX_LINE_CHARACTERS), ""), 1):
        if len(text) == MAX_LINE_CHARACTERS:
            detail = f"It has over {MAX_LINE_CHARACTERS:,} characters, as no export's line does."
            raise InvalidExport(FailureKind.NOT_AN_EXPORT, number, detail)
        if text := text.strip(" \t\n"):
            yield number, text


def json_object(number: int, text: str) -> JsonObject | None:
    # Raise these only once the whole line has parsed, since a truncated line can look like either.
    found: list[InvalidExport] = []

    def once_each(pairs: list[tuple[str, Json]]) -> JsonObject:
        if len(members := dict(pairs)) < len(pairs) and not found:
            found.append(
                InvalidExport(
                    FailureKind.DUPLICATE_KEY, number, "An object in it names one key twice."
                )
            )
        return members

    def as_exported(spelling: str) -> float:
        # 0.1 and 0.10000000000000001 hash alike, and differ to a reader of decimals.
        if repr(value := float(spelling)) != spelling and not found:
            found.append(
                InvalidExport(
                    FailureKind.CHANGED, number, f"The number {spelling[:40]} was rewritten."
                )
            )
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


_REQUIRED = {*HASHED, "hash"}
_ALLOWED = _REQUIRED | {"salt", "arguments"}
_NOT_AN_EXPORT = (
    "This is not an audit export in JSON Lines, or its first line is damaged. CSV carries no "
    "signature. Make a file with `orchestrator audit export -o FILE`."
)


@dataclass(frozen=True)
class VerifiedExport:
    trailer: JsonObject
    thumbprint: str
    erased: int
    longest_unsealed_seconds: float


def verify(file: TextIO, pinned: Collection[str] | None) -> VerifiedExport:
    """Raises InvalidExport at the first problem. `pinned` holds the trusted keys' thumbprints."""
    return _Verifier(numbered_lines(file), pinned).run()


class _Verifier:
    def __init__(self, lines: Iterator[tuple[int, str]], pinned: Collection[str] | None):
        self._lines = lines
        self._pinned = pinned
        self._first = self._count = self._with_arguments = self._erased = 0
        self._first_number = self._last_number = 0
        self._head: str | None = None
        self._longest_unsealed = 0.0

    def run(self) -> VerifiedExport:
        for number, text in self._lines:
            line = json_object(number, text)
            if line is None:
                raise self._unreadable(number, text)
            if line.get("type") == "failure":
                said = str(line.get("detail"))[:500]
                raise InvalidExport(
                    FailureKind.EXPORT_FAILED, number, f"The export reports a failure: {said}"
                )
            if "hash" not in line and (line.get("type") == "trailer" or "signature" in line):
                return self._finish(number, line)
            self._take(number, line)
        if not self._count:
            raise InvalidExport(
                FailureKind.CUT_AT_END, 1, "The file is empty. Every export has a trailer."
            )
        raise InvalidExport(
            FailureKind.CUT_AT_END, self._last_number, "The file ends here, with no trailer."
        )

    def _unreadable(self, number: int, text: str) -> InvalidExport:
        following = self._next()
        if following is None and text.startswith(('{"position"', '{"type"')):
            return InvalidExport(
                FailureKind.CUT_AT_END, number, "The file ends in the middle of this line."
            )
        if self._count or text.startswith('{"position"'):
            return self._classify_mismatch(number, "It is not a JSON object.", following)
        if following and following.keys() & {"previous", "head"}:
            if text.endswith("}"):
                return InvalidExport(
                    FailureKind.CUT_AT_START, number, "The file begins in the middle of a line."
                )
            return InvalidExport(
                FailureKind.ADDED_LINE, number, "It is no part of the export that follows."
            )
        return InvalidExport(FailureKind.NOT_AN_EXPORT, number, _NOT_AN_EXPORT)

    def _take(self, number: int, line: JsonObject) -> None:
        if missing := _REQUIRED - line.keys():
            if not self._count and "previous" in missing and "hash" in missing:
                raise InvalidExport(FailureKind.NOT_AN_EXPORT, number, _NOT_AN_EXPORT)
            raise self._classify_mismatch(number, f"It lacks `{min(missing)}`.", self._next())
        if extra := line.keys() - _ALLOWED:
            raise InvalidExport(
                FailureKind.ADDED_FIELD, number, f"No hash covers `{min(extra)[:64]}`."
            )
        position = line["position"]
        well_typed = type(position) is int and isinstance(line["data"], dict)
        if not well_typed or link_hash(line) != line["hash"]:
            raise self._classify_mismatch(
                number, "Its content does not match its hash.", self._next()
            )
        if not self._count:
            self._first, self._first_number = position, number
        elif position != self._first + self._count:
            raise self._out_of_place(number, position)
        elif line["previous"] != self._head:
            detail = f"It does not follow from line {self._last_number}: one of them was rewritten."
            raise self._classify_mismatch(number, detail, self._next())
        self._check_arguments(number, line)
        with suppress(ValueError, TypeError):
            waited = datetime.fromisoformat(line["sealedAt"]) - datetime.fromisoformat(line["at"])
            self._longest_unsealed = max(self._longest_unsealed, waited.total_seconds())
        self._head, self._last_number = line["hash"], number
        self._count += 1

    def _check_arguments(self, number: int, line: JsonObject) -> None:
        digest = line["data"].get("argumentDigest")
        if "arguments" not in line and "salt" not in line:
            # Surface events also carry the digest, but never had the arguments.
            self._erased += digest is not None and line["type"] == "tool:decision"
            return
        salt, arguments = line.get("salt"), line.get("arguments")
        # A salt that contains a brace could hide the start of the arguments.
        sound = isinstance(salt, str) and salt.isalnum() and isinstance(arguments, dict)
        if not sound or salted_digest(line["salt"], arguments) != digest:
            raise InvalidExport(
                FailureKind.CHANGED_ARGUMENTS, number, "Its arguments do not match their digest."
            )
        self._with_arguments += 1

    def _ahead(self) -> Iterator[JsonObject]:
        """Consumes the rest of the file, to classify the problem that was just found."""
        with suppress(InvalidExport):
            for number, text in self._lines:
                yield json_object(number, text) or {}

    def _next(self) -> JsonObject | None:
        return next(self._ahead(), None)

    def _classify_mismatch(
        self, number: int, detail: str, following: JsonObject | None
    ) -> InvalidExport:
        follows = following and following.get("head", following.get("previous"))
        if self._count and follows == self._head:
            return InvalidExport(FailureKind.ADDED_LINE, number, "The chain passes over it.")
        return InvalidExport(FailureKind.CHANGED, number, detail)

    def _out_of_place(self, number: int, position: int) -> InvalidExport:
        expected = self._first + self._count
        if self._first <= position < expected:
            return InvalidExport(
                FailureKind.ADDED_LINE, number, f"Position {position} stands here again."
            )
        if position < expected or any(line.get("position") == expected for line in self._ahead()):
            detail = f"Position {position} stands where {expected} belongs."
            return InvalidExport(FailureKind.REORDERED, number, detail)
        return _removed(number, expected, position - 1)

    def _finish(self, number: int, trailer: JsonObject) -> VerifiedExport:
        thumbprint = _signer(number, trailer)
        if self._pinned is not None and thumbprint not in self._pinned:
            detail = f"It was signed by the key {thumbprint}, which is not one that you pinned."
            raise InvalidExport(FailureKind.WRONG_KEY, number, detail)
        first, count = trailer["first"] or 0, trailer["count"]
        if more := next(self._lines, None):
            if self._count < count:
                raise InvalidExport(
                    FailureKind.REORDERED, number, "The trailer stands before the last event."
                )
            raise InvalidExport(FailureKind.ADDED_LINE, more[0], "It comes after the trailer.")
        if self._count and (not count or self._first < first):
            raise InvalidExport(
                FailureKind.ADDED_LINE, self._first_number, "The trailer does not cover it."
            )
        if count and (not self._count or self._first > first):
            detail = f"The export began at position {first}, which is missing."
            raise InvalidExport(FailureKind.CUT_AT_START, self._first_number or number, detail)
        if self._count < count:
            raise _removed(number, first + self._count, first + count - 1)
        if self._count > count:
            raise InvalidExport(
                FailureKind.ADDED_LINE, self._last_number, "The trailer does not cover it."
            )
        if self._head != trailer["head"]:
            detail = "Its hash is not the signed head: it, or a line before it, was rewritten."
            raise InvalidExport(FailureKind.CHANGED, self._last_number, detail)
        if self._with_arguments != trailer["withArguments"]:
            detail = f"{trailer['withArguments']} lines had arguments, not {self._with_arguments}."
            raise InvalidExport(FailureKind.CHANGED_ARGUMENTS, number, detail)
        return VerifiedExport(trailer, thumbprint, self._erased, self._longest_unsealed)


def _removed(number: int, first: int, last: int) -> InvalidExport:
    gone = f"Position {first} is" if first == last else f"Positions {first} to {last} are"
    return InvalidExport(FailureKind.REMOVED, number, f"{gone} missing before it.")


def _signer(number: int, trailer: JsonObject) -> str:
    """Verifies the trailer's signature, and returns the signing key's thumbprint."""
    try:
        key = OKPKey.import_key(dict(trailer["key"]))
        token = jwt.decode(trailer["signature"], key, algorithms=["Ed25519"])
    except (JoseError, KeyError, ValueError, TypeError, AttributeError):
        raise InvalidExport(
            FailureKind.BAD_SIGNATURE, number, "The trailer's signature is not valid."
        ) from None
    if token.header.get("typ") != TRAILER_KIND:
        raise InvalidExport(
            FailureKind.BAD_SIGNATURE, number, "The signature is not that of an export."
        )
    stated = {name: value for name, value in trailer.items() if name != "signature"}
    if extra := stated.keys() - token.claims.keys():
        raise InvalidExport(
            FailureKind.ADDED_FIELD, number, f"No signature covers `{min(extra)[:64]}`."
        )
    if canonical(stated) != canonical(token.claims):
        raise InvalidExport(
            FailureKind.CHANGED, number, "The trailer differs from what was signed."
        )
    match stated:
        case {
            "format": str(format),
            "tenantId": str(),
            "from": str() | None,
            "to": str() | None,
            "exportedAt": str(),
            "first": int() | None,
            "count": int(),
            "head": str() | None,
            "withArguments": int(),
        } if format == FORMAT:
            return key.thumbprint()
    raise InvalidExport(
        FailureKind.NOT_AN_EXPORT, number, f"Its format is not {FORMAT}. Upgrade this program."
    )
