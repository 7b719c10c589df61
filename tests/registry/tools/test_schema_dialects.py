"""Schemas in older dialects accept and refuse what their authors meant."""

import copy

import pytest
from jsonschema import Draft202012Validator

from orchestrator.domain.json_schema import Schema
from orchestrator.domain.schema_dialects import standard_schema
from orchestrator.registry.tools.tables import Definition

DRAFT_4 = {"$schema": "http://json-schema.org/draft-04/schema#"}
DRAFT_7 = {"$schema": "http://json-schema.org/draft-07/schema#"}
TEXT = {"type": "string"}
PAIR = {"items": [TEXT, {"$ref": "#/items/0"}], "additionalItems": False}


def having(**properties):
    return {"properties": properties}


CASES = [
    ({"minimum": 0, "exclusiveMinimum": True}, 1, 0),
    (DRAFT_4 | {"maximum": 5, "exclusiveMaximum": False, "required": []}, 5, 6),
    (DRAFT_4 | {"exclusiveMinimum": 0}, 1, 0),
    (TEXT | {"nullable": True}, None, 1),
    (TEXT | {"nullable": False}, "a", None),
    (TEXT | {"enum": ["a"], "nullable": True}, None, "b"),
    (DRAFT_7 | {"$ref": "#/$defs/a", "nullable": True, "$defs": {"a": TEXT}}, None, 1),
    (having(nullable=TEXT, type=TEXT, items=TEXT), {"nullable": "a"}, {"nullable": None}),
    ({"const": {"nullable": True}}, {"nullable": True}, {}),
    (PAIR, ["a", "b"], ["a", 1]),
    (DRAFT_7 | PAIR, ["a", "b"], ["a", "b", "c"]),
    (having(a=TEXT | {"required": True}, b={"required": False}), {"a": ""}, {"b": 1}),
    ({"required": ["a", "a"], "properties": [], "description": None}, {"a": 1}, {}),
    (having(a={"type": "any"}, b={"type": "INT"}), {"a": [], "b": 1}, {"b": "1"}),
    (having(a={"$ref": "#/$defs/Gone"}, b=TEXT), {"a": 1}, {"b": 1}),
    (having(a={"oneOf": [{"$ref": "#/gone"}, TEXT]}, b=TEXT), {"a": "x"}, {"b": 1}),
    (having(a={"$defs": {"T": TEXT}, "items": {"$ref": "#/$defs/T"}}), {"a": [""]}, {"a": [1]}),
    ({"$ref": "#/definitions/List<T>", "definitions": {"List<T>": TEXT}}, "a", 1),
    (having(a=TEXT | {"$id": "#/properties/a"}, b={"$ref": "#/properties/a"}), {}, {"b": 1}),
    (having(next={"$ref": "#"}, a=TEXT), {"next": {}}, {"next": {"a": 1}}),
    ({"pattern": r"^[\w-.]+\_[^]$"}, "a-b._\n", "a b_c"),
    ({"pattern": r"^[+-\d][a-c\w-]\\_$"}, "--\\_", ",-\\_"),
    ({"pattern": "^[^]]+$"}, "abc", "]]"),
    ({"pattern": "^[^]a]$"}, "b", "xa]"),
    ({"pattern": "^[^][a-z]$"}, "]a", "]A"),
    (DRAFT_4 | {"format": "email"}, "a@b.example", "a"),
    (DRAFT_7 | {"items": [{"format": "date"}]}, ["2024-02-29"], ["2023-02-29"]),
    (DRAFT_4 | having(a={"$ref": "#t"}, b=TEXT | {"id": "#t"}), {"a": ""}, {"a": 1}),
    (
        having(a={"$ref": "#/components/schemas/A"})
        | {"components": {"schemas": {"A": TEXT | {"nullable": True}}}},
        {"a": None},
        {"a": 1},
    ),
]


@pytest.mark.parametrize(("written", "fits", "unfit"), CASES)
def test_a_rewritten_schema_is_standard_and_keeps_its_meaning(written, fits, unfit):
    untouched = copy.deepcopy(written)
    schema = standard_schema(written).schema

    Draft202012Validator.check_schema(schema)
    assert Schema(schema).complaint_about(fits) is None
    assert Schema(schema).complaint_about(unfit)
    assert standard_schema(schema).schema == schema
    assert written == untouched


def test_a_standard_schema_is_left_as_it_is():
    fields = having(a={"type": ["string", "null"], "default": None}, b={"$ref": "#/properties/a"})
    written = DRAFT_7 | fields | {"required": [], "additionalProperties": False}
    assert standard_schema(written).schema == written


def test_a_definition_that_was_stored_in_an_older_dialect_is_read_as_standard():
    stored = Definition.model_validate({"outputSchema": TEXT | {"nullable": True}})
    assert stored.output_schema == {"type": ["string", "null"]}
