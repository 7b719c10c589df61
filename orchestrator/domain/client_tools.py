"""Tools that the client of a run executes itself, such as an action in a web page."""

from typing import Annotated, TypeAlias

from pydantic import AfterValidator, Field, StringConstraints

from orchestrator.domain.approvals import DAY
from orchestrator.domain.json import JsonObject, compact
from orchestrator.domain.json_schema import Schema, bytes_per_pattern
from orchestrator.domain.model import Model, Name, Prose

MAX_TOOLS = 128
MAX_DEFINITION_CHARACTERS = 256_000
MAX_RESULT_CHARACTERS = 40_000
_BYTES_FOR_PATTERNS = 64 * 2**20


class ClientTool(Model):
    name: Annotated[Name, StringConstraints(max_length=64)] = Field(
        description="The name by which the agent calls it."
    )
    description: Prose = Field("", description="Tells the agent what the tool does.")
    input_schema: JsonObject = Field(
        {"type": "object"}, description="A JSON Schema of its arguments."
    )
    timeout_ms: int = Field(
        DAY * 1000,
        gt=0,
        le=7 * DAY * 1000,
        description="How long the caller has to send the result, in milliseconds.",
    )


def _validate_tools(tools: list[ClientTool]) -> list[ClientTool]:
    if len({tool.name for tool in tools}) < len(tools):
        raise ValueError("two tools have the same name")
    if len(compact([tool.dump() for tool in tools])) > MAX_DEFINITION_CHARACTERS:
        raise ValueError(f"together they may have {MAX_DEFINITION_CHARACTERS:,} characters")
    each = bytes_per_pattern([tool.input_schema for tool in tools], _BYTES_FOR_PATTERNS)
    for tool in tools:
        try:
            Schema(tool.input_schema, pattern_bytes=each)
        except ValueError as error:
            raise ValueError(f"the schema of {tool.name!r} is not usable: {error}") from None
    return tools


ClientTools: TypeAlias = Annotated[
    list[ClientTool], Field(max_length=MAX_TOOLS), AfterValidator(_validate_tools)
]


class ClientResult(Model):
    """The result of a call, as reported by the client."""

    text: str = ""
    failed: bool = False
    too_large: bool = False
    message_id: str | None = None
    """The client's own id for its tool message."""
