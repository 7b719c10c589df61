"""Parses and serialises JSON, ensuring finite numbers, limited nesting and valid Unicode."""

import hashlib
import json
import math
import re
from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from typing import Any, TypeAlias, TypeVar, cast

Json: TypeAlias = Any
JsonObject: TypeAlias = dict[str, Any]
Place: TypeAlias = tuple[str | int, ...]
"""The keys and indexes that lead to a value inside another."""

T = TypeVar("T")

MAX_DEPTH = 64
_TOO_DEEP = f"it nests deeper than {MAX_DEPTH} levels"
MAX_PARSED_VALUES = 1_000_000
"""The limit for one document from an agent, a model or a tool.

Three bytes of text can take 64 bytes of memory once parsed.
"""
_SURROGATE = re.compile("[\ud800-\udfff]")


class InexactNumber(ValueError):
    """A number would lose digits. The message omits it, since it may reach the audit trail."""

    def __str__(self) -> str:
        return (
            "it holds a number with too many digits to be passed on unchanged "
            "(round it to 15 significant digits, or send it as a string)"
        )


def well_formed_text(text: str) -> str:
    """Joins surrogate pairs, and replaces lone surrogates, which UTF-8 cannot carry."""
    if text.isascii() or not _SURROGATE.search(text):
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def well_formed(value: Json, depth: int = 0) -> Json:
    """Returns the value with valid text. Raises ValueError if JSON cannot carry it."""
    if depth > MAX_DEPTH:
        raise ValueError(_TOO_DEEP)
    match value:
        case str():
            return well_formed_text(value)
        case float() if not math.isfinite(value):
            raise ValueError("it holds a number that is not finite")
        case list():
            return [well_formed(item, depth + 1) for item in value]
        case dict():
            return {well_formed_text(k): well_formed(v, depth + 1) for k, v in value.items()}
    return value


def holds_more_values(text: str | bytes | bytearray, limit: int = MAX_PARSED_VALUES) -> bool:
    """Returns whether JSON text exceeds the limit, without parsing it. Bytes must be UTF-8."""
    if len(text) < limit:
        return False
    utf8 = text.encode(errors="replace") if isinstance(text, str) else bytes(text)
    if _count_separators(utf8) <= limit:
        return False
    unescaped = utf8.replace(b"\\\\", b"").replace(b'\\"', b"")
    # A value and its key have at most four quotes between them.
    if unescaped.count(b'"') > 4 * limit:
        return True
    outside_strings = b"0".join(unescaped.split(b'"')[::2]).translate(None, b" \t\r\n")
    empty = outside_strings.count(b"[]") + outside_strings.count(b"{}")
    return _count_separators(outside_strings) - empty > limit


def _count_separators(text: bytes) -> int:
    """Estimates the values: each one but the outermost follows a comma or opening bracket."""
    return 1 + text.count(b",") + text.count(b"[") + text.count(b"{")


def parse(text: str | bytes, parse_float: Callable[[str], Json] = float) -> Json:
    """Parses untrusted JSON. Raises ValueError with the cause."""
    if isinstance(text, bytes):
        text = text.decode(json.detect_encoding(text), "surrogatepass")
    if holds_more_values(text):
        raise ValueError(f"it holds more than {MAX_PARSED_VALUES:,} values")
    try:
        return well_formed(json.loads(text, parse_float=parse_float))
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None


def parse_exact(text: str | bytes) -> Json:
    """Like `parse`, but refuses to round a number. Use it for a tool's arguments."""
    return parse(text, exact_float)


def exact_float(literal: str) -> float:
    """Raises InexactNumber if writing the float out again would give another number."""
    number = float(literal)
    if (written := repr(number)) == literal or not math.isfinite(number):
        return number
    with suppress(InvalidOperation):
        if Decimal(written) == Decimal(literal):
            return number
    raise InexactNumber


def float_or_text(literal: str) -> float | str:
    """Keeps an inexact number as text, for input that cannot be refused but may be forwarded."""
    try:
        return exact_float(literal)
    except InexactNumber:
        return literal


def compact(value: Json) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def as_text(value: Json) -> str:
    return value if isinstance(value, str) else compact(value)


def canonical(value: Json) -> bytes:
    """Returns the bytes to hash. RFC 8785 is not used, as it refuses integers past 2^53."""
    return json.dumps(value, sort_keys=True, separators=(",", ":")).encode()


def is_same(first: Json, second: Json) -> bool:
    """Compares as JSON does. To Python, `True` equals 1."""
    return bool(first == second) and canonical(first) == canonical(second)


def digest(value: Json) -> str:
    return hashlib.sha256(canonical(value)).hexdigest()


def ascii_only(value: Json) -> str:
    """Serialises for line-based formats, whose readers may split at characters like U+2028."""
    return json.dumps(value, separators=(",", ":"))


def map_texts(value: T, change: Callable[[Place, str], str]) -> T:
    """Returns a copy in which `change` has replaced every string. Keys stay as they are."""

    def mapped(part: Json, place: Place) -> Json:
        match part:
            case str():
                return change(place, part)
            case list():
                return [mapped(each, (*place, n)) for n, each in enumerate(part)]
            case dict():
                return {key: mapped(each, (*place, key)) for key, each in part.items()}
        return part

    return cast(T, mapped(value, ()))
