"""Converts a call's arguments to Cedar values, leaving out any that cannot be converted."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import combinations
from math import ceil, floor

from orchestrator.domain.json import Json, JsonObject, well_formed_text
from orchestrator.governance.policy.cedar.argument_types import ArgumentType
from orchestrator.governance.policy.cedar.conditions import Path

# Cedar holds the GIL while it reads values, and takes about 25 µs for a decimal.
MAX_VALUES = 10_000
# Each rounded argument doubles the evaluations.
MAX_ROUNDED = 6

_LONG = 2**63
_EXACT_FLOAT = 2**53
_EXPECTED = {
    "number": "a number within ±922 trillion",
    "integer": "a 64-bit integer",
    "string": "a string",
    "boolean": "true or false",
    "object": "an object",
    "array": "an array",
}


class _Unreadable(Exception):
    """A value cannot be converted. The message says why and never quotes the value."""


class _TooLarge(Exception):
    def __str__(self) -> str:
        return f"holds more than the {MAX_VALUES:,} values that a policy can compare"


@dataclass
class Converted:
    context: JsonObject = field(default_factory=dict)
    withheld: list[Path] = field(default_factory=list)
    """Arguments that were sent but are left out of the context."""
    gaps: dict[Path, str] = field(default_factory=dict)
    """For each path that cannot be read, the reason."""
    rounded: list[Path] = field(default_factory=list)
    """Arguments that hold a number with more decimal places than a Cedar decimal has."""


@dataclass
class _ConversionState:
    """The state of converting one argument."""

    rounds_up: bool
    has_rounded: bool = False
    values: int = 0


def convert(arguments: JsonObject, argument_type: ArgumentType) -> Iterator[Converted]:
    """Yields one conversion for each way of rounding the arguments down or up, usually just one."""
    yield (down := _convert(arguments, argument_type, ()))
    for count in range(1, len(down.rounded) + 1):
        for up in combinations(down.rounded, count):
            yield _convert(arguments, argument_type, up)


def _convert(arguments: JsonObject, argument_type: ArgumentType, up: Collection[Path]) -> Converted:
    converted = Converted()
    converted.context = _members({"args": arguments}, {"args": argument_type}, (), converted, up)
    return converted


def _members(
    record: JsonObject,
    types: dict[str, ArgumentType],
    parent: Path,
    converted: Converted,
    up: Collection[Path],
) -> JsonObject:
    members: JsonObject = {}
    for name, expected in types.items():
        path, value = (*parent, name), record.get(name)
        if name not in record or (value is None and expected.nullable):
            converted.gaps[path] = "is null" if name in record else "is missing"
        elif not expected.whole and expected.kind == "object" and isinstance(value, dict):
            members[name] = _members(value, expected.members, path, converted, up)
        elif not expected.whole and expected.kind == "array" and isinstance(value, list):
            # Only `isEmpty` reads this array, so its items do not matter.
            members[name] = [True] if value else []
        elif not expected.whole and expected.kind not in ("object", "array", None):
            # Only `has` tests this argument, so its value does not matter.
            converted.withheld.append(path)
        else:
            try:
                members[name] = _argument(value, expected, path, converted, rounds_up=path in up)
            except (_Unreadable, _TooLarge) as cause:
                converted.gaps[path] = str(cause)
                converted.withheld.append(path)
    return members


def _argument(
    value: Json, expected: ArgumentType, path: Path, converted: Converted, *, rounds_up: bool
) -> Json:
    reading = _ConversionState(rounds_up)
    result = _value(value, expected, reading)
    if reading.has_rounded:
        if len(converted.rounded) == MAX_ROUNDED:
            raise _Unreadable(
                f"has more than 4 decimal places, as {MAX_ROUNDED} other arguments already do"
            )
        converted.rounded.append(path)
    return result


def _value(value: Json, expected: ArgumentType, reading: _ConversionState) -> Json:
    """Converts the whole value or raises, since a partial set or record would compare wrongly."""
    match expected.kind, value:
        case None, _:
            raise _Unreadable("has no type in the tool's schema that a policy can read")
        case "boolean", bool():
            return value
        case _, bool():
            pass
        case "string", str():
            return well_formed_text(value)
        case "integer", int() if -_LONG <= value < _LONG:
            return value
        case "integer", float() if value.is_integer() and abs(value) <= _EXACT_FLOAT:
            return int(value)
        case "number", int() | float() if abs(value) < _LONG:
            scaled = Decimal(repr(value)).scaleb(4)
            units = ceil(scaled) if reading.rounds_up else floor(scaled)
            if -_LONG <= units < _LONG:
                reading.has_rounded |= units != scaled
                return {"__extn": {"fn": "decimal", "arg": f"{Decimal(units).scaleb(-4):.4f}"}}
        case "array", list() if expected.element:
            return [_part(item, expected.element, reading) for item in value]
        case "object", dict():
            if value.keys() != expected.members.keys():
                raise _Unreadable("does not have exactly the properties in the tool's schema")
            return {
                name: _part(value[name], each, reading) for name, each in expected.members.items()
            }
    raise _Unreadable(f"is not {_EXPECTED[str(expected.kind)]}")


def _part(value: Json, expected: ArgumentType, reading: _ConversionState) -> Json:
    reading.values += 1
    if reading.values > MAX_VALUES:
        raise _TooLarge
    try:
        return _value(value, expected, reading)
    except _Unreadable as cause:
        raise _Unreadable(f"holds a value that {cause}") from None
