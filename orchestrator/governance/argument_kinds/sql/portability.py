"""Refuses SQL in which databases would disagree about what is a string, a comment or code."""

import re

from orchestrator.governance.argument_kinds.errors import Unreadable

_PIECE = re.compile(
    r"""
    (?P<quoted>
        '(?!'')(?:[^'\\]|\\[^']|'')*+'
        | "[^"\\]+"(?!")
        | `[\w ]+`(?!`)
    )
    | (?P<comment>
        --(?:[ \t][^\r\n\x85\u2028\u2029]*+)?(?=\r?\n|\Z)
        | /\*(?![!+]|[Mm]!)(?:(?!/\*|\*/).)*+\*/
    )
    | (?![Uu]&|[Nn]?[Qq]')[^\W\d]\w*+
    | \$?(?>[0-9]+(?:\.[0-9]*)?(?:[Ee][-+]?[0-9]+)?)(?![\w$])
    | (?!--|/\*|//|:=|\]\])[-+*/%<>=!~^&|?@:.,;()\[\]]
    | [ \t\r\n]+
    """,
    re.VERBOSE | re.DOTALL,
)
_CAUSES = {
    "'": "a string that is not closed, begins with a quote, or has a backslash before a quote",
    '"': "a quoted name that is not closed, or has a quote or a backslash in it",
    "`": "a name in backticks with punctuation in it",
    "-": "a `--` comment with no space after the dashes, or with an unusual line ending",
    "/": "a comment that is nested, not closed, or begins with `//`, `/*!` or `/*+`",
    "#": "a `#`, which begins a comment in MySQL",
    "$": "dollar quoting",
}


def without_comments(sql: str) -> str:
    if re.search(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]", sql):
        raise Unreadable("has a control character")
    kept, position, in_brackets, last_word = [], 0, False, ""
    while position < len(sql):
        if not (piece := _PIECE.match(sql, position)):
            cause = _CAUSES.get(sql[position], "a character or a prefix with no standard meaning")
            raise Unreadable(f"has SQL that databases read differently: {cause}")
        text, position = piece[0], piece.end()
        # SQLite and SQL Server read all up to the first `]` as one name.
        if in_brackets and (text == "[" or (piece.lastgroup and "]" in text)):
            raise Unreadable("has SQL that databases read differently: brackets inside brackets")
        if text == "[" and last_word == "in":  # In SQLite a table, and in DuckDB a list.
            raise Unreadable("has SQL that databases read differently: a bracket after IN")
        if text.strip() and piece.lastgroup != "comment":
            last_word = text.lower()
        in_brackets = text == "[" or (in_brackets and text != "]")
        kept.append(" " if piece.lastgroup == "comment" else text)
    return "".join(kept)
