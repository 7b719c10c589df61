"""Checks policies against the tools' schemas before they are saved."""

import json
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from difflib import get_close_matches

import cedarpy

from orchestrator.domain.facts import RESOURCE
from orchestrator.domain.json import JsonObject
from orchestrator.domain.memo import once_per_object
from orchestrator.governance.policy.cedar import fact_types
from orchestrator.governance.policy.cedar.argument_types import Reads, type_of_arguments
from orchestrator.governance.policy.cedar.conditions import format_path
from orchestrator.governance.policy.cedar.fact_types import hint
from orchestrator.governance.policy.cedar.json_schema import Shape
from orchestrator.governance.policy.cedar.model import (
    CLIENT_PREFIX,
    DELEGATE,
    EXECUTE,
    CedarPolicy,
    CedarTool,
    CedarTotal,
    PolicyError,
    client_tool,
    uid,
)
from orchestrator.governance.policy.cedar.statements import Statement, parse, with_location

_STRING = {"type": "String"}
_USER = {"id": _STRING, "account": _STRING, "groups": {"type": "Set", "element": _STRING}}
_CALLER = {
    "user": {"type": "Record", "attributes": _USER},
    "chain": {"type": "Set", "element": {"type": "Entity", "name": "Agent"}},
}
_BUILT_IN = {EXECUTE, DELEGATE}
_CONTEXTS_KEPT = 64
_NO_ACTION = "unable to find an applicable action"
_REMEDIES = {
    _NO_ACTION: "The principal is an Agent, and the resource a Tool or, to delegate, an Agent.",
    r"Long but saw decimal|Long and decimal|decimal and Long": (
        'A `number` argument or a sum is a decimal: write `.greaterThan(decimal("100.0"))`, '
        '`.lessThan(…)` or `== decimal("100.0")`.'
    ),
    r"expected decimal but saw Long": (
        "Compare an `integer` argument or a count with `> 100`, "
        'and a `number` or a sum with `decimal("100.0")`.'
    ),
    r'`args` in context for Action::"delegate"': (
        'A delegation has no arguments: limit the scope to `action in Action::"execute"`.'
    ),
    r"attribute `args\W": (
        "A policy can read only arguments to which the inputSchema of every tool in its scope "
        "gives a type. Correct the name, narrow the scope, or add the type."
    ),
    **fact_types.REMEDIES,
    r"attribute ": (
        "The context is {args, user: {id, account, groups}, chain, now, time, totals, "
        "untrustedArgs, paths, hosts, emailDomains, programs, sql, files, commands}."
    ),
    r"entity type": "The types are Agent, Tool and Action; groups are in `context.user.groups`.",
    r"": "Make the statement agree with the types in the tool's inputSchema.",
}


def validate(
    policies: Sequence[CedarPolicy],
    tools: Sequence[CedarTool],
    agents: Mapping[str, str] | None = None,
    totals: Mapping[str, CedarTotal] | None = None,
) -> list[str]:
    """Validates policies that are being saved, and returns warnings.

    `agents` maps ids to names. Raises PolicyError for the first policy that cannot be used.
    """
    by_name = {tool.name: tool for tool in tools}
    warnings = []
    for statement in (each for policy in policies for each in parse(policy)):
        own = {tool.name: tool for tool in _client_tools_in(statement)}
        known = own | by_name if own else by_name
        with _errors_with_location(statement):
            if statement.is_conditional_permit:
                raise PolicyError(
                    "a permit's conditions would limit nothing, since the grant already permits "
                    "the call. Write `forbid … unless { … }` with the same condition."
                )
            _check_tools(statement, known)
            fact_types.check_usage(statement.usage)
            _check_reads(statement, known, totals or {})
            if agents is not None:
                _check_agents(statement, agents)
            _check_scope(statement, known)
        for warning in _warnings(statement, known):
            warnings.append(with_location(statement.policy, statement.line, warning))
    return warnings


def validate_types(
    policies: Sequence[CedarPolicy],
    tools: Sequence[CedarTool],
    totals: Mapping[str, CedarTotal] | None = None,
) -> None:
    """Rechecks stored policies after tools or totals change. Raises PolicyError like `validate`."""
    by_name = {tool.name: tool for tool in tools}
    for statement in (each for policy in policies for each in parse(policy)):
        with _errors_with_location(statement):
            # An action that is no registered tool is one that a manifest's client runs.
            unlisted = {a for a in statement.named("Action") if a not in by_name} - _BUILT_IN
            own = {t.name: t for t in (*_client_tools_in(statement), *map(client_tool, unlisted))}
            _check_reads(statement, own | by_name if own else by_name, totals or {})


def _check_reads(
    statement: Statement, tools: dict[str, CedarTool], totals: Mapping[str, CedarTotal]
) -> None:
    fact_types.check_totals(statement.usage, totals)
    _check_types(statement, _actions_in_scope(statement, tools, totals), tools)
    if statement.usage.compared:
        in_scope = _tools_in_scope(statement, tools)
        known = [t for t in in_scope if t.input_schema is not None or _names(statement, t)]
        fact_types.check_arguments(statement.usage, known)


def _names(statement: Statement, tool: CedarTool) -> bool:
    return not statement.usage.entities.isdisjoint({("Action", tool.name), ("Tool", tool.id)})


@contextmanager
def _errors_with_location(statement: Statement) -> Iterator[None]:
    try:
        yield
    except PolicyError as error:
        raise PolicyError(with_location(statement.policy, statement.line, error)) from None


def _check_scope(statement: Statement, tools: dict[str, CedarTool]) -> None:
    """Rejects a scope that can never match. One that names no tool may match a future tool."""
    is_open = statement.resource is None and statement.resource_type in (None, "Tool")
    if is_open and (statement.actions is None or EXECUTE in statement.actions):
        return
    if not statement.can_match(DELEGATE, {"type": "Agent"}) and not any(
        _tools_in_scope(statement, tools)
    ):
        raise PolicyError("its action and its resource never match the same call. Correct one.")


def _tools_in_scope(statement: Statement, tools: dict[str, CedarTool]) -> Iterable[CedarTool]:
    actions, resource = statement.actions, statement.resource
    if not statement.can_match_resource({"type": "Tool"}):
        return ()
    found: Iterable[CedarTool] = tools.values()
    if actions is not None and EXECUTE not in actions:
        found = [tools[name] for name in sorted(actions) if name in tools]
    return [tool for tool in found if tool.id == resource["id"]] if resource else found


@once_per_object
def _known_contexts(tool: CedarTool) -> dict[str, str]:
    return {}


def _context_of(tool: CedarTool, reads: Reads, key: str) -> str:
    """Returns the type of the context as JSON, for statements that read this of the arguments."""
    known = _known_contexts(tool)
    if (context := known.get(key)) is None:
        args = type_of_arguments(tool.input_schema, reads)
        context = sys.intern(json.dumps({"args": args.declaration()} if args.kind else {}))
        if len(known) >= _CONTEXTS_KEPT:
            known.clear()
        known[key] = context
    return context


def _actions_in_scope(
    statement: Statement, tools: dict[str, CedarTool], totals: Mapping[str, CedarTotal]
) -> JsonObject:
    """Declares the actions that the statement can match, with only what it reads of each."""
    named = {*statement.named("Action")}
    usage = statement.usage
    reads = Reads.of_arguments([usage])
    needs_schema = fact_types.depends_on_arguments(usage, totals)

    def facts_of(tool: CedarTool | None) -> JsonObject:
        if not usage.facts:
            return {}
        # A statement that picks its tools by their attributes may skip those that lack a fact.
        if RESOURCE in usage.facts and not (tool and _names(statement, tool)):
            return fact_types.declare_all(usage, totals)
        return fact_types.declare(usage, totals, tool)

    key = repr(reads)
    actions: JsonObject = {}
    alike = set()
    for tool in _tools_in_scope(statement, tools):
        if tool.input_schema is None and statement.usage.paths:
            if not tool.is_client_tool and _names(statement, tool):
                raise PolicyError(
                    f'it reads the arguments of "{tool.name}", which has no schema yet. '
                    "Give the tool an inputSchema, or connect its server first."
                )
            continue
        if tool.input_schema is None and needs_schema and not _names(statement, tool):
            continue
        context, facts = _context_of(tool, reads, key), facts_of(tool)
        # Tools that look the same to the statement are declared only once.
        if (likeness := (context, repr(facts), tool.name in named and tool.name)) not in alike:
            alike.add(likeness)
            actions[tool.name] = _applies_to("Tool", _CALLER | json.loads(context) | facts)
    if statement.can_match(DELEGATE, {"type": "Agent"}):
        actions[DELEGATE] = _applies_to("Agent", _CALLER | facts_of(None))
    return actions


def _applies_to(resource_type: str, context: JsonObject) -> JsonObject:
    return {
        "principalTypes": ["Agent"],
        "resourceTypes": [resource_type],
        "context": {"type": "Record", "attributes": context},
    }


def _check_types(statement: Statement, in_scope: JsonObject, tools: dict[str, CedarTool]) -> None:
    actions: JsonObject = {EXECUTE: {}, DELEGATE: {}}
    for name in (*statement.named("Action"), *in_scope):
        actions.setdefault(name, {"memberOf": [{"id": EXECUTE}]})
    for name, applies_to in in_scope.items():
        actions[name]["appliesTo"] = applies_to
    schema = {"": {"entityTypes": fact_types.ENTITY_TYPES, "actions": actions}}
    errors = cedarpy.validate_policies(statement.text, schema).errors
    causes = sorted(re.sub(r"^for policy `\w+`, ", "", error.error) for error in errors)
    # That error is a side effect of any other. An empty scope is allowed, since a matching tool may
    # be added later.
    if len(causes) > 1 or not in_scope:
        causes = [cause for cause in causes if _NO_ACTION not in cause]
    if causes:
        remedy = next(text for sign, text in _REMEDIES.items() if re.search(sign, causes[0]))
        raise PolicyError(f"{causes[0]}. {remedy}{_available_arguments(causes[0], tools)}")


def _available_arguments(cause: str, tools: dict[str, CedarTool]) -> str:
    missing = re.search(r'attribute `args.* for Action::"(.*)" not found', cause)
    if not missing or missing[1] not in tools:
        return ""
    schema = tools[missing[1]].input_schema
    return f" Its arguments: {', '.join(Shape(schema, [schema]).names()) or 'none'}."


def _warnings(statement: Statement, tools: dict[str, CedarTool]) -> Iterator[str]:
    if statement.compiled["effect"] == "permit":
        yield "a permit cannot widen a grant, nor narrow one. Add a grant, or use forbid … unless."
    else:
        for path in sorted(statement.usage.guards):
            yield (
                f"a call that leaves out {format_path(path)} passes this forbid, because of `has`. "
                "Without the guard, such a call is denied."
            )
    if statement.usage.facts:
        yield from fact_types.warnings(statement.usage, list(_tools_in_scope(statement, tools)))
    named = {*statement.named("Action"), *statement.named("Tool")}
    names = named | {id.removeprefix(CLIENT_PREFIX) for id in named}
    for tool in map(tools.get, sorted(names) if statement.usage.values else ()):
        if tool and tool.is_client_tool and named & {tool.name, tool.id}:
            yield (
                f'the schema of "{tool.name}" comes with each run, so these arguments are checked '
                "then. A call is denied if their names or types do not fit."
            )


def _client_tools_in(statement: Statement) -> list[CedarTool]:
    """Only a run knows its client's tools, so an id such as `client:paint` is not checked."""
    ids = (id for id in statement.named("Tool") if id.startswith(CLIENT_PREFIX))
    return [client_tool(id.removeprefix(CLIENT_PREFIX)) for id in ids]


def _check_tools(statement: Statement, tools: dict[str, CedarTool]) -> None:
    """Checks that the named tools exist, since a misspelt name would never match."""
    if statement.compiled["action"] == {"op": "==", "entity": uid("Action", EXECUTE)}:
        raise PolicyError('"execute" is a group of actions. Write `action in Action::"execute"`.')
    for name in statement.named("Action"):
        if name not in tools and name not in (EXECUTE, DELEGATE):
            actions = [EXECUTE, DELEGATE, *tools]
            near = [DELEGATE] if name == "invoke_agent" else get_close_matches(name, actions)
            raise PolicyError(
                f'no tool is named "{name}". {hint(near)}Use the name that agents call, '
                "and register the tool before its policy. For a tool of a run's own client, "
                f'write `resource == Tool::"{CLIENT_PREFIX}{name}"`.'
            )
    for id in statement.named("Tool"):
        if not any(tool.id == id for tool in tools.values()):
            raise PolicyError(f'no tool has the id "{id}". To go by name, write `Action::"NAME"`.')


def _check_agents(statement: Statement, names_by_id: Mapping[str, str]) -> None:
    for id in statement.named("Agent"):
        if id not in names_by_id:
            namesakes = [each for each, name in names_by_id.items() if name == id]
            near = namesakes or get_close_matches(id, names_by_id)
            raise PolicyError(
                f'no agent has the id "{id}". {hint(near)}Create the agent before its policy.'
            )
