"""Reads a JSON Schema as the fields of a form."""

from dataclasses import dataclass

from jsonpointer import resolve_pointer

from orchestrator.domain.json import Json, JsonObject, as_text

_MAX_HOPS = 8
_KINDS = ("string", "integer", "number", "boolean", "array", "object")


@dataclass(frozen=True)
class Field:
    schema: JsonObject
    root: JsonObject
    """The document that `$ref` points into."""
    nullable: bool = False

    @classmethod
    def of(cls, schema: Json, root: JsonObject) -> "Field":
        """Resolves local `$ref`s, and unwraps a union of one type with null."""
        found: JsonObject = dict(schema) if isinstance(schema, dict) else {}
        nullable = False
        for _ in range(_MAX_HOPS):
            key = next((k for k in ("anyOf", "oneOf", "allOf") if _listed(found, k)), "")
            branches = [each for each in _listed(found, key) if each != {"type": "null"}]
            if str(found.get("$ref")).startswith("#/"):
                inner = resolve_pointer(root, found.pop("$ref")[1:], None)
            elif len(branches) == 1:
                nullable = len(found.pop(key)) > 1 or nullable
                inner = branches[0]
            else:
                break
            found = {**inner, **found} if isinstance(inner, dict) else found
        return cls(found, root, nullable or "null" in _listed(found, "type"))

    @property
    def kind(self) -> str | None:
        """The field's JSON type, or None if the schema allows several."""
        declared = _listed(self.schema, "type") or [self.schema.get("type")]
        kinds = [kind for kind in _KINDS if kind in declared]
        if not kinds and "properties" in self.schema:
            return "object"
        return kinds[0] if len(kinds) == 1 else None

    @property
    def properties(self) -> dict[str, "Field"]:
        declared = self.schema.get("properties")
        named = declared.items() if isinstance(declared, dict) else ()
        return {name: Field.of(schema, self.root) for name, schema in named}

    @property
    def required(self) -> set[str]:
        return {name for name in _listed(self.schema, "required") if isinstance(name, str)}

    @property
    def items(self) -> "Field":
        return Field.of(self.schema.get("items"), self.root)

    @property
    def options(self) -> list[tuple[Json, str]]:
        """Each allowed value with its label, in any of the forms that MCP elicitation uses."""
        if "const" in self.schema:
            return [_titled(self.schema)]
        if values := _listed(self.schema, "enum"):
            names = _listed(self.schema, "enumNames")
            labels = names if len(names) == len(values) else values
            return [(value, as_text(label)) for value, label in zip(values, labels, strict=True)]
        branches = _listed(self.schema, "oneOf") or _listed(self.schema, "anyOf")
        if all(isinstance(branch, dict) and "const" in branch for branch in branches):
            return [_titled(branch) for branch in branches]
        return []

    @property
    def is_secret(self) -> bool:
        return self.schema.get("format") == "password" or self.schema.get("writeOnly") is True

    @property
    def is_approval(self) -> bool:
        approved = self.properties.get("approved")
        return approved is not None and approved.kind == "boolean"


def _listed(schema: JsonObject, key: str) -> list[Json]:
    value = schema.get(key)
    return value if isinstance(value, list) else []


def _titled(schema: JsonObject) -> tuple[Json, str]:
    return schema["const"], as_text(schema.get("title", schema["const"]))
