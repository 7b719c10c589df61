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
    contains: _Texts | None = Field(
        None, description="Texts that the reply must hold, in any letter case."
    )
    pattern: _Pattern | None = Field(
        None, description="An RE2 regular expression that must match somewhere in the reply."
    )
    output_schema: Annotated[JsonObject, AfterValidator(_schema)] | None = Field(
        None, description="A JSON Schema that the reply must fit."
    )
    tools_called: _Names | None = Field(
        None, description="Tools that the agent or a sub-agent must call."
    )
    tools_not_called: _Names | None = Field(
        None, description="Tools that neither may call, or try to."
    )
    judge: Prose | None = Field(None, description="What a model is to check.")
    max_cost_usd: float | None = Field(
        None, ge=0, description="The most that the run may cost. An unknown cost fails."
    )
    max_seconds: float | None = Field(None, gt=0, description="The longest that the run may take.")


class Case(Expectations):
    id: Name | None = Field(
        None,
        description="By default, its number. With an id, comparisons know the case when its input "
        "changes.",
    )
    input: Annotated[UserInput | JsonObject, WrapValidator(validate_run_input)] = Field(
        description="Text, content parts, or a manifest's typed input."
    )
    expected: Json = Field(
        None, description="The expected reply. JSON objects and lists are compared as values."
    )
    tool_results: JsonObject = Field({}, description="What each tool returns, by the tool's name.")
    approve: bool = Field(True, description="Whether approvers say yes.")
    answers: list[JsonObject] = Field(
        [], max_length=50, description="The answers to the agent's questions, in order."
    )
    from_run: Id | None = Field(None, description="The run that it copies, and is erased with.")
