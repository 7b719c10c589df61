"""`when` and `until`. A condition is parsed before any value is known, so values stay data."""

import math
import operator
import re
from contextlib import suppress
from dataclasses import dataclass

from orchestrator.domain.json import Json, parse
from orchestrator.templates import Path, Template, Values

_OPERAND = r"""\s*+(\{\{[^{}]*\}\}|"[^"{}]*"|'[^'{}]*'|(?:(?!!=)[^=<>&|{}()"'])++)\s*+"""
_TEST = re.compile(rf"{_OPERAND}(?:(==|!=|<=|>=|<|>){_OPERAND})?(&&|\|\||\Z)")
_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_FORM = (
    "a condition compares {{placeholders}} and plain values with == != < <= > >=, "
    "and joins such tests with && or ||"
)


class NotANumber(Exception):
    """Taken for false, it could skip an approval."""


@dataclass(frozen=True)
class _Test:
    left: Json
    sign: str | None
    right: Json
    spellings: tuple[str | None, str | None]
    """Of each side that is a bare number or boolean."""

    def holds(self, values: Values) -> bool:
        left, right = _value(self.left, values), _value(self.right, values)
        if self.sign is None:
            return bool(left)
        if self.sign in _ORDERINGS:
            return bool(_ORDERINGS[self.sign](_number(left), _number(right)))
        same = left == right and isinstance(left, bool) == isinstance(right, bool)
        # Models and people answer in text, so `true` and `1.10` match their spelling too.
        for value, spelling in zip((right, left), self.spellings, strict=True):
            same = same or (isinstance(value, str) and value.strip() == spelling)
        return bool(same) == (self.sign == "==")


class Condition:
    def __init__(self, source: str):
        """Raises ValueError with the cause."""
        self.paths: set[Path] = set()
        self._alternatives: list[list[_Test]] = [[]]
        position, joint = 0, "&&"
        while joint:
            if (found := _TEST.match(source, position)) is None:
                raise ValueError(_FORM)
            left, sign, right, joint = found.groups()
            if not sign and not left.startswith("{{") and left.strip() not in ("true", "false"):
                raise ValueError(_FORM)
            first, second = self._operand(left), right and self._operand(right)
            test = _Test(first, sign, second, (_spelling(first, left), _spelling(second, right)))
            if sign in _ORDERINGS and not all(map(_may_be_a_number, (test.left, test.right))):
                raise ValueError(f"{sign} compares numbers; write a value's name as {{{{name}}}}")
            self._alternatives[-1].append(test)
            if joint == "||":
                self._alternatives.append([])
            position = found.end()

    def holds(self, values: Values) -> bool:
        return any(all(test.holds(values) for test in tests) for tests in self._alternatives)

    def _operand(self, written: str) -> Json:
        written = written.strip()
        if written.startswith("{{"):
            template = Template(written)
            self.paths |= template.paths
            return template
        if written.startswith(("'", '"')):
            return written[1:-1]
        with suppress(ValueError):
            return parse(written)
        return written


def _spelling(operand: Json, written: str) -> str | None:
    return written.strip() if isinstance(operand, int | float) else None


def _value(operand: Json, values: Values) -> Json:
    return operand.value(values) if isinstance(operand, Template) else operand


def _may_be_a_number(operand: Json) -> bool:
    return isinstance(operand, Template | int | float)


def _number(value: Json) -> float:
    """A missing value is 0, as a loop's results are before its first pass."""
    if value is None or isinstance(value, int):
        return value or 0
    with suppress(TypeError, ValueError):
        if math.isfinite(number := float(value)):
            return number
    raise NotANumber
