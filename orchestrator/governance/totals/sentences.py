"""Says a total in words, for the approver's card."""

from decimal import Decimal

from orchestrator.governance.totals.shares import plain_number
from orchestrator.governance.totals.tables import ARGUMENT_PREFIX, TotalSpec

_UNITS = (("day", 86_400), ("hour", 3600), ("minute", 60), ("second", 1))
_NOUNS = {"to": "recipient", "from": "sender"}


def describe(spec: TotalSpec, tool: str, value: Decimal) -> str:
    names = [part.removeprefix(ARGUMENT_PREFIX) for part in spec.per if part != "session"]
    named = [f"this {_NOUNS.get(name, name)}" for name in names]
    subject = f'the total "{spec.name}"' + (f" for {' and '.join(named)}" if named else "")
    if "session" in spec.per:
        subject += " in this session"
    if spec.window_seconds:
        subject += f" over the last {_duration(spec.window_seconds)}"
    if tool in spec.tools:
        return f"This brings {subject} to {plain_number(value)}."
    return f"T{subject[1:]} is {plain_number(value)}."


def describe_waiting(calls: int, amount: Decimal) -> str:
    others = "1 other call is" if calls == 1 else f"{calls:,} other calls are"
    return f"{others} waiting for approval, and would add {plain_number(amount)}."


def _duration(seconds: int) -> str:
    if seconds == 86_400:
        return "24 hours"
    unit, length = next(each for each in _UNITS if seconds % each[1] == 0)
    return unit if seconds == length else f"{seconds // length} {unit}s"
