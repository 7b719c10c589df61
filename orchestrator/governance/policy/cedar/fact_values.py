"""Converts a call's facts to Cedar values, leaving out any that is unknown or does not fit."""

from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import UTC, datetime
from decimal import ROUND_CEILING, Decimal
from zoneinfo import ZoneInfo

from orchestrator.domain.facts import AGENT_TAGS, NOW, RESOURCE, TIME, TOTALS, Facts
from orchestrator.domain.json import Json, JsonObject, well_formed_text
from orchestrator.governance.policy.cedar.arguments import MAX_VALUES

_LONG = 2**63
_SMALLEST_DECIMAL = Decimal("0.0001")
_LARGEST_DECIMAL = (_LONG - 1) * _SMALLEST_DECIMAL


class _Unusable(Exception):
    """The message says why a statement cannot read the fact, and never quotes a value."""


@dataclass
class FactValues:
    context: JsonObject = field(default_factory=dict)
    resource: JsonObject | None = None
    """The attributes of the resource, if a statement reads any."""
    agents: dict[str, JsonObject] = field(default_factory=dict)
    gaps: dict[str, str] = field(default_factory=dict)
    """For each fact that is left out, the reason. Reading it is an error, which denies."""


def convert_facts(facts: Facts, names: Collection[str], *, is_delegation: bool) -> FactValues:
    values = FactValues()
    stated = facts.dump() if names else {}
    for name in names:
        family, _, member = name.partition(".")
        try:
            if name in facts.unknown or not facts.answers(name):
                raise _Unusable(facts.unknown.get(name, "it was not worked out for this call"))
            if family == TOTALS:
                values.context.setdefault(TOTALS, {})[member] = _total(facts.totals[member])
            elif family in (NOW, TIME):
                assert facts.now
                values.context[name] = _local(facts.now, member) if member else _instant(facts.now)
            elif name == RESOURCE:
                attributes = _strings(stated[name])
                values.resource = {"tags": attributes["tags"]} if is_delegation else attributes
            elif name == AGENT_TAGS:
                values.agents = {id: {"tags": _strings(tags)} for id, tags in stated[name].items()}
            else:
                values.context[name] = _strings(stated[name])
        except _Unusable as cause:
            values.gaps[name] = str(cause)
    return values


def _total(value: int | Decimal) -> Json:
    if isinstance(value, int) and -_LONG <= value < _LONG:
        return value
    if isinstance(value, Decimal) and value.copy_abs() <= _LARGEST_DECIMAL:
        rounded = value.quantize(_SMALLEST_DECIMAL, ROUND_CEILING)
        return {"__extn": {"fn": "decimal", "arg": f"{rounded:.4f}"}}
    raise _Unusable("it is too large for a policy to compare")


def _instant(moment: datetime) -> JsonObject:
    text = moment.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    return {"__extn": {"fn": "datetime", "arg": text}}


def _local(moment: datetime, zone: str) -> JsonObject:
    local = moment.astimezone(ZoneInfo(zone))
    return {"hour": local.hour, "minute": local.minute, "weekday": local.isoweekday()}


def _strings(value: Json) -> Json:
    """Converts a string, a set of strings, or a record of those."""
    if isinstance(value, dict):
        return {name: _strings(member) for name, member in value.items()}
    if isinstance(value, str):
        return well_formed_text(value)
    if len(value) > MAX_VALUES:
        raise _Unusable(f"it holds more than the {MAX_VALUES:,} values that a policy can compare")
    return list(map(well_formed_text, value))
