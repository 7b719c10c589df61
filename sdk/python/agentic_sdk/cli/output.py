"""Prints command output. All text passes through `text`, which disarms markup and escapes."""

import json
import re
from collections.abc import Iterable, Sequence, Sized
from datetime import datetime
from typing import TypeAlias

from rich.console import Console
from rich.table import Table
from rich.text import Text

Part: TypeAlias = str | tuple[str, str]
"""Plain text, or a pair of text and its style."""

console = Console(markup=False, highlight=False, emoji=False)
_errors = Console(markup=False, highlight=False, emoji=False, stderr=True)

# Matches control characters (except tab and newline), bidirectional controls, line separators and
# non-characters.
_UNSAFE = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069"
    "\ud800-\udfff\ufffe\uffff]"
)
_STYLES = {
    **dict.fromkeys(("completed", "approved", "answered", "succeeded", "allow"), "green"),
    **dict.fromkeys(("passed", "promoted", "better"), "green"),
    **dict.fromkeys(("rolled_back", "worse"), "red"),
    **dict.fromkeys(("halted", "overridden"), "yellow"),
    "skipped": "dim",
    **dict.fromkeys(("failed", "rejected", "expired", "deny"), "red"),
    **dict.fromkeys(("awaiting_input", "paused", "pending", "cancelled", "ask"), "yellow"),
}


class CommandError(Exception):
    """Ends a command with this message and no traceback."""

    def __init__(self, detail: str, code: str):
        super().__init__(detail)
        self.detail, self.code = detail, code


def text(*parts: Part) -> Text:
    whole = Text()
    for part in parts:
        words, style = (part, "") if isinstance(part, str) else part
        whole.append(escape_unsafe(words), style)
    return whole


def escape_unsafe(words: str) -> str:
    return _UNSAFE.sub(lambda found: f"⟨U+{ord(found[0]):04X}⟩", words.replace("\r\n", "\n"))


def say(*parts: Part, end: str = "\n") -> None:
    """Prints without wrapping, so that an id or a command can be copied in one piece."""
    console.print(text(*parts), end=end, soft_wrap=True)


def print_wrapped(*parts: Part) -> None:
    """Prints prose, wrapped between words."""
    console.print(text(*parts))


def note(message: str) -> None:
    _errors.print(text((message, "dim")), soft_wrap=True)


def progress(*parts: Part) -> None:
    """Prints to standard error, so that standard output holds only the result."""
    _errors.print(text(*parts), soft_wrap=True)


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        progress(("warning: ", "yellow"), warning)


def print_error(message: str) -> None:
    _errors.print(text(("error: ", "bold red"), message), soft_wrap=True)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def note_if_truncated(found: Sized, limit: int) -> None:
    if len(found) > limit:
        note(f"There are more than these {limit}. Raise --limit to see them.")


def styled(status: str) -> tuple[str, str]:
    return status, _STYLES.get(status, "")


def truncate(words: str, length: int) -> str:
    """Returns the text on one line, cut to `length` characters."""
    line = " ".join(words[: length * 8].split())
    return line if len(line) <= length and len(words) <= length * 8 else f"{line[: length - 1]}…"


def local_time(moment: str, pattern: str = "%Y-%m-%d %H:%M:%S") -> str:
    return datetime.fromisoformat(moment).astimezone().strftime(pattern)


def key_value_table(rows: Sequence[tuple[Part, Part]]) -> Table:
    """Returns a table of labels and values. Values wrap and are never cut."""
    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="dim", overflow="fold", max_width=24)
    grid.add_column(overflow="fold")
    for label, value in rows:
        grid.add_row(text(label), text(value))
    return grid


def table(headings: Sequence[str], rows: Sequence[Sequence[Part]], *, empty: str) -> None:
    """Prints one line per row, even on a narrow terminal, so that `grep` and `awk` work."""
    if not rows:
        say(empty)
        return
    lines = [[text((heading, "dim")) for heading in headings]]
    lines += [[text(cell) for cell in row] for row in rows]
    widths = [max(cell.cell_len for cell in column) for column in zip(*lines, strict=True)]
    for line in lines:
        for cell, width in zip(line[:-1], widths, strict=False):
            cell.pad_right(width - cell.cell_len)
        console.print(Text("  ").join(line), soft_wrap=True)
