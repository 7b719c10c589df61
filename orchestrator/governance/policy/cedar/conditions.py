"""Finds what a statement's conditions read, using Cedar's JSON form of the policy."""

import re
from dataclasses import dataclass, field
from typing import TypeAlias

from orchestrator.domain import facts
from orchestrator.domain.json import Json, JsonObject, compact
from orchestrator.governance.policy.cedar.model import PolicyError

Path: TypeAlias = tuple[str, ...]
"""The attribute names that lead from `context` to a value."""

# Each level takes two levels of JSON, and Cedar reads at most 128 of those.
MAX_DEPTH = 48
TOO_DEEP = (
    f"a condition is more than {MAX_DEPTH} operations deep. "
    "Split it up, or test a list with `[…].contains(…)`."
)
WITHHELD = "withheld"
"""The context attribute that lists arguments which were sent but are kept from Cedar."""

_LITERAL_FIELDS = {"attr", "pattern", "entity_type"}
_CONTEXT_FACTS = {
    *(facts.NOW, facts.TIME, facts.TOTALS, facts.UNTRUSTED_ARGS),
    *(facts.PATHS, facts.HOSTS, facts.EMAIL_DOMAINS, facts.PROGRAMS, facts.SQL),
    *(facts.FILES, facts.COMMANDS),
}
_ENTITY_ATTRIBUTES = {"category", "riskLevel", "server", "tags"}
_ENTITY_FACTS = {"principal": facts.AGENT_TAGS, "resource": facts.RESOURCE}
_COMPARISONS = {"==", "!=", "contains", "containsAll", "containsAny"}


@dataclass
class Usage:
    values: set[Path] = field(default_factory=set)
    """Arguments whose value is used."""
    probes: set[Path] = field(default_factory=set)
    """Arguments that only `has` or `isEmpty` asks about."""
    guards: set[Path] = field(default_factory=set)
    """Arguments whose absence can keep the statement from matching."""
    entities: set[tuple[str, str]] = field(default_factory=set)
    strings: set[str] = field(default_factory=set)
    """The string literals."""
    reads_account: bool = False
    timezone: str | None = None
    facts: set[str] = field(default_factory=set)
    compared: set[tuple[Path, str]] = field(default_factory=set)
    """Each string literal that is compared with a fact, after that fact's path."""
    misuses: set[str] = field(default_factory=set)
    """Why it cannot be saved. A stored statement is still enforced."""

    @property
    def paths(self) -> set[Path]:
        return self.values | self.probes


def format_path(path: Path) -> str:
    """Formats the path as a policy's author would write it."""
    return "context" + "".join(
        f".{name}" if re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) else f"[{compact(name)}]"
        for name in path
    )


def analyse(conditions: list[JsonObject], usage: Usage) -> list[JsonObject]:
    """Fills in `usage`, and rewrites `has` to be true for withheld arguments too.

    An argument that cannot be converted is left out, so that reading it is an error. Without the
    rewrite, a `has` guard would skip the read and the call would pass.
    """
    return [
        clause | {"body": _visit(clause["body"], usage, 1 if clause["kind"] == "when" else -1, 1)}
        for clause in conditions
    ]


def _visit(expression: JsonObject, usage: Usage, sign: int, depth: int) -> JsonObject:
    """`sign` is 1 where being true helps the statement match, -1 where it hinders, else 0."""
    path = _path(expression)
    if depth + len(path or ()) > MAX_DEPTH:
        raise PolicyError(TOO_DEEP)
    if path == ():
        raise PolicyError("it uses `context` as a whole. Name a part, such as `context.user`.")
    if path is not None:
        if path[0] == "args":
            usage.values.add(path)
        usage.reads_account |= path == ("user", "account")
        return _read_fact(path, usage) if path[0] in _CONTEXT_FACTS else expression

    ((operator, operands),) = expression.items()
    if operator in (".", "has") and _path(operands["left"]) is None:
        _note_attribute(operands, usage)
    if operator in _COMPARISONS:
        _note_comparison(operands["left"], operands["right"], usage)
        _note_comparison(operands["right"], operands["left"], usage)
    if operator == "Value" and isinstance(operands, dict) and "__entity" in operands:
        usage.entities.add((operands["__entity"]["type"], operands["__entity"]["id"]))
    if operator == "Value" and isinstance(operands, str):
        usage.strings.add(operands)
    if operator in ("Value", "Var"):
        return expression
    if operator in ("has", "isEmpty"):
        subject = _path(operands["left" if operator == "has" else "arg"])
        if subject is not None and depth + len(subject) < MAX_DEPTH:
            return _probe(expression, subject, usage, sign)

    sign = {"!": -sign, "&&": sign, "||": sign}.get(operator, 0)
    if isinstance(operands, list):
        return {operator: [_visit(item, usage, sign, depth + 1) for item in operands]}
    literal = set() if operator == "Record" else _LITERAL_FIELDS
    return {
        operator: {
            name: item if name in literal else _visit(item, usage, sign, depth + 1)
            for name, item in operands.items()
        }
    }


def _probe(expression: JsonObject, subject: Path, usage: Usage, sign: int) -> JsonObject:
    has = expression.get("has")
    path = (*subject, has["attr"]) if has else subject
    if path and path[0] in _CONTEXT_FACTS:
        if not has:
            return {"isEmpty": {"arg": _read_fact(path, usage)}}
        usage.misuses.add(
            f"it tests {format_path(path)} with `has`. A fact that cannot be worked out must deny "
            "the call, so read it without the test."
        )
        return {"Value": True}
    if path[:1] != ("args",):
        return expression
    if len(path) > 1:
        usage.probes.add(path)
        if has and sign >= 0:
            usage.guards.add(path)
    if not has:
        return expression
    withheld = {".": {"left": {"Var": "context"}, "attr": WITHHELD}}
    listed = {"contains": {"left": withheld, "right": {"Value": format_path(path)}}}
    return {"||": {"left": expression, "right": listed}}


def _read_fact(path: Path, usage: Usage) -> JsonObject:
    """Returns the expression that reads it. Each time zone has its own attribute of `context`."""
    head, *rest = path
    if head == facts.TIME:
        head = facts.time_fact(usage.timezone or "UTC")
    if head != facts.TOTALS:
        usage.facts.add(head)
    elif rest:
        usage.facts.add(facts.total_fact(rest[0]))
    else:
        usage.misuses.add("it uses `context.totals` as a whole. Write `context.totals.NAME`.")
    expression: JsonObject = {"Var": "context"}
    for name in (head, *rest):
        expression = {".": {"left": expression, "attr": name}}
    return expression


def _note_attribute(access: JsonObject, usage: Usage) -> None:
    names = access["attr"] if isinstance(access["attr"], list) else [access["attr"]]
    if names[0] not in _ENTITY_ATTRIBUTES:
        return
    subject = access["left"]
    if "Value" in subject:
        usage.misuses.add(f"only `principal` and `resource` have `.{names[0]}`. Read it from them.")
    # Any other expression may stand for either of the two.
    fact = _ENTITY_FACTS.get(subject.get("Var"))
    usage.facts.update([fact] if fact else _ENTITY_FACTS.values())


def _note_comparison(subject: JsonObject, other: JsonObject, usage: Usage) -> None:
    if path := _path(subject, "resource"):
        path = (facts.RESOURCE, *path)
    elif not (path := _path(subject)) or path[0] not in _CONTEXT_FACTS:
        return
    literals = (item.get("Value") for item in other.get("Set", [other]))
    usage.compared.update((path, text) for text in literals if isinstance(text, str))


def _path(expression: Json, root: str = "context") -> Path | None:
    names = []
    while "." in expression:
        names.append(expression["."]["attr"])
        expression = expression["."]["left"]
    return tuple(reversed(names)) if expression == {"Var": root} else None
