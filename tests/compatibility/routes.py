"""The facts of an OpenAPI document. Generated clients use its schemas' names, so those count."""

import json
import re


def facts(document):
    schemas, taken, given = document["components"]["schemas"], set(), set()
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            yield from _operation(f"{method.upper()} {path}", operation)
            _reach(operation.get("requestBody"), schemas, taken)
            _reach(operation["responses"], schemas, given)
    for name, schema in schemas.items():
        yield (subject := f"schema {name}")
        yield from (f"{subject}: {kind}" for kind in _kinds(schema))
        for key, inner in schema.get("properties", {}).items():
            kinds = list(_kinds(inner))
            yield from (f"{subject}.{key}: {kind}" for kind in kinds)
            if key in schema.get("required", ()):
                if name in taken:
                    yield f"{subject} needs {key}"
                if name in given and "null" not in kinds:
                    yield f"{subject} always has {key}"


def _operation(name, operation):
    yield name
    for each in operation.get("parameters", ()):
        parameter = f"{each['in']} {each['name']}"
        yield from (f"{name} {parameter}: {kind}" for kind in _kinds(each.get("schema", {})))
        if each.get("required"):
            yield f"{name} needs {parameter}"
    body = operation.get("requestBody", {})
    if body.get("required"):
        yield f"{name} needs a body"
    successes = {code: each for code, each in operation["responses"].items() if code < "400"}
    for part, described in ({"body": body} | successes).items():
        if described:
            yield f"{name} {part}"
        for media, content in described.get("content", {}).items():
            yield from (f"{name} {part} {media}: {k}" for k in _kinds(content.get("schema", {})))


def _kinds(schema):
    if not isinstance(schema, dict):
        yield "any"
    elif "$ref" in schema:
        yield schema["$ref"].rpartition("/")[2]
    elif choices := schema.get("anyOf") or schema.get("oneOf"):
        for choice in choices:
            yield from _kinds(choice)
    elif "enum" in schema or "const" in schema:
        yield from map(json.dumps, schema.get("enum") or [schema["const"]])
    elif "items" in schema:
        yield from (f"[{kind}]" for kind in _kinds(schema["items"]))
    else:
        yield str(schema.get("type", "any"))


def _reach(part, schemas, found):
    for name in re.findall(r'"#/components/schemas/([^"]+)"', json.dumps(part)):
        if name not in found:
            found.add(name)
            _reach(schemas[name], schemas, found)
