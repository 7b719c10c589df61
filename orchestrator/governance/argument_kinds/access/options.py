"""Separates a program's options from its operands."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Syntax:
    """The options that neither run a program nor use a file that is not an operand."""

    flags: str | None = None
    """Letters. None means that the program has only such options."""
    with_value: str = ""
    long: str = ""
    """A pattern for long options that take no value, or take it only after `=`."""
    long_with_value: str = ""


@dataclass
class Arguments:
    operands: list[str] = field(default_factory=list)
    options: dict[str, list[str]] = field(default_factory=dict)
    """By name, without dashes."""
    unlisted: list[str] = field(default_factory=list)

    def has(self, *names: str) -> bool:
        return any(name in self.options for name in names)

    def values(self, *names: str) -> list[str]:
        return [value for name in names for value in self.options.get(name, ())]


def parse(words: Sequence[str], syntax: Syntax) -> Arguments:
    found, rest = Arguments(), iter(words)
    for word in rest:
        if word == "--":
            found.operands += rest
        elif word.startswith("--"):
            name, has_value, value = word[2:].partition("=")
            if re.fullmatch(syntax.long_with_value, name):
                value = value if has_value else next(rest, "")
            elif syntax.flags is not None and not re.fullmatch(syntax.long, name):
                found.unlisted.append(f"--{name}")
            found.options.setdefault(name, []).append(value)
        elif word.startswith("-") and word != "-":
            for index, letter in enumerate(word[1:], 2):
                values = found.options.setdefault(letter, [])
                if letter in syntax.with_value:
                    values.append(word[index:] or next(rest, ""))
                    break
                if syntax.flags is not None and letter not in syntax.flags and not letter.isdigit():
                    found.unlisted.append(f"-{letter}")
        else:
            found.operands.append(word)
    return found
