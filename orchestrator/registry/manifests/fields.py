"""Validated field types for manifests, such as templates and conditions."""

from collections.abc import Iterable
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints

from orchestrator.domain.json import Json, JsonObject
from orchestrator.infra.templates import Path, paths_in
from orchestrator.registry.credentials.placeholders import CREDENTIAL_ROOTS
from orchestrator.registry.manifests.conditions import Condition
from orchestrator.registry.manifests.shapes import Shape


def _without_credentials(paths: Iterable[Path]) -> None:
    if any(path[0] in CREDENTIAL_ROOTS for path in paths):
        raise ValueError(
            "{{secrets.NAME}} and {{env.NAME}} would reach a model or the audit trail from here; "
            "use them in an HTTP tool, or in an MCP server's `headers`"
        )


def _templates(value: Json) -> Json:
    _without_credentials(paths_in(value))
    return value


def _condition(source: str) -> str:
    _without_credentials(Condition(source).paths)
    return source


def _shape(written: JsonObject) -> JsonObject:
    shape = Shape(written)
    defaults = shape.with_defaults({}) if shape.is_flat else {}
    if defaults and (complaint := shape.complaint_about(defaults, partial=True)):
        raise ValueError(f"a `default` does not fit its field. {complaint}")
    return written


def lower_case(word: Json) -> Json:
    return word.lower() if isinstance(word, str) else word


AnyCase = BeforeValidator(lower_case)
Text = Annotated[str, StringConstraints(max_length=200_000)]
TextTemplate = Annotated[Text, AfterValidator(_templates)]
Mapping = Annotated[JsonObject, AfterValidator(_templates)]
ValueTemplate = Annotated[Json, AfterValidator(_templates)]
ConditionText = Annotated[str, StringConstraints(max_length=2000), AfterValidator(_condition)]
WrittenShape = Annotated[JsonObject, AfterValidator(_shape)]
Version = Annotated[int, Field(ge=1, le=10**9)]
StateKey = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_-]+$", max_length=128)]
