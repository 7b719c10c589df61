"""Wraps the orchestrator's tools and the crew's own tools for one turn."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

from crewai.tools import BaseTool
from pydantic import BaseModel, Field

from agentic_sdk.adapters._common import schema_of
from agentic_sdk.adapters.crewai.journal import Journal
from agentic_sdk.errors import message_for_model
from agentic_sdk.turns import Tool
from agentic_sdk.wire import JsonObject


class _Journalled(BaseTool):
    act: Callable[[JsonObject], str] = Field(exclude=True)

    def _run(self, /, **arguments: Any) -> str:
        return self.act(arguments)


def _never_cached(*_: object) -> bool:
    """Disables CrewAI's cache, because every call must reach the gateway."""
    return False


def platform_tool(tool: Tool, journal: Journal) -> BaseTool:
    # CrewAI tells the model that every argument is required, so null means "omitted".
    schema = schema_of(tool)
    properties = schema["properties"]
    optional = properties.keys() - set(schema.get("required", ()))
    for name in optional:
        properties[name] = {"anyOf": [properties[name], {"type": "null"}]}

    class Arguments(BaseModel, extra="allow"):
        """Accepts any arguments, because the gateway validates them."""

        @classmethod
        def model_json_schema(cls, *_: Any, **__: Any) -> JsonObject:
            return deepcopy(schema)

    def act(arguments: JsonObject) -> str:
        given = {k: v for k, v in arguments.items() if v is not None or k not in optional}
        return journal.call(tool.name, given)

    return _Journalled(
        name=tool.name,
        description=tool.description,
        args_schema=Arguments,
        cache_function=_never_cached,
        act=act,
    )


def local_tool(tool: BaseTool, journal: Journal) -> BaseTool:
    """Wraps a local tool, which runs ungoverned in this process, so that a replay skips it."""

    def run(arguments: JsonObject) -> JsonObject:
        uncounted = tool.model_copy(update={"max_usage_count": None})
        try:
            tool._validate_kwargs(arguments)
        except ValueError as error:  # This message quotes only the model's own arguments.
            return {"error": str(error)}
        try:
            return {"output": tool.format_output_for_agent(uncounted.run(**arguments))}
        except Exception as error:
            return {"error": message_for_model(error)}

    def act(arguments: JsonObject) -> str:
        step = journal.once(["own", tool.name, arguments], lambda: run(arguments))
        if "error" in step:
            raise RuntimeError(step["error"])
        return str(step["output"])

    return _Journalled(
        name=tool.name,
        description=tool.description,
        args_schema=tool.args_schema,
        result_as_answer=tool.result_as_answer,
        max_usage_count=tool.max_usage_count,
        tool_failure_policy=tool.tool_failure_policy,
        cache_function=_never_cached,
        act=act,
    )
