"""Declares the facts that a statement reads, and refuses those that its tools cannot have."""

import posixpath
from collections.abc import Iterable, Iterator, Mapping, Sequence
from difflib import get_close_matches

from orchestrator.domain import facts
from orchestrator.domain.json import JsonObject
from orchestrator.governance.policy.cedar.conditions import Path, Usage
from orchestrator.governance.policy.cedar.json_schema import Shape
from orchestrator.governance.policy.cedar.model import CedarTool, CedarTotal, PolicyError

_STRING = {"type": "String"}
_LONG = {"type": "Long"}
_STRINGS = {"type": "Set", "element": _STRING}


def _record(**attributes: JsonObject) -> JsonObject:
    return {"type": "Record", "attributes": attributes}


ENTITY_TYPES = {
    "Agent": {"shape": _record(tags=_STRINGS)},
    "Tool": {"shape": _record(category=_STRING, riskLevel=_STRING, server=_STRING, tags=_STRINGS)},
}
_TYPES: dict[str, JsonObject] = {
    facts.NOW: {"type": "Extension", "name": "datetime"},
    facts.TIME: _record(hour=_LONG, minute=_LONG, weekday=_LONG),
    facts.UNTRUSTED_ARGS: _STRINGS,
    facts.PATHS: _record(allUnder=_STRINGS, anyUnder=_STRINGS),
    facts.HOSTS: _STRINGS,
    facts.EMAIL_DOMAINS: _STRINGS,
    facts.PROGRAMS: _STRINGS,
    facts.SQL: _record(kinds=_STRINGS, tables=_STRINGS),
    facts.FILES: _record(read=_STRINGS, written=_STRINGS, deleted=_STRINGS),
    facts.COMMANDS: _STRINGS,
}
# A tool has one of these facts if it has an argument of one of these kinds.
_KINDS = {
    facts.PATHS: ("path", "shell"),
    facts.HOSTS: ("url",),
    facts.EMAIL_DOMAINS: ("email",),
    facts.PROGRAMS: ("shell",),
    facts.SQL: ("sql",),
    facts.FILES: ("path", "shell", "directory", "searchPath", "glob", "patch", "code"),
    facts.COMMANDS: ("shell", "code"),
}
_CHOICES: dict[Path, Sequence[str]] = {
    (facts.RESOURCE, "riskLevel"): ("low", "medium", "high", "critical"),
    (facts.SQL, "kinds"): (
        *("select", "insert", "update", "delete", "merge"),
        *("create", "alter", "drop", "truncate", "other"),
    ),
    **{(facts.FILES, use): tuple(facts.Place) for use in facts.Files.model_fields},
}
_NARROW = (
    'Narrow the scope to the tools that have it, or test `resource.tags.contains("…") &&` first.'
)
# What to do about each of Cedar's complaints, by a pattern in its message.
REMEDIES = {
    r"`(untrustedArgs|paths|hosts|emailDomains|programs|sql|files|commands)` "
    r'in context for Action::"delegate"': (
        'A delegation has no arguments: limit the scope to `action in Action::"execute"`.'
    ),
    **{
        f"attribute `{fact}` in context": (
            f"It needs an argument of the kind {' or '.join(kinds)} in the tool's argumentKinds. "
            + _NARROW
        )
        for fact, kinds in _KINDS.items()
    },
    r"attribute `totals\W": (
        f"The total is kept apart by an argument that this call does not have. {_NARROW}"
    ),
    r"attribute `time\W": "`context.time` has hour, minute and weekday.",
    r"attribute `paths\W": "`context.paths` has allUnder and anyUnder.",
    r"attribute `sql\W": "`context.sql` has kinds and tables.",
    r"attribute `files\W": "`context.files` has read, written and deleted.",
    r"on entity type": (
        "An Agent has tags, and a Tool has category, riskLevel, server and tags. "
        "To leave delegations out, write `resource is Tool`."
    ),
}


def depends_on_arguments(usage: Usage, totals: Mapping[str, CedarTotal]) -> bool:
    keyed = (totals[name].key_arguments for name in facts.members_of(facts.TOTALS, usage.facts))
    return not usage.facts.isdisjoint(_KINDS) or any(keyed)


def declare(usage: Usage, totals: Mapping[str, CedarTotal], tool: CedarTool | None) -> JsonObject:
    """Returns the types of the facts that are read and that the tool has. None is a delegation."""
    declared = {}
    for family in sorted(set(map(facts.family_of, usage.facts)) & _TYPES.keys()):
        if family in (facts.NOW, facts.TIME) or (tool and _has_kind_for(tool, family)):
            declared[family] = _TYPES[family]
    if names := facts.members_of(facts.TOTALS, usage.facts):
        keyed = (name for name in names if _has_key(tool, totals[name]))
        declared |= _totals(keyed, totals)
    return declared


def declare_all(usage: Usage, totals: Mapping[str, CedarTotal]) -> JsonObject:
    families = sorted(set(map(facts.family_of, usage.facts)) & _TYPES.keys())
    names = facts.members_of(facts.TOTALS, usage.facts)
    return {family: _TYPES[family] for family in families} | _totals(names, totals)


def _totals(names: Iterable[str], totals: Mapping[str, CedarTotal]) -> JsonObject:
    decimal = {"type": "Extension", "name": "decimal"}
    types = {name: decimal if totals[name].is_sum else _LONG for name in names}
    return {facts.TOTALS: _record(**types)}


def _has_kind_for(tool: CedarTool, fact: str) -> bool:
    return fact not in _KINDS or not tool.argument_kinds.isdisjoint(_KINDS[fact])


def _has_key(tool: CedarTool | None, total: CedarTotal) -> bool:
    return all(tool and _may_take(tool, argument) for argument in total.key_arguments)


def _may_take(tool: CedarTool, argument: str) -> bool:
    shape = Shape(tool.input_schema, [tool.input_schema])
    is_open = tool.input_schema is None or shape.member(argument).kind is not None
    return is_open or argument in shape.names()


def check_totals(usage: Usage, totals: Mapping[str, CedarTotal]) -> None:
    for name in facts.members_of(facts.TOTALS, usage.facts):
        if name not in totals:
            raise PolicyError(
                f'no total is named "{name}". {hint(get_close_matches(name, totals))}'
                "A total must exist for as long as a policy reads it."
            )


def check_arguments(usage: Usage, tools: Sequence[CedarTool]) -> None:
    """Checks the names that are looked for in `untrustedArgs`. A misspelt one would never match."""
    for path, name in sorted(usage.compared):
        if path == (facts.UNTRUSTED_ARGS,) and not any(_may_take(tool, name) for tool in tools):
            known = {n for t in tools for n in Shape(t.input_schema, [t.input_schema]).names()}
            raise PolicyError(
                f'no tool in its scope has an argument named "{name}", so `context.untrustedArgs` '
                f"never holds it. {hint(get_close_matches(name, known))}"
                "Name an argument at the top of the tool's inputSchema."
            )


def warnings(usage: Usage, tools: Sequence[CedarTool]) -> Iterator[str]:
    for fact in sorted(usage.facts & _KINDS.keys()):
        if not any(_has_kind_for(tool, fact) for tool in tools):
            yield (
                f"no tool in its scope has an argument of the kind {' or '.join(_KINDS[fact])}, "
                f"so a call for which it reads `context.{fact}` is denied. Set argumentKinds."
            )


def check_usage(usage: Usage) -> None:
    """Refuses a way of reading a fact that cannot do what its author means."""
    if usage.misuses:
        raise PolicyError(min(usage.misuses))
    if usage.timezone and not facts.members_of(facts.TIME, usage.facts):
        raise PolicyError("@timezone applies only to `context.time`, which it does not read.")
    for path, text in sorted(usage.compared):
        if remedy := _why_never(path, text):
            name = ".".join(path if path[0] == facts.RESOURCE else ("context", *path))
            raise PolicyError(f'`{name}` can never match "{text}". {remedy}')


def _why_never(path: Path, text: str) -> str | None:
    if path in _CHOICES:
        return None if text in _CHOICES[path] else f"Use one of {', '.join(_CHOICES[path])}."
    is_domain = path[0] in (facts.HOSTS, facts.EMAIL_DOMAINS)
    if is_domain and not set(text).isdisjoint("/@* "):
        return 'Write each name alone and in full, such as "mail.example.com".'
    if (is_domain or path[0] == facts.SQL) and text != text.lower():
        return f'It is in lower case: write "{text.lower()}".'
    if path[0] == facts.PATHS and text != (folder := posixpath.normpath(f"/{text.lstrip('/')}")):
        return f'Its folders are absolute and resolved, with no slash at the end: "{folder}".'
    return None


def hint(near: Iterable[str]) -> str:
    listed = " or ".join(f'"{each}"' for each in near)
    return f"Did you mean {listed}? " if listed else ""
