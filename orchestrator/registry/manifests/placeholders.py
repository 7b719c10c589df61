"""Finds misspelt placeholders by checking them against the manifest's own schemas."""

import difflib
from collections.abc import Iterable, Iterator

from orchestrator.domain.errors import Invalid
from orchestrator.domain.json import Json, JsonObject, Place
from orchestrator.infra.templates import Path, paths_in
from orchestrator.registry.credentials.placeholders import CREDENTIAL_ROOTS
from orchestrator.registry.manifests import uses
from orchestrator.registry.manifests.conditions import Condition
from orchestrator.registry.manifests.format import Flow, Llm, Node, Sequential, ToolStep, steps_of
from orchestrator.registry.manifests.shapes import Shape
from orchestrator.registry.manifests.tools import HttpTool, McpTools
from orchestrator.registry.manifests.values import USER_QUERY

_SCALARS = ("string", "number", "integer", "boolean")


def require_known(node: Node, place: Place) -> None:
    """Raises Invalid for an unknown placeholder. Prompts may have them: they render as empty."""
    for within, paths, state in _templates_of(node):
        for path in sorted(paths):
            _schema_at(path, state, (*place, *within))
    for within, source, state in _conditions_of(node):
        _require_meaningful(Condition(source), state, (*place, *within))
    for within, entry in uses.tools_of(node):
        if isinstance(node, Llm) and node.input_schema and isinstance(entry, HttpTool):
            _refuse_near_misses(entry, Shape(node.input_schema).fields, (*place, *within))


def _refuse_near_misses(entry: HttpTool, input_fields: JsonObject, place: Place) -> None:
    """Rejects likely typos, because the model fills any placeholder that is not an input field."""
    declared = Shape(entry.input_schema).fields if entry.input_schema else {}
    names = {path[0] for path in entry.paths}
    for name in sorted(names - {*input_fields, *declared, *CREDENTIAL_ROOTS, USER_QUERY}):
        if close := difflib.get_close_matches(name, input_fields.keys() - names, 1, 0.85):
            raise Invalid(
                f"The model would choose `{name}`. Is it the input's `{close[0]}`? If not, list "
                "it in the tool's own `inputSchema`.",
                place=place,
            )


def _templates_of(node: Node) -> Iterator[tuple[Place, Iterable[Path], JsonObject]]:
    state = _state_schema(node)
    if isinstance(node, Flow):
        for number, (at, step) in enumerate(steps_of(node)):
            yield (*at, "input"), paths_in(step.input), _state_schema(node, number)
        yield ("output",), paths_in(node.output), state
    elif isinstance(node, ToolStep):
        read = node.tool.paths if isinstance(node.tool, HttpTool) else paths_in(node.tool.params)
        yield ("tool",), (path for path in read if path[0] not in CREDENTIAL_ROOTS), state
    for at, entry in uses.tools_of(node):
        if isinstance(entry, McpTools):
            yield at, paths_in([each.params for each in entry.tools or ()]), state


def _conditions_of(node: Node) -> Iterator[tuple[Place, str, JsonObject]]:
    for number, (at, step) in enumerate(steps_of(node)):
        if step.when:
            yield (*at, "when"), step.when, _state_schema(node, number)
    if isinstance(node, Sequential) and node.until:
        yield ("until",), node.until, _state_schema(node)


def _state_schema(node: Node, step_number: int | None = None) -> JsonObject:
    """Returns the schema of the state that the node, or one of its steps, can read."""
    given = Shape(node.input_schema).schema if node.input_schema else {}
    fields = {USER_QUERY: {}, **given.get("properties", {})}
    steps = [step for _, step in steps_of(node)]
    if isinstance(node, Sequential) and not node.until:
        steps = steps[:step_number]
    for step in steps:
        written = step.agent.output_schema if isinstance(step.agent, Llm) else None
        is_shared_key = step.key in fields
        fields[step.key] = Shape(written).schema if written and not is_shared_key else {}
    return given | {"properties": fields}


def _schema_at(path: Path, schema: Json, place: Place) -> Json:
    for name in path:
        if not isinstance(schema, dict):
            return None
        fields = schema.get("properties", {})
        is_closed = schema.get("additionalProperties") is False or schema.get("type") in _SCALARS
        if name not in fields and is_closed and "patternProperties" not in schema:
            close = difflib.get_close_matches(name, fields, 1)
            hint = f"Is it `{close[0]}`?" if close else "Correct it, or add it to the schema."
            message = f"`{{{{{'.'.join(path)}}}}}` never has a value: there is no `{name}` here."
            raise Invalid(f"{message} {hint}", place=place)
        schema = fields.get(name)
    return schema


def _require_meaningful(condition: Condition, state: JsonObject, place: Place) -> None:
    for path in sorted(condition.paths):
        _schema_at(path, state, place)
    for comparison in condition.comparisons:
        left, right = comparison.left, comparison.right
        if right is None:
            continue
        if not (left.path or right.path):
            raise Invalid(
                f"`{left.written} {comparison.sign} {right.written}` reads no value. "
                "Write a value's name as {{name}}.",
                place=place,
            )
        for read, other in ((left, right), (right, left)):
            schema = _schema_at(read.path, state, place) if read.path else None
            choices = schema.get("enum") if isinstance(schema, dict) else None
            if choices and isinstance(other.literal, str) and other.literal not in choices:
                listed = ", ".join(map(str, choices))
                message = f"{read.written} is never {other.written}. It is one of: {listed}."
                raise Invalid(message, place=place)
