"""Splits policy text into statements, and refuses what would crash or stall Cedar's parser."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from orchestrator.domain.json import well_formed_text
from orchestrator.governance.policy.cedar.model import PolicyError

MAX_CHARACTERS = 100_000
MAX_BRACKETS = 24
MAX_OPERATORS = 400
MAX_EXPANDED_TOKENS = 100_000

_STRING_OR_COMMENT = re.compile(r'"(?:\\.|[^"\\])*"?|//[^\n\r]*', re.DOTALL)
_TOKEN = re.compile(r"has\s+\w+(?:\s*\.\s*\w+)+|\w+|&&|\|\||\S")
_OPERATORS = {"&&", "||", "+", "-", "*", "/", "%", "[", "if", "when", "unless"}


@dataclass
class _Group:
    """The text between a pair of brackets.

    Cedar copies the left side of `has a.b` and `is T in`.
    """

    tokens: int = 0
    copies: int = 1


def split(text: str) -> Iterator[tuple[int, str]]:
    """Yields each statement with the line on which it starts."""
    if len(text) > MAX_CHARACTERS:
        raise PolicyError(f"it is longer than {MAX_CHARACTERS:,} characters. Split it up.")
    text = well_formed_text(text).removeprefix("\ufeff")
    code = _STRING_OR_COMMENT.sub(_mask, text)
    line, counted = 1, 0
    for statement in re.finditer(r"[^\s;][^;]*;?|;", code):
        line += text.count("\n", counted, statement.start())
        counted = statement.start()
        _check_limits(statement[0])
        yield line, text[statement.start() : statement.end()]


def _mask(match: re.Match[str]) -> str:
    return ("_" if match[0].startswith('"') else " ") * len(match[0])


def _check_limits(code: str) -> None:
    groups = [_Group()]
    operators = 0
    for token in _TOKEN.findall(code):
        group = groups[-1]
        group.tokens += 1
        group.copies = max(group.copies, 2 if token == "is" else token.count(".") + (token != "."))
        operators += (token in _OPERATORS) + token.count(".")
        if token in ("(", "[", "{"):
            groups.append(_Group())
        elif token in (")", "]", "}") and len(groups) > 1:
            groups.pop()
            groups[-1].tokens += group.tokens * group.copies
        if len(groups) - 1 > MAX_BRACKETS:
            raise PolicyError(f"its brackets nest deeper than {MAX_BRACKETS} levels. Flatten it.")
    if operators > MAX_OPERATORS:
        raise PolicyError(
            f"a statement has more than {MAX_OPERATORS} operators. "
            "Split it up, or test a list with `[…].contains(…)`."
        )
    if sum(group.tokens * group.copies for group in groups) > MAX_EXPANDED_TOKENS:
        raise PolicyError(
            f"its nested `has` or `is` tests expand past {MAX_EXPANDED_TOKENS:,} tokens. "
            "Write them side by side."
        )
