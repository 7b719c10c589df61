"""Parses `inputSchema` and `outputSchema`, which are a JSON Schema or a flat map of fields."""

from orchestrator.domain.json import Json, JsonObject
from orchestrator.domain.json_schema import Schema

_TYPES = ("string", "number", "integer", "boolean", "array", "object", "null")
_BOUNDS = {"min": "minimum", "max": "maximum"}
_BOUNDS_BY_TYPE = {
    "string": {"min": "minLength", "max": "maxLength"},
    "array": {"min": "minItems", "max": "maxItems"},
}


class Shape:
    def __init__(self, written: JsonObject):
        """Parses the schema. Raises ValueError if it is invalid."""
        self.is_flat = not _is_json_schema(written)
        self.schema = written
        if self.is_flat:
            fields = {name: _field(name, about) for name, about in written.items()}
            self.schema = {
                "type": "object",
                "properties": fields,
                "required": [name for name, about in fields.items() if "default" not in about],
                "additionalProperties": False,
            }
        self._validator = Schema(self.schema)

    @property
    def fields(self) -> JsonObject:
        return dict(self.schema.get("properties", {}))

    @property
    def optional_fields(self) -> set[str]:
        """The fields with `default: null`, which marks a value as optional."""
        return {n for n, field in self.fields.items() if _about(field).get("default", "") is None}

    @property
    def text_field(self) -> str | None:
        """The string field that plain text can fill, if no other field is required."""
        match self.schema.get("required") or list(self.fields):
            case [str(name)] if _about(self.fields.get(name)).get("type") == "string":
                return name
        return None

    def with_defaults(self, value: Json) -> Json:
        if not isinstance(value, dict):
            return value
        defaults = {n: f["default"] for n, f in self.fields.items() if "default" in _about(f)}
        return value | {n: default for n, default in defaults.items() if value.get(n) is None}

    def complaint_about(self, value: Json, *, partial: bool = False) -> str | None:
        """Returns a validation error, if any. `partial` allows missing or null flat-map fields."""
        if partial and self.is_flat and isinstance(value, dict):
            given = {name: value[name] for name in self.fields if value.get(name) is not None}
            return Schema(self.schema | {"required": []}).complaint_about(given)
        return self._validator.complaint_about(value)


def _is_json_schema(written: JsonObject) -> bool:
    """Tells a JSON Schema from a flat map, which may also have a field named `type`."""
    match written:
        case {"$schema": str()} | {"type": "object", "properties": dict()}:
            return True
        case {"type": "array", "items": dict()} | {"anyOf": list()} | {"oneOf": list()}:
            return True
    return written.get("type") == "object" and written.keys() <= {"type", "additionalProperties"}


def _about(field: Json) -> JsonObject:
    return field if isinstance(field, dict) else {}


def _with_null_default(field: JsonObject) -> JsonObject:
    """Makes a field with `default: null` accept null."""
    if field.get("default", "") is not None or field["type"] == "null":
        return field
    choices = {"enum": [*field["enum"], None]} if isinstance(field.get("enum"), list) else {}
    return field | choices | {"type": [field["type"], "null"]}


def _keyword(key: str, value: Json, kind: Json) -> str:
    """Translates `min` and `max`, which bound a number's value or a string's or list's length."""
    is_length = type(value) is int and value >= 0
    return (_BOUNDS_BY_TYPE.get(str(kind).lower(), _BOUNDS) if is_length else _BOUNDS).get(key, key)


def _field(name: str, about: Json) -> JsonObject:
    kind = _about(about).get("type", about)
    field = {_keyword(key, value, kind): value for key, value in _about(about).items()}
    if isinstance(kind, str) and kind.lower() in _TYPES:
        return _with_null_default(field | {"type": kind.lower()})
    if isinstance(kind, list) and field:
        return field
    raise ValueError(f"give the field {name[:64]!r} one of the types {', '.join(_TYPES)}")
