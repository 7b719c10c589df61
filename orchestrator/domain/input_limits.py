"""Limits on the time and memory that parsing and validating an input can take.

A few bytes of JSON become a Python object, and each invalid value becomes several errors of a
kilobyte each. So values are counted before they are parsed, and large input is validated only up to
its first error.
"""

from functools import cache
from typing import Any

from pydantic import TypeAdapter, ValidationError
from pydantic_core import PydanticCustomError, SchemaValidator, core_schema

from orchestrator.domain.errors import TooLarge, invalid_fields
from orchestrator.domain.json import Json, holds_more_values

MAX_VALUES = 250_000
MAX_ITEMS = 10_000
"""The limit for a typed list or map that does not declare its own."""
MAX_FIELDS = 1_000
"""The limit for an object whose fields are declared."""

_FEW_VALUES = 1_000
_COLLECTIONS = ("list", "set", "frozenset", "tuple", "dict")
_SUBSCHEMAS = frozenset(
    {"schema", "items_schema", "keys_schema", "values_schema", "choices", "definitions", "steps"}
    | {"fields", "lax_schema", "strict_schema", "json_schema", "python_schema", "arguments_schema"}
)


def require_few_values(utf8: bytes) -> None:
    """Raises TooLarge if the JSON text has too many values. The text is not parsed."""
    if holds_more_values(utf8, MAX_VALUES):
        raise TooLarge(
            f"That is too large: JSON may hold {MAX_VALUES:,} values. Send less at once."
        )


def has_more_values(value: Json, limit: int) -> bool:
    """Returns whether a parsed value exceeds the limit, without counting past it."""
    count, unread = 1, [value]
    while unread:
        if isinstance(held := unread.pop(), dict | list):
            count += len(held)
            if count > limit:
                return True
            unread.extend(held.values() if isinstance(held, dict) else held)
    return False


def check_if_large(annotation: Any, value: Json) -> None:
    """Raises Invalid at the first error in a large value. Call this before validating it."""
    if has_more_values(value, _FEW_VALUES):
        try:
            _fail_fast_validator(annotation).validate_python(value)
        except ValidationError as error:
            raise invalid_fields(error.errors()) from None


@cache
def _fail_fast_validator(annotation: Any) -> SchemaValidator:
    # A model's own validator would otherwise be used in place of the changed schema.
    return SchemaValidator(_fail_fast(TypeAdapter(annotation).core_schema), _use_prebuilt=False)


def _fail_fast(schema: Any) -> Any:
    """Copies a pydantic-core schema, making collections check their size before their items."""
    if isinstance(schema, list | tuple):
        return type(schema)(map(_fail_fast, schema))
    if not isinstance(schema, dict):
        return schema
    # a map of fields by name, or choices by tag
    if not isinstance(kind := schema.get("type"), str):
        return {name: _fail_fast(each) for name, each in schema.items()}
    copy = {key: _fail_fast(each) if key in _SUBSCHEMAS else each for key, each in schema.items()}
    if kind in _COLLECTIONS and not _holds_anything(copy):
        return _limited(copy | {"fail_fast": True}, copy.get("max_length", MAX_ITEMS), "items")
    if kind in ("model-fields", "typed-dict"):
        return _limited(copy, MAX_FIELDS, "fields")
    return copy


def _holds_anything(collection: dict[str, Any]) -> bool:
    """Returns whether any item is valid, as in free-form JSON such as a tool's arguments."""
    items = collection.get("items_schema") or collection.get("values_schema")
    return isinstance(items, dict) and items["type"] == "any"


def _limited(schema: Any, limit: int, noun: str) -> core_schema.CoreSchema:
    def check(value: Any) -> Any:
        if isinstance(value, dict | list) and len(value) > limit:
            sizes = {"limit": f"{limit:,}", "noun": noun, "size": f"{len(value):,}"}
            raise PydanticCustomError(
                "too_long", "may have at most {limit} {noun}, not {size}", sizes
            )
        return value

    return core_schema.no_info_before_validator_function(check, schema, ref=schema.pop("ref", None))
