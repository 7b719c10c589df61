"""Removes a shell word's quotes, and tells whether the shell would expand it."""

import re
from dataclasses import dataclass

from orchestrator.governance.argument_kinds.errors import Unreadable

RUNS_CODE = "has a substitution such as `$(…)`, whose result cannot be known without running it"

# Other forms of `${…}` can assign variables or evaluate code.
_VARIABLE = r"\$(?:[A-Za-z_0-9?#$!@*-]|\{[A-Za-z_0-9]+(?::?-[\w./-]*|(?:%%?|\#\#?)[\w./*-]*)?\})"
_PART = re.compile(
    rf"""
    '(?P<single>[^']*)'
    | "(?P<double>(?:[^"\\]|\\.)*+)"
    | \\(?P<escaped>[^\n])
    | (?P<variable>{_VARIABLE} | \$'(?:[^'\\]|\\[^'])*+')
    | (?P<bare>[^ \t\n'"\\$`;&|<>()]+ | \$\Z)
    """,
    re.VERBOSE | re.DOTALL,
)
_IN_DOUBLE_QUOTES = re.compile(rf"\\(.)|({_VARIABLE})|(`|\$[({{\[\\])", re.DOTALL)


@dataclass(frozen=True)
class Word:
    text: str | None
    """None if it depends on a variable, on the files present or on the input."""
    may_split: bool = False
    """Whether it may become several words, or none."""
    source: str = ""

    def known(self, role: str) -> str:
        if self.text is None:
            raise Unreadable(f"has a variable, a wildcard or a `~` in {role}")
        return self.text


def read_word(source: str) -> Word:
    pieces: list[str | None] = []
    unquoted, may_split, position = [], False, 0
    while position < len(source):
        if not (part := _PART.match(source, position)):
            is_code = source[position] in "$`<>"
            raise Unreadable(RUNS_CODE if is_code else "has quoting that shells read differently")
        position, kind = part.end(), part.lastgroup or ""
        unquoted.append(part[kind] if kind == "bare" else "_")
        if kind == "double":
            pieces.append(expand_quoted(part[kind]))
            may_split |= "$@" in part[kind]
        else:
            pieces.append(part[kind])
            may_split |= kind == "variable"
    bare = "".join(unquoted)
    is_pattern = "*" in bare or "?" in bare or "]" in bare.partition("[")[2]
    in_braces = bare.partition("{")[2].rpartition("}")[0]
    may_split |= is_pattern or "," in in_braces or ".." in in_braces
    is_known = not (may_split or None in pieces or re.search(r"^~|^=\w|[=:]~", bare))
    return Word("".join(filter(None, pieces)) if is_known else None, may_split, source)


def expand_quoted(text: str) -> str | None:
    """Reads text in double quotes or a here-document. Returns None if it holds a variable."""
    marks = list(_IN_DOUBLE_QUOTES.finditer(text))
    if any(mark[3] for mark in marks):
        raise Unreadable(RUNS_CODE)
    if any(mark[2] for mark in marks):
        return None
    return re.sub(r'\\(?:([$`"\\])|\n)', r"\1", text)
