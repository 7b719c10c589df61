"""Parses a manifest from YAML. Every error names its file and line."""

import difflib
from collections.abc import Container
from dataclasses import dataclass

from pydantic import TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from orchestrator.domain.errors import Invalid
from orchestrator.domain.json import Json, JsonObject, Place, compact
from orchestrator.infra import yaml_files
from orchestrator.infra.yaml_files import Document, YamlError
from orchestrator.registry.manifests.format import Manifest, Node
from orchestrator.registry.manifests.json_schema import json_schema
from orchestrator.registry.manifests.validation import validate_manifest

_MANIFEST: TypeAdapter[Node] = TypeAdapter(Manifest)
_UNTYPED = {"input", "output", "params", "body"}
_SCHEMAS = {"inputSchema", "outputSchema", "input_schema", "output_schema"}


@dataclass(frozen=True)
class Source:
    manifest: Node
    document: Document
    within: Place = ()
    """The manifest's path within the document."""

    def where(self, place: Place) -> str:
        return f"{self.document.source}:{self.document.line_of((*self.within, *place)) or 1}"


def read(text: str, name: str, id: str | None = None) -> Source:
    """Parses and validates a manifest. `id` is used if the text has none."""
    try:
        document = yaml_files.load(text, name)
        if not isinstance(document.value, dict):
            raise YamlError(name, 1, "A manifest is one agent: a mapping with `id` and `kind`.")
        document.value.pop("$schema", None)
        if id:
            document.value.setdefault("id", id)
        manifest = _validated(document)
        try:
            validate_manifest(manifest)
        except Invalid as unsound:
            raise _error(document, unsound.place, unsound.detail) from None
    except YamlError as error:
        raise Invalid(str(error), code="invalid_manifest") from None
    return Source(manifest, document)


def _validated(document: Document) -> Node:
    """Validates the document. A scalar such as `1.10` is read as text where text is expected."""
    # A mapping may have overridden part of what it merges with `<<`.
    unread = {at: text for at, text in document.spellings.items() if _has(document.value, at)}
    for place in list(unread):
        if _is_text_in_a_schema(document.value, place):
            _put(document.value, place, unread.pop(place))
    while True:
        try:
            manifest = _MANIFEST.validate_python(document.value)
        except ValidationError as error:
            faults = [(_place(fault, document.value), fault) for fault in error.errors()]
        else:
            _require_plain_numbers(document, unread)
            return manifest
        texts = {place for place, fault in faults if fault["type"] == "string_type"} & unread.keys()
        if not texts:
            # Report an unknown key first, since a misspelling also causes a missing key.
            place, fault = min(faults, key=lambda each: each[1]["type"] != "extra_forbidden")
            is_of_kind = fault["type"] == "union_tag_invalid" or "not offered" in fault["msg"]
            raise _error(
                document, (*place, "kind") if is_of_kind else place, _complaint(place, fault)
            )
        for place in texts:
            _put(document.value, place, unread.pop(place))


def _is_text_in_a_schema(value: Json, place: Place) -> bool:
    if _SCHEMAS.isdisjoint(place):
        return False
    *field, keyword = place[:-1] if isinstance(place[-1], int) else place
    about = _at(value, tuple(field))
    is_text = isinstance(about, dict) and about.get("type") == "string"
    return is_text and keyword in ("enum", "default", "const")


def _require_plain_numbers(document: Document, spellings: dict[Place, str]) -> None:
    for place, written in spellings.items():
        value = _at(document.value, place)
        is_untyped = not _UNTYPED.isdisjoint(place) and _SCHEMAS.isdisjoint(place)
        if is_untyped and not isinstance(value, bool) and written != (plain := compact(value)):
            problem = f"{written} would be read as {plain}. Quote it if it is text, or write that."
            raise _error(document, place, problem)


def _place(fault: ErrorDetails, value: Json) -> Place:
    """Returns the error's path in the file, without the union tags that Pydantic adds."""
    place: list[str | int] = []
    is_tagged = False
    for step in fault["loc"]:
        if isinstance(value, dict) and not is_tagged and _tag_of(value) == step:
            is_tagged = True
        elif isinstance(value, dict | list) and step in _keys_of(value):
            place.append(step)
            value, is_tagged = _at(value, (step,)), False
    return tuple(place)


def _keys_of(value: JsonObject | list[Json]) -> Container[object]:
    return value if isinstance(value, dict) else range(len(value))


def _tag_of(mapping: JsonObject) -> str:
    return str(mapping.get("kind") or mapping.get("type")).lower()


def _complaint(place: Place, fault: ErrorDetails) -> str:
    key = str(fault["loc"][-1] if fault["loc"] else "")[:64]
    match fault["type"]:
        case "extra_forbidden":
            known = {k for each in json_schema()["$defs"].values() for k in each["properties"]}
            close = difflib.get_close_matches(key, sorted(known - {key}), 1, 0.75)
            hint = f"Is it `{close[0]}`?" if close and key not in known else "Remove or move it."
            return f"`{key}` is not a key here. {hint}"
        case "missing":
            return f"`{key}` is missing."
        case "union_tag_not_found":
            return f"`{'type' if key == 'auth' else 'kind'}` is missing."
        case "union_tag_invalid":
            return f"The kind must be one of {fault['ctx']['expected_tags']}."
    name = next((f"`{step}`: " for step in reversed(place) if isinstance(step, str)), "")
    return f"{name}{fault['msg'].removeprefix('Value error, ')}."


def _error(document: Document, place: Place, problem: str) -> YamlError:
    return YamlError(document.source, document.line_of(place) or 1, problem)


def _has(value: Json, place: Place) -> bool:
    for step in place:
        if not isinstance(value, dict | list) or step not in _keys_of(value):
            return False
        value = _at(value, (step,))
    return True


def _at(value: Json, place: Place) -> Json:
    for step in place:
        value = value[step]
    return value


def _put(value: Json, place: Place, text: str) -> None:
    _at(value, place[:-1])[place[-1]] = text
