"""An evaluation case: the agent's input, the simulated responses and the expected outcome."""

from typing import Annotated

import re2
from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints, WrapValidator

from orchestrator.domain.json import Json, JsonObject
from orchestrator.domain.json_schema import Schema
from orchestrator.domain.messages import UserInput, validate_run_input
from orchestrator.domain.model import Id, Model, Name, Prose

ERASED_INPUT = "[erased]"


def compile_pattern(source: str) -> "re2._Regexp":
    """Compiles with RE2, which matches in linear time whatever the pattern."""
    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(source, options)
    except re2.error:
        raise ValueError("it is no RE2 pattern; there is no lookaround or backreference") from None


def _pattern(source: str) -> str:
    compile_pattern(source)
    return source


def _schema(schema: JsonObject) -> JsonObject:
    Schema(schema)
    return schema


def _listed(given: Json) -> Json:
    return [given] if isinstance(given, str) else given


_Names = Annotated[list[Name], BeforeValidator(_listed), Field(max_length=100)]
_Texts = Annotated[list[Prose], BeforeValidator(_listed), Field(max_length=100)]
_Pattern = Annotated[str, StringConstraints(max_length=2000), AfterValidator(_pattern)]


class Expectations(Model):
    contains: _Texts | None = Field(None, description="In any letter case.")
    pattern: _Pattern | None = None
    output_schema: Annotated[JsonObject, AfterValidator(_schema)] | None = None
    tools_called: _Names | None = None
    tools_not_called: _Names | None = None
    judge: Prose | None = Field(None, description="What a model is to check.")
    max_cost_usd: float | None = Field(None, ge=0)
    max_seconds: float | None = Field(None, gt=0)


class Case(Expectations):
    id: Name | None = None
    input: Annotated[UserInput | JsonObject, WrapValidator(validate_run_input)]
    expected: Json = None
    tool_results: JsonObject = {}
    approve: bool = Field(True, description="What approvers say.")
    answers: list[JsonObject] = Field([], max_length=50, description="To its questions, in order.")
    from_run: Id | None = Field(None, description="The run that it copies, and is erased with.")
