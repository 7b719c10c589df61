"""Checks a tool's argument kinds, base directory and trusted result when the tool is saved."""

from collections.abc import Iterator

from orchestrator.domain import json_paths
from orchestrator.domain.errors import Invalid
from orchestrator.domain.json import JsonObject
from orchestrator.domain.model import parse_model
from orchestrator.domain.principals import SYSTEM
from orchestrator.governance.argument_kinds import paths
from orchestrator.governance.argument_kinds.errors import Unreadable
from orchestrator.governance.policy.cedar.json_schema import Shape
from orchestrator.infra.resources.change import Change
from orchestrator.registry.tools.memory_tools import is_memory
from orchestrator.registry.tools.tables import Tool, ToolSpec


async def validate_tools(change: Change) -> None:
    """Runs after servers' schemas are pinned, and also checks what a developer has requested."""
    saved = {
        outcome.id
        for outcome in change.outcomes
        if outcome.resource == "tools" and outcome.action not in ("unchanged", "deleted")
    }
    # Nobody could act on a refusal to pin a schema that arrives late, or to undo a release.
    is_automatic = change.actor.id == SYSTEM or any(
        outcome.resource == "releases" and outcome.action != "created"
        for outcome in change.outcomes
    )
    for id in () if is_automatic else sorted(saved):
        if (tool := await change.tx.get(Tool, (change.tenant_id, id))) is None:
            continue
        if tool.requested_change:
            spec = parse_model(ToolSpec, tool.spec.dump() | tool.requested_change)
            tool = Tool(key=tool.key, spec=spec, pinned=tool.pinned)
        for field, problem in _problems(tool):
            raise Invalid(f"`{field}` of the tool {tool.key!r}: {problem}")


def _problems(tool: Tool) -> Iterator[tuple[str, str]]:
    spec, definition = tool.spec, tool.definition
    if spec.argument_kinds and definition.input_schema is not None:
        for problem in _kind_problems(spec, definition.input_schema):
            yield "argumentKinds", problem
    if spec.base_directory is not None:
        try:
            paths.resolve(spec.base_directory, None)
        except Unreadable:
            yield "baseDirectory", "Give a plain absolute path, such as /data."
    if spec.trusted_result and is_memory(spec):
        yield "trustedResult", "Memory holds what agents wrote, so it cannot be trusted. Remove it."
    if isinstance(spec.trusted_result, list):
        for path in spec.trusted_result:
            if unusable := _path_problem(path, definition.output_schema):
                yield "trustedResult", unusable


def _kind_problems(spec: ToolSpec, schema: JsonObject) -> Iterator[str]:
    arguments = Shape(schema, [schema])
    declared = arguments.names()
    for name in spec.argument_kinds:
        if name not in declared:
            yield (
                f"The tool has no argument {name!r:.200}. Correct or remove it. "
                f"Its arguments are: {', '.join(declared[:20]) or 'none'}."
            )
        shape = arguments.member(name)
        if (shape.element() if shape.kind == "array" else shape).kind not in ("string", None):
            yield f"Only text or a list of texts can have a kind, and {name!r} is neither."


def _path_problem(path: str, schema: JsonObject | None) -> str | None:
    """Follows the path through the output schema, for as long as both are definite."""
    from jsonpath_rfc9535.segments import JSONPathChildSegment
    from jsonpath_rfc9535.selectors import NameSelector

    try:
        query = json_paths.parse(path)
    except ValueError as error:
        return str(error)
    shape = Shape(schema, [schema])
    for segment in query.segments:
        if not isinstance(segment, JSONPathChildSegment):
            break
        names = [each.name for each in segment.selectors if isinstance(each, NameSelector)]
        declared = shape.names()
        for name in names:
            if declared and name not in declared and shape.member(name).kind is None:
                return (
                    f"{path!r} names {name!r}, which the output schema does not have there. "
                    f"It has: {', '.join(declared[:20])}."
                )
        if names and len(segment.selectors) == 1:
            shape = shape.member(names[0])
        elif not names and shape.kind == "array":
            shape = shape.element()
        else:
            break
    return None
