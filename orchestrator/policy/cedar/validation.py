"""Checks policies against the tools' schemas before they are saved."""

import json
import re
from collections.abc import Iterator, Sequence
from difflib import get_close_matches

import cedarpy

from orchestrator.domain.json import JsonObject
from orchestrator.policy.cedar.argument_types import Reads, type_of_arguments
from orchestrator.policy.cedar.conditions import written
from orchestrator.policy.cedar.model import (
    DELEGATE,
    EXECUTE,
    CedarPolicy,
    CedarTool,
    PolicyError,
    uid,
)
from orchestrator.policy.cedar.shapes import Shape
from orchestrator.policy.cedar.statements import Statement, located, parse

_STRING = {"type": "String"}
_USER = {"id": _STRING, "groups": {"type": "Set", "element": _STRING}}
_CALLER = {
    "user": {"type": "Record", "attributes": _USER},
    "chain": {"type": "Set", "element": {"type": "Entity", "name": "Agent"}},
}
_NO_ACTION = "unable to find an applicable action"
_REMEDIES = {
    _NO_ACTION: "The principal is an Agent, and the resource a Tool or, to delegate, an Agent.",
    r"Long but saw decimal|Long and decimal|decimal and Long": (
        'A `number` argument is a decimal: write `.greaterThan(decimal("100.0"))`, '
        '`.lessThan(…)` or `== decimal("100.0")`.'
    ),
    r"expected decimal but saw Long": (
        'Compare an `integer` argument with `> 100`, and a `number` with `decimal("100.0")`.'
    ),
    r'`args` in context for Action::"delegate"': (
        'A delegation has no arguments: limit the scope to `action in Action::"execute"`.'
    ),
    r"attribute `args\W": (
        "A policy can read only arguments to which the inputSchema of every tool in its scope "
        "gives a type. Correct the name, narrow the scope, or add the type."
    ),
    r"attribute ": "Entities have no attributes; the context is {args, user: {id, groups}, chain}.",
    r"entity type": "The types are Agent, Tool and Action; groups are in `context.user.groups`.",
    r"": "Make the statement agree with the types in the tool's inputSchema.",
}


def validate(policies: Sequence[CedarPolicy], tools: Sequence[CedarTool]) -> list[str]:
    """Returns warnings. Raises PolicyError for the first policy that cannot be used."""
    by_name = {tool.name: tool for tool in tools}
    ids = {tool.id for tool in tools}
    warnings = []
    for policy in policies:
        for statement in parse(policy):
            try:
                _check_names(statement, by_name)
                actions = _actions_in_scope(statement, by_name)
                _check_types(statement, actions, by_name)
            except PolicyError as error:
                raise PolicyError(located(policy.name, statement.line, error)) from None
            for warning in _warnings(statement, ids, applies=bool(actions)):
                warnings.append(located(policy.name, statement.line, warning))
    return warnings


def _named(statement: Statement, entity_type: str) -> list[str]:
    return sorted(name for kind, name in statement.usage.entities if kind == entity_type)


def _check_names(statement: Statement, tools: dict[str, CedarTool]) -> None:
    if statement.compiled["action"] == {"op": "==", "entity": uid("Action", EXECUTE)}:
        raise PolicyError('"execute" is a group of actions. Write `action in Action::"execute"`.')
    for name in _named(statement, "Action"):
        if name in tools or name in (EXECUTE, DELEGATE):
            continue
        known = [*tools, EXECUTE, DELEGATE]
        near = [DELEGATE] if name == "invoke_agent" else get_close_matches(name, known)
        hint = "Did you mean " + " or ".join(f'"{each}"' for each in near) + "? " if near else ""
        raise PolicyError(
            f'no tool is named "{name}". {hint}Use the name that agents call, '
            "and register the tool before its policy."
        )


def _actions_in_scope(statement: Statement, tools: dict[str, CedarTool]) -> JsonObject:
    """Declares the actions that the statement can meet, with only the arguments that it reads."""
    named = {*_named(statement, "Action")}
    named_ids = {*_named(statement, "Tool")}
    reads = Reads.of_arguments([statement.usage])
    broad = statement.actions is None or EXECUTE in statement.actions
    actions: JsonObject = {}
    alike = set()
    for tool in tools.values() if broad else (tools[name] for name in sorted(named & tools.keys())):
        if not statement.can_match(tool.name, uid("Tool", tool.id)):
            continue
        if tool.input_schema is None and statement.usage.paths:
            if tool.name in named or tool.id in named_ids:
                raise PolicyError(
                    f'it reads the arguments of "{tool.name}", which has no schema yet. '
                    "Give the tool an inputSchema, or connect its server first."
                )
            continue
        args = type_of_arguments(tool.input_schema, reads)
        context = _CALLER | ({"args": args.declaration()} if args.kind else {})
        # Among tools that the statement cannot tell apart, one stands for all.
        if (likeness := json.dumps([context, tool.name in named and tool.name])) not in alike:
            alike.add(likeness)
            actions[tool.name] = _applies_to("Tool", context)
    if statement.can_match(DELEGATE, {"type": "Agent"}):
        actions[DELEGATE] = _applies_to("Agent", _CALLER)
    return actions


def _applies_to(resource_type: str, context: JsonObject) -> JsonObject:
    return {
        "principalTypes": ["Agent"],
        "resourceTypes": [resource_type],
        "context": {"type": "Record", "attributes": context},
    }


def _check_types(statement: Statement, in_scope: JsonObject, tools: dict[str, CedarTool]) -> None:
    actions: JsonObject = {EXECUTE: {}, DELEGATE: {}}
    for name in (*_named(statement, "Action"), *in_scope):
        actions.setdefault(name, {"memberOf": [{"id": EXECUTE}]})
    for name, applies_to in in_scope.items():
        actions[name]["appliesTo"] = applies_to
    schema = {"": {"entityTypes": {"Agent": {}, "Tool": {}}, "actions": actions}}
    errors = cedarpy.validate_policies(statement.text, schema).errors
    causes = sorted(re.sub(r"^for policy `\w+`, ", "", error.error) for error in errors)
    # That error follows from any other. With nothing in scope it only warns: a tool may come later.
    if len(causes) > 1 or not in_scope:
        causes = [cause for cause in causes if _NO_ACTION not in cause]
    if causes:
        remedy = next(text for sign, text in _REMEDIES.items() if re.search(sign, causes[0]))
        raise PolicyError(f"{causes[0]}. {remedy}{_arguments_on_offer(causes[0], tools)}")


def _arguments_on_offer(cause: str, tools: dict[str, CedarTool]) -> str:
    missing = re.search(r'attribute `args.* for Action::"(.*)" not found', cause)
    if not missing or missing[1] not in tools:
        return ""
    schema = tools[missing[1]].input_schema
    return f" Its arguments: {', '.join(Shape(schema, [schema]).names()) or 'none'}."


def _warnings(statement: Statement, tool_ids: set[str], applies: bool) -> Iterator[str]:
    if statement.compiled["effect"] == "permit":
        yield "a permit cannot widen a grant, nor narrow one. Add a grant, or use forbid … unless."
    else:
        for path in sorted(statement.usage.guards):
            yield (
                f"a call that leaves out {written(path)} passes this forbid, because of `has`. "
                "Without the guard, such a call is denied."
            )
    for tool_id in _named(statement, "Tool"):
        if tool_id not in tool_ids:
            yield f'no tool has the id "{tool_id}". To go by name, write `Action::"NAME"`.'
    if not applies:
        yield "its scope matches no tool at present. Check its action and its resource."
