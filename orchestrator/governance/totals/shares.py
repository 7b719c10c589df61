"""Works out which of a total's keys a call belongs to, and how much it adds."""

import hashlib
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import ROUND_CEILING, Decimal

from orchestrator.domain.json import Json, JsonObject, canonical
from orchestrator.governance.totals.tables import Total, TotalSpec

LARGEST = Decimal(2**63 - 1).scaleb(-4)
"""The largest decimal in Cedar."""
MAX_KEY_CHARACTERS = 10_000
_SMALLEST = Decimal("0.0001")
_NUMERAL = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d{1,3})?")


class Uncountable(Exception):
    """The message is a clause that gives the cause. It quotes no value, since it is audited."""


@dataclass(frozen=True)
class Subject:
    """A call, as far as a total needs to know it."""

    tool: str
    arguments: JsonObject
    owner_id: str
    user_id: str
    chain: Sequence[str]
    conversation: int | None = None
    """Stands for the root run's session, so that a sub-agent shares it."""
    is_dry_run: bool = False
    call_id: str = ""


def amount_of(spec: TotalSpec, arguments: JsonObject) -> Decimal:
    if spec.sum is None:
        return Decimal(1)
    if (value := arguments.get(spec.sum)) is None:
        raise Uncountable(f"the argument `{spec.sum}` is missing")
    text = str(value).strip().lower() if isinstance(value, str | int | float) else ""
    if not _NUMERAL.fullmatch(text):
        raise Uncountable(f"the argument `{spec.sum}` is not a number")
    if (amount := Decimal(text)) < 0:
        raise Uncountable(f"the argument `{spec.sum}` is negative")
    if amount > LARGEST:
        raise Uncountable(f"the argument `{spec.sum}` is above {LARGEST:,}")
    return amount.quantize(_SMALLEST, ROUND_CEILING).copy_abs()


def added_by(spec: TotalSpec, subject: Subject) -> Decimal:
    return amount_of(spec, subject.arguments) if subject.tool in spec.tools else Decimal(0)


def as_fact(spec: TotalSpec, value: Decimal) -> int | Decimal:
    """A sum that Cedar cannot hold is still above every limit that a policy can state."""
    return min(value, LARGEST) if spec.sum else int(value)


def key_value(spec: TotalSpec, name: str, arguments: JsonObject) -> str:
    """Returns one spelling for all the ways of writing the argument."""
    value = arguments.get(name)
    if isinstance(value, list | dict):
        raise Uncountable(f"the argument `{name}` is not a single value")
    if len(text := "" if value is None else str(value)) > MAX_KEY_CHARACTERS:
        raise Uncountable(f"the argument `{name}` has over {MAX_KEY_CHARACTERS:,} characters")
    if not (text := _folded(text)):
        raise Uncountable(f"the argument `{name}` is missing or empty")
    # A tool may read "007" as 7, or as another id. Merging the two is the strict choice for a
    # limit, and keeping them apart is the strict choice for a precondition.
    if _NUMERAL.fullmatch(text) and (spec.is_limit or not isinstance(value, str)):
        return plain_number(Decimal(text))
    return text


def plain_number(number: Decimal) -> str:
    text = f"{number:f}" if number else "0"
    return text.rstrip("0").removesuffix(".") if "." in text else text


def _folded(text: str) -> str:
    if not text.isascii():
        visible = "".join(each for each in text if unicodedata.category(each) != "Cf")
        text = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", visible).casefold())
    return text.lower().strip()


def keys_of(total: Total, subject: Subject) -> list[bytes]:
    """Returns one key or, for a total per agent, one for each agent in the chain.

    A delegated call counts for every agent above it, so that delegating makes no room.
    """
    spec = total.spec
    parts: list[Json] = [total.series, subject.is_dry_run]
    if is_for_one_session(spec, subject):
        parts.append(str(subject.conversation))
    if "user" in spec.per:
        parts += [subject.owner_id, _folded(subject.user_id)]
    parts += [key_value(spec, name, subject.arguments) for name in sorted(spec.key_arguments)]
    agents = subject.chain if "agent" in spec.per else [""]
    return [hashlib.sha256(canonical([*parts, agent])).digest()[:16] for agent in agents]


def is_for_one_session(spec: TotalSpec, subject: Subject) -> bool:
    """An evaluation's case has totals of its own, so it neither reads nor uses up real ones."""
    return subject.is_dry_run or "session" in spec.per


def shares_of(total: Total, subject: Subject) -> dict[bytes, Decimal]:
    """Returns what the call adds to each key. A call that cannot be counted adds nothing."""
    try:
        return dict.fromkeys(keys_of(total, subject), amount_of(total.spec, subject.arguments))
    except Uncountable:
        return {}
