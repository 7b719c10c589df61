"""Parses and evaluates `when` and `until` conditions.

A condition is parsed before any value is known, so a value can never change its structure.
"""

import operator
import re
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation

from orchestrator.domain.json import Json, parse
from orchestrator.infra.templates import ABSENT, Path, Template, Values, as_boolean, look_up

_OPERAND = r"""\s*+(\{\{[^{}]*\}\}|"[^"{}]*"|'[^'{}]*'|(?:(?!!=)[^=<>&|{}()"'])++)\s*+"""
_TEST = re.compile(rf"{_OPERAND}(?:(==|!=|<=|>=|<|>){_OPERAND})?(&&|\|\||\Z)")
_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_FORM = (
    "a condition compares {{placeholders}} and plain values with == != < <= > >=, "
    "and joins such tests with && or ||"
)
# These strings are not empty, but their author probably did not mean true.
_UNCLEAR_WORDS = ("no", "off", "0", "none", "null")


class UndecidableCondition(Exception):
    """A condition cannot be evaluated, and guessing could skip an approval.

    The message names the operand, and quotes no value.
    """


@dataclass(frozen=True)
class Operand:
    written: str
    path: Path | None = None
    literal: Json = None

    @property
    def is_null(self) -> bool:
        return self.path is None and self.literal is None

    def value(self, values: Values) -> Json:
        return look_up(self.path, values) if self.path else self.literal

    def present(self, values: Values) -> Json:
        if (value := self.value(values)) is None or value is ABSENT:
            raise UndecidableCondition(
                f"{self.written} has no value. Correct the name, or, if it is optional, "
                f"test `{self.written} != null` first."
            )
        return value

    def number(self, values: Values) -> Decimal:
        if (number := _as_number(self.present(values))) is None:
            raise UndecidableCondition(f"{self.written} is not a number.")
        return number


@dataclass(frozen=True)
class Comparison:
    left: Operand
    sign: str | None = None
    right: Operand | None = None

    def holds(self, values: Values, is_strict: bool) -> bool:
        if self.right is None:
            return self._is_true(values, is_strict)
        if self.sign in _ORDERINGS:
            return bool(_ORDERINGS[self.sign](self.left.number(values), self.right.number(values)))
        return self._is_equal(self.right, values, is_strict) == (self.sign == "==")

    def _is_true(self, values: Values, is_strict: bool) -> bool:
        value = self.left.present(values) if is_strict else self.left.value(values)
        if not isinstance(value, str):
            return value is not ABSENT and bool(value)
        if value.strip().lower() in _UNCLEAR_WORDS:
            raise UndecidableCondition(
                f"{self.left.written} is text that may mean false. Compare it by ==."
            )
        return bool(value.strip()) and as_boolean(value) is not False

    def _is_equal(self, other: Operand, values: Values, is_strict: bool) -> bool:
        operands = (self.left, other)
        if any(each.is_null for each in operands):
            return all(each.value(values) in (None, ABSENT) for each in operands)
        # With `!=`, any value that is not understood would make the condition true.
        is_careful = is_strict or self.sign == "!="
        for each in operands:
            if is_strict or (is_careful and each.value(values) is ABSENT):
                each.present(values)
        left, right = self.left.value(values), other.value(values)
        if left is ABSENT or right is ABSENT:
            return False
        if left is None or right is None:
            return left is right
        if isinstance(left, bool) or isinstance(right, bool):
            booleans = [as_boolean(left), as_boolean(right)]
            if is_careful and None in booleans:
                unclear = operands[booleans.index(None)]
                raise UndecidableCondition(f"{unclear.written} is neither true nor false.")
            return booleans[0] == booleans[1]
        if left == right or _spells(left, other) or _spells(right, self.left):
            return True
        if is_strict and _may_mean_the_same(left, right):
            raise UndecidableCondition(
                f"{self.left.written} and {other.written} differ in type or only in spelling. "
                "Give the field a type or an `enum`."
            )
        return False


class Condition:
    def __init__(self, source: str):
        """Parses the condition. Raises ValueError if it is invalid."""
        self.paths: set[Path] = set()
        self._alternatives: list[list[Comparison]] = [[]]
        position, joint = 0, "&&"
        while joint:
            if (found := _TEST.match(source, position)) is None:
                raise ValueError(_FORM)
            left, sign, right, joint = found.groups()
            if not sign and not left.startswith("{{") and left.strip() not in ("true", "false"):
                raise ValueError(_FORM)
            operands = [_operand(side.strip()) for side in (left, right) if side]
            if sign in _ORDERINGS and not all(map(_may_be_a_number, operands)):
                raise ValueError(f"{sign} compares numbers; write a value's name as {{{{name}}}}")
            self.paths |= {each.path for each in operands if each.path}
            self._alternatives[-1].append(Comparison(operands[0], sign, *operands[1:]))
            if joint == "||":
                self._alternatives.append([])
            position = found.end()

    @property
    def comparisons(self) -> list[Comparison]:
        return [each for alternative in self._alternatives for each in alternative]

    def holds(self, values: Values, *, is_strict: bool = False) -> bool:
        """Evaluates the condition, or raises UndecidableCondition.

        A strict condition raises for every missing or wrongly typed value.
        """
        return any(
            all(each.holds(values, is_strict) for each in alternative)
            for alternative in self._alternatives
        )


def _operand(written: str) -> Operand:
    if written.startswith("{{"):
        (path,) = Template(written).paths
        return Operand(written, path)
    if written.startswith(("'", '"')):
        return Operand(written, literal=written[1:-1])
    if (boolean := as_boolean(written)) is not None:
        return Operand(written, literal=boolean)
    with suppress(ValueError):
        return Operand(written, literal=parse(written))
    return Operand(written, literal=written)


def _spells(value: Json, operand: Operand) -> bool:
    """Lets a bare `1.10` match that text too, since models and people answer in text."""
    is_number = isinstance(operand.literal, int | float)
    return is_number and isinstance(value, str) and value.strip() == operand.written


def _may_mean_the_same(left: Json, right: Json) -> bool:
    numbers = [_as_number(left), _as_number(right)]
    if None not in numbers:
        return numbers[0] == numbers[1]
    if isinstance(left, str) and isinstance(right, str):
        return left.strip().casefold() == right.strip().casefold()
    return type(left) is not type(right)


def _may_be_a_number(operand: Operand) -> bool:
    return bool(operand.path) or isinstance(operand.literal, int | float)


def _as_number(value: Json) -> Decimal | None:
    """Converts to a Decimal, because text may have more digits than a float keeps."""
    if isinstance(value, int | float | str):
        with suppress(InvalidOperation):
            if (number := Decimal(str(value))).is_finite():
                return number
    return None
