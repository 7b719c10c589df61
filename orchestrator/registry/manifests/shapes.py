"""`inputSchema` and `outputSchema`: a JSON Schema, or a flat map of fields."""

from orchestrator.domain.json import Json, JsonObject
from orchestrator.domain.schemas import Schema

_TYPES = ("string", "number", "integer", "boolean", "array", "object", "null")
_BOUNDS = {"min": "minimum", "max": "maximum"}
_BOUNDS_BY_TYPE = {
    "string": {"min": "minLength", "max": "maxLength"},
    "array": {"min": "minItems", "max": "maxItems"},
}


class Shape:
    def __init__(self, written: JsonObject):
        """Raises ValueError with the cause."""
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
        """Those with `default: null`, which is how an author says that a value may be missing."""
        return {n for n, field in self.fields.items() if _about(field).get("default", "") is None}

    @property
    def text_field(self) -> str | None:
        """The one that plain text can fill, if nothing else is needed."""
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
        """`partial` lets the fields of a flat map be missing or null."""
        if partial and self.is_flat and isinstance(value, dict):
            given = {name: value[name] for name in self.fields if value.get(name) is not None}
            return Schema(self.schema | {"required": []}).complaint_about(given)
        return self._validator.complaint_about(value)


def _is_json_schema(written: JsonObject) -> bool:
    """A flat map may have a field named `type` too."""
    match written:
        case {"$schema": str()} | {"type": "object", "properties": dict()}:
            return True
        case {"type": "array", "items": dict()} | {"anyOf": list()} | {"oneOf": list()}:
            return True
    return written.get("type") == "object" and written.keys() <= {"type", "additionalProperties"}


def _about(field: Json) -> JsonObject:
    return field if isinstance(field, dict) else {}


def _with_null_default(field: JsonObject) -> JsonObject:
    """`default: null` is how a field is made optional."""
    if field.get("default", "") is not None or field["type"] == "null":
        return field
    choices = {"enum": [*field["enum"], None]} if isinstance(field.get("enum"), list) else {}
    return field | choices | {"type": [field["type"], "null"]}


def _keyword(key: str, value: Json, kind: Json) -> str:
    """`min` and `max` bound a number's value, and the length of a text or a list."""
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
