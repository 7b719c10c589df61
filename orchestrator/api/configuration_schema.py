"""Generates the JSON Schema of the files that `apply` and `policy test` take, for editors."""

from functools import cache
from typing import Any

from pydantic import create_model

from orchestrator.domain.json import JsonObject
from orchestrator.domain.model import Model
from orchestrator.infra.resources.resource import AnyResource
from orchestrator.registry.manifests.json_schema import allow_snake_case
from orchestrator.releases.policy_tests.cases import PolicyCase

_VARIABLE = {"type": "string", "pattern": r"\$\{[A-Za-z_][A-Za-z0-9_]*(:keep)?\}"}
_RULES_FOR_TEXT = {"const", "enum", "format", "pattern"}


@cache
def json_schema(*resources: AnyResource) -> JsonObject:
    models = {resource.name: resource.spec for resource in resources} | {"tests": PolicyCase}
    lists: dict[str, Any] = {name: (list[model] | None, None) for name, model in models.items()}  # type: ignore[valid-type]
    schema = _with_variables(create_model("File", __base__=Model, **lists).model_json_schema())
    definitions = schema["$defs"]
    for definition in definitions.values():
        allow_snake_case(definition)
    for resource in resources:
        (items, _) = schema["properties"][resource.name]["anyOf"]
        _allow_nulls(definitions[items["items"]["$ref"].rpartition("/")[2]])
    return schema | {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "Orchestrator configuration",
        "$defs": definitions | {"Variable": _VARIABLE},
    }


def _with_variables(schema: JsonObject) -> JsonObject:
    """Lets `${NAME}` stand for any text, number or truth value, but no key, list or object."""
    # A variable may stand for the value that tells alternatives apart, and then several match.
    schema = {"anyOf" if k == "oneOf" else k: v for k, v in schema.items() if k != "discriminator"}
    for key in schema.keys() & {"$defs", "properties", "patternProperties"}:
        schema[key] = {name: _with_variables(part) for name, part in schema[key].items()}
    for key in schema.keys() & {"anyOf", "prefixItems"}:
        schema[key] = [_with_variables(part) for part in schema[key]]
    for key in ("items", "additionalProperties"):
        if isinstance(schema.get(key), dict):
            schema[key] = _with_variables(schema[key])
    if schema.get("type") in ("integer", "number", "boolean") or schema.keys() & _RULES_FOR_TEXT:
        return _either(schema, {"$ref": "#/$defs/Variable"})
    return schema


def _allow_nulls(spec: JsonObject) -> None:
    """A field of a resource that is left empty takes its default."""
    properties, null = spec["properties"], {"type": "null"}
    for name in properties.keys() - set(spec.get("required", ())):
        if null not in properties[name].get("anyOf", ()):
            properties[name] = _either(properties[name], null)


def _either(schema: JsonObject, other: JsonObject) -> JsonObject:
    """Keeps at the top what editors show about a field."""
    about = {key: schema[key] for key in ("title", "description", "default") if key in schema}
    rules = {key: value for key, value in schema.items() if key not in about}
    return about | {"anyOf": [*(rules["anyOf"] if rules.keys() == {"anyOf"} else [rules]), other]}
