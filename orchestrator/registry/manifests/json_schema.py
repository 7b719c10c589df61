"""Generates the manifest format's JSON Schema, for editors."""

from functools import cache

from pydantic import TypeAdapter
from pydantic.alias_generators import to_camel

from orchestrator.domain.json import JsonObject
from orchestrator.registry.manifests.format import Manifest
from orchestrator.registry.tools.http.auth import ClientCredentials, TokenExchange, TokenExtraction
from orchestrator.registry.tools.http.spec import RequestSpec

# HTTP tools are commonly written in snake case, so the schema accepts both forms.
_SNAKE_CASE = {
    to_camel(name): name
    for model in (RequestSpec, ClientCredentials, TokenExchange, TokenExtraction)
    for name in model.model_fields
    if "_" in name
}


def allow_snake_case(definition: JsonObject) -> None:
    properties = definition.get("properties", {})
    for name in [name for name in properties if name in _SNAKE_CASE]:
        properties[_SNAKE_CASE[name]] = properties[name]
        definition["required"] = [n for n in definition.get("required", []) if n != name]


@cache
def json_schema() -> JsonObject:
    schema = TypeAdapter(Manifest).json_schema()
    for definition in schema["$defs"].values():
        allow_snake_case(definition)
        properties = definition["properties"]
        if "version" in properties:
            properties["version"]["anyOf"].append({"const": "latest"})
    about = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "Agent manifest"}
    return about | schema
