"""Expands the dotted paths of a patch, and finds the fields that a patch changed."""

from pydantic import BaseModel
from pydantic.alias_generators import to_camel

from orchestrator.domain.errors import Invalid
from orchestrator.domain.json import JsonObject, is_same
from orchestrator.infra.resources.resource import Spec


def with_whole_fields(current: BaseModel, fields: JsonObject) -> JsonObject:
    """Turns each dotted path, such as `conditions.rateLimit`, into its whole outer field."""
    whole = {name: value for name, value in fields.items() if "." not in name}
    parts: dict[str, JsonObject] = {}
    for path in (name for name in fields if "." in name):
        outer, _, inner = path.partition(".")
        parts.setdefault(outer, {})[inner] = fields[path]
    models = {to_camel(name): value for name, value in current if isinstance(value, BaseModel)}
    for outer, given in parts.items():
        if outer in whole or outer not in models:
            raise Invalid(
                f"`{outer}.{next(iter(given))}` cannot be changed alone. Send `{outer}` whole.",
                place=[outer],
            )
        model = models[outer]
        kept = model.model_dump(mode="json", by_alias=True, exclude_none=True)
        known = {to_camel(name) for name in type(model).model_fields}
        merged = kept | with_whole_fields(model, given)
        # A misspelt name stays even with a null, so that it is refused.
        whole[outer] = {k: v for k, v in merged.items() if v is not None or k not in known}
    return whole


def changed_fields(before: Spec, spec: Spec) -> list[str]:
    old, new = before.model_dump(mode="json"), spec.model_dump(mode="json")
    return [
        field
        for field in type(spec).model_fields
        if getattr(spec, field) != getattr(before, field)
        or not is_same(old.get(field), new.get(field))
    ]
