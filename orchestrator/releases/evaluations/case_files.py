"""Parses cases from JSON Lines, or from CSV as spreadsheets save it. Errors give the line."""

import csv
import difflib
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice

from pydantic.alias_generators import to_camel

from orchestrator.domain.errors import Invalid
from orchestrator.domain.json import Json, JsonObject, parse, parse_exact
from orchestrator.domain.model import parse_model
from orchestrator.releases.evaluations.cases import Case
from orchestrator.releases.evaluations.tables import MAX_CASES

_KEYS = {name.replace("_", ""): to_camel(name) for name in Case.model_fields} | {
    "expectedoutput": "expected",
    "schema": "outputSchema",
}
_JSON_CELLS = ("outputSchema", "toolResults", "answers")
_NAME_CELLS = ("toolsCalled", "toolsNotCalled")
_NUMBER_CELLS = ("maxCostUsd", "maxSeconds")
_YES_OR_NO = dict.fromkeys(("true", "yes", "y", "1"), True) | dict.fromkeys(
    ("false", "no", "n", "0"), False
)
_CODE_FENCE = re.compile(r"\s*```\w*\s*")
_TOTAL = re.compile(r"\s*((grand |sub)?totals?|sum|average):?\s*", re.IGNORECASE)
_ROWS_BEFORE_A_HEADER = 20
_MAX_IGNORED = 1000
_MAX_SEPARATORS = 1_000_000

csv.field_size_limit(2**24)


def parse_cases(text: str, source: str) -> tuple[list[Case], list[str]]:
    """Returns the cases and any warnings."""
    if sum(map(text.count, "\n\r,;\t|[{")) > _MAX_SEPARATORS:
        problem = f"It has over {_MAX_SEPARATORS:,} lines, cells and JSON values. Split it up."
        raise _error_at(source, 1, problem)
    text, ignored = text.removeprefix("\ufeff"), dict[str, None]()
    is_json = text.lstrip().startswith(("{", "[")) or source.lower().endswith(".jsonl")
    rows = list(islice((_json_rows if is_json else _csv_rows)(text, source), MAX_CASES + 1))
    dot_may_group = not is_json and (_delimiter(text) != "," or _has_decimal_commas(rows))
    cases = []
    for line, row in rows:
        for name in row:
            if name not in ignored and _key_of(name) is None:
                _reject_misspelt_key(name, source, line)
                ignored[name] = None
        if len(ignored) > _MAX_IGNORED:
            raise _error_at(source, line, f"Over {_MAX_IGNORED} keys are unknown. Remove them.")
        if twice := _repeated(row):
            raise _error_at(source, line, f"Two keys are `{twice}`. Keep one.")
        body = {key: value for name, value in row.items() if (key := _key_of(name))}
        try:
            cases.append(_case(body if is_json else _typed(body, dot_may_group)))
        except Invalid as fault:
            raise _error_at(source, line, fault.detail) from None
        if len(cases) > MAX_CASES:
            raise _error_at(source, line, f"A dataset may have {MAX_CASES:,} cases. Split it up.")
    if not cases:
        raise _error_at(source, 1, "It has no cases.")
    return cases, [f"{source}: `{name[:64]}` is not read." for name in list(ignored)[:20]]


def _case(body: JsonObject) -> Case:
    if body.get("input") in (None, ""):
        raise Invalid("`input` is missing or empty. Fill it in, or remove the case.")
    return parse_model(Case, body)


def _key_of(name: str) -> str | None:
    return _KEYS.get(_letters(name))


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def _reject_misspelt_key(name: str, source: str, line: int) -> None:
    """Rejects a name that looks like a misspelt check, since ignoring it would let cases pass."""
    letters = _letters(name)[:64]
    cutoff = 0 if letters.startswith(("expect", "tool")) else 0.8
    if like := difflib.get_close_matches(letters, _KEYS, 1, cutoff):
        problem = f"`{name[:64]}` is unknown. Write `{_KEYS[like[0]]}`, or name it unlike a check."
        raise _error_at(source, line, problem)


def _reject_code_fence(written: str, source: str, line: int) -> None:
    if _CODE_FENCE.fullmatch(written):
        raise _error_at(source, line, "This is a Markdown code fence. Remove the ``` lines.")


def _repeated(names: Iterable[str]) -> str | None:
    counts = Counter(filter(None, map(_key_of, names)))
    return next((key for key, count in counts.items() if count > 1), None)


def _json_rows(text: str, source: str) -> Iterator[tuple[int, JsonObject]]:
    is_array = text.lstrip().startswith("[")
    for line, written in enumerate([text] if is_array else re.split(r"\r\n?|\n", text), 1):
        _reject_code_fence(written, source, line)
        try:
            value = parse_exact(written) if written.strip() else []
        except ValueError as error:
            problem = (
                f"This is not JSON ({getattr(error, 'msg', error)}). "
                "Put one case on a line, with no comments or trailing commas."
            )
            raise _error_at(source, line - 1 + getattr(error, "lineno", 1), problem) from None
        for row in value if isinstance(value, list) else [value]:
            if not isinstance(row, dict):
                raise _error_at(source, line, "A case is an object with `input`.")
            yield line, row


def _csv_rows(text: str, source: str) -> Iterator[tuple[int, JsonObject]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=_delimiter(text), strict=True)
    header: list[str] = []
    try:
        for cells in reader:
            _reject_code_fence("".join(cells), source, reader.line_num)
            filled = {n: cell for n, cell in enumerate(cells) if cell.strip()}
            if not header:
                header = _header(cells, source, reader.line_num)
            elif any(n >= len(header) or not header[n] for n in filled):
                problem = "A cell stands under no heading. Quote a cell that holds the separator."
                raise _error_at(source, reader.line_num, problem)
            elif filled and [cell.strip() for cell in cells] != header:
                yield reader.line_num, {header[n]: cell for n, cell in filled.items()}
    except csv.Error as error:
        raise _error_at(source, reader.line_num, f"This is not valid CSV: {error}.") from None
    if not header:
        raise _error_at(source, 1, "No row has the heading `input`. Add a row of headings.")


def _delimiter(text: str) -> str:
    """Returns the delimiter that yields the most known headings."""
    lines = text[:65_536].splitlines()[:_ROWS_BEFORE_A_HEADER]

    def known(delimiter: str) -> tuple[int, int]:
        rows = ([_key_of(cell) for cell in line.split(delimiter)] for line in lines)
        header = next((keys for keys in rows if "input" in keys), [])
        return sum(map(bool, header)), len(header)

    return max(",;\t|", key=known)


def _header(cells: list[str], source: str, line: int) -> list[str]:
    """Returns an empty list for a row above the header, such as a title."""
    if "input" not in map(_key_of, cells):
        return []
    if twice := _repeated(cells):
        raise _error_at(source, line, f"Two columns are `{twice}`. Keep one.")
    return [cell.strip() for cell in cells]


def _has_decimal_commas(rows: Iterable[tuple[int, JsonObject]]) -> bool:
    numbers = (c for _, row in rows for name, c in row.items() if _key_of(name) in _NUMBER_CELLS)
    return any(number.rfind(",") > number.rfind(".") for number in numbers)


def _typed(cells: dict[str, str], dot_may_group: bool) -> JsonObject:
    others = cells.keys() - {"input"}
    if others and others.issubset(_NUMBER_CELLS) and _TOTAL.fullmatch(cells.get("input", "")):
        raise Invalid("This looks like a row of totals. Remove it, or give the case an `id`.")
    texts = {key: cell.replace("\r\n", "\n").strip() for key, cell in cells.items()}
    return {
        key: _number(key, text, dot_may_group) if key in _NUMBER_CELLS else _cell(key, text)
        for key, text in texts.items()
    }


def _number(key: str, cell: str, dot_may_group: bool) -> str:
    """Normalises a number by removing thousands separators and using a decimal point."""
    number = cell.strip("$ \xa0\u202f")
    grouped = re.fullmatch(
        r"([1-9]\d{0,2}([.,'\u2019\s])\d{3}(?:\2\d{3})*)((?!\2)[.,]\d+)?", number
    )
    if grouped is None:
        return number.replace(",", ".")
    whole, mark, fraction = grouped.groups("")
    if mark in ".," and whole.count(mark) == 1 and not fraction:
        if mark == "." and not dot_may_group:
            return number
        raise Invalid(
            f"`{key}`: {number} can be read in two ways. "
            f"Write {number.replace(mark, '')} or {number}0."
        )
    return whole.replace(mark, "") + fraction.replace(",", ".")


def _cell(key: str, cell: str) -> Json:
    if key in _JSON_CELLS:
        try:
            return parse_exact(cell)
        except ValueError as error:
            raise Invalid(f"`{key}` must be JSON ({getattr(error, 'msg', error)}).") from None
    if key in ("contains", *_NAME_CELLS):
        with suppress(ValueError):
            if isinstance(items := parse(cell), list) and all(isinstance(i, str) for i in items):
                return items
    if key in _NAME_CELLS:
        return re.findall(r"[^\s,;|]+", cell)
    return _YES_OR_NO.get(cell.lower(), cell) if key == "approve" else cell


def _error_at(source: str, line: int, problem: str) -> Invalid:
    return Invalid(f"{source}:{line}: {problem}", code="invalid_dataset")
