"""Reads files of sessions or memory entries, and tracks the line on which each record begins."""

import json
import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from agentic_sdk import ApiError, PlatformError
from agentic_sdk.files import file_error, read_text
from agentic_sdk.results import JsonObject

MAX_BYTES = 512 * 2**20
_BETWEEN = re.compile(r"\s*")
_IN_A_LIST = re.compile(r"[\s,]*")


class RecordFile:
    """Reads JSON Lines, a list, or a list under `key` as the API takes it."""

    def __init__(self, path: Path, key: str):
        self.path, self._key = path, key
        self._text = read_text(path, MAX_BYTES).replace("\r\n", "\n").replace("\r", "\n")
        self._decoder = json.JSONDecoder(parse_float=_finite, parse_constant=_finite)
        self._starts: list[int] = []
        self.items: list[JsonObject] = []
        for start, value in self._records():
            if not isinstance(value, dict):
                raise self._error(start, "Each record must be a JSON object, in braces.")
            self._starts.append(start)
            self.items.append(value)
        if not self.items:
            raise file_error(path, f"It holds no {key}. Check the path.")

    def drop(self, unwanted: Callable[[JsonObject], bool]) -> int:
        """Removes the unwanted records, and returns how many there were."""
        before = len(self.items)
        kept = [n for n, item in enumerate(self.items) if not unwanted(item)]
        self.items, self._starts = [self.items[n] for n in kept], [self._starts[n] for n in kept]
        return before - len(kept)

    @contextmanager
    def locating_errors(self) -> Iterator[None]:
        """Adds the file name and the record's line to an error from the server."""
        try:
            yield
        except ApiError as error:
            match error.place:
                case (_, int(index), *_):
                    raise self._error(self._starts[index], error.detail, error.code) from None
            raise PlatformError(f"{self.path}: {error.detail}", code=error.code) from None

    def _records(self) -> Iterator[tuple[int, Any]]:
        for start, value in self._values(0, _BETWEEN):
            if isinstance(value, dict) and isinstance(value.get(self._key), list):
                yield from self._values(self._list_within(start) + 1, _IN_A_LIST, until="]")
            elif isinstance(value, list):
                yield from self._values(start + 1, _IN_A_LIST, until="]")
            else:
                yield start, value

    def _list_within(self, start: int) -> int:
        tokens = list(self._values(start + 1, re.compile(r"[\s,:]*"), until="}"))
        pairs = zip(tokens[::2], tokens[1::2], strict=True)
        return {key: at for (_, key), (at, _) in pairs}[self._key]

    def _values(self, at: int, gap: re.Pattern[str], until: str = "") -> Iterator[tuple[int, Any]]:
        while (skipped := gap.match(self._text, at)) and (
            self._text[(start := skipped.end()) : start + 1] != until
        ):
            try:
                value, at = self._decoder.raw_decode(self._text, start)
            except json.JSONDecodeError as error:
                began = self._line(start)
                within = "" if began == error.lineno else f", in what begins on line {began}"
                cause = error.msg.removesuffix(" at").removesuffix(" starting")
                raise self._error(error.pos, f"This is not valid JSON: {cause}{within}.") from None
            except ValueError:
                raise self._error(start, "JSON cannot hold one of its numbers. Quote it.") from None
            except RecursionError:
                raise self._error(start, "It nests too deeply.") from None
            yield start, value

    def _line(self, position: int) -> int:
        return self._text.count("\n", 0, position) + 1

    def _error(self, position: int, problem: str, code: str = "invalid_file") -> PlatformError:
        return PlatformError(f"{self.path}:{self._line(position)}: {problem}", code=code)


def _finite(number: str) -> float:
    if not math.isfinite(value := float(number)):
        raise ValueError(number)
    return value
