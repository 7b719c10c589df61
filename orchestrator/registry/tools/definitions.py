"""Turns what an MCP server lists into a tool's definition, and says what was wrong with it."""

from dataclasses import dataclass

from orchestrator.domain.json import JsonObject
from orchestrator.domain.json_schema import Schema
from orchestrator.domain.schema_dialects import standard_input_schema, standard_schema
from orchestrator.infra.clients.mcp import ListedTool
from orchestrator.registry.tools.tables import Definition


@dataclass(frozen=True)
class Assessment:
    definition: Definition
    problem: str | None
    """Why the tool cannot be called unless it is given an input schema of its own."""
    warnings: list[str]


def assess(listed: ListedTool) -> Assessment:
    arguments = standard_input_schema(listed.input_schema)
    result = standard_schema(listed.output_schema or {})
    warnings = [
        f"The {side} schema of {listed.name!r} refers to {', '.join(each.dangling):.300}, "
        "which it does not define. Any value is accepted there."
        for side, each in (("input", arguments), ("output", result))
        if each.dangling
    ]
    if unusable_output := _fault_in(result.schema):
        warnings.append(
            f"The output schema of {listed.name!r} is not usable, so its results are not checked: "
            f"{unusable_output}. To check them, give the tool an `outputSchema` of your own."
        )
    definition = Definition(
        description=listed.description,
        input_schema=arguments.schema,
        output_schema=None if unusable_output else result.schema or None,
    )
    return Assessment(definition, listed.problem or input_problem(arguments.schema), warnings)


def input_problem(schema: JsonObject) -> str | None:
    if fault := _fault_in(schema):
        return f"its input schema is not usable: {fault}"
    if schema.get("type") != "object":
        return "its input schema does not describe an object, which is what MCP sends"
    return None


def _fault_in(schema: JsonObject) -> str | None:
    try:
        Schema(schema)
    except ValueError as error:
        return str(error)
    return None
