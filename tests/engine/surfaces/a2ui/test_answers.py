import pytest
from starlette.responses import JSONResponse

from orchestrator.engine.surfaces import a2ui
from tests.support.serving import serve_in_thread

ORDER = {
    "type": "object",
    "$defs": {"size": {"enum": [1, 2], "enumNames": ["Small", "Large"]}},
    "properties": {
        "count": {"type": "integer", "minimum": 1, "title": "How many"},
        "price": {"anyOf": [{"type": "number"}, {"type": "null"}]},
        "gift": {"type": "boolean", "default": True, "description": "Wrapped"},
        "size": {"$ref": "#/$defs/size"},
        "extras": {"type": "array", "items": {"anyOf": [{"const": "b", "title": "Bow"}]}},
        "zip/code": {"type": "string"},
        "day": {"type": "string", "format": "date"},
        "pin": {"type": "string", "format": "password", "maxLength": 6},
        "more": {"type": "object"},
    },
    "required": ["count"],
}
APPROVAL = {"properties": {"approved": {"type": "boolean"}, "reason": {"type": "string"}}}


def test_a_form_left_as_it_starts_gives_only_defaults():
    form = a2ui.form("s", "Order", ORDER)
    assert a2ui.normalise(form) == form
    fields = form[2]["updateDataModel"]["value"]["fields"] | {"count": "1"}
    assert a2ui.answer_value(ORDER, {"fields": fields}) == {"count": 1, "gift": True}


def test_a_forms_strings_and_lists_are_converted_by_the_schema():
    fields = {"count": "007", "price": "-.5", "size": ["2"], "extras": ["b"], "zip/code": "01"}
    assert a2ui.answer_value(ORDER, {"fields": fields | {"more": '{"a": 1}', "other": 1}}) == {
        "count": 7,
        "price": -0.5,
        "size": 2,
        "extras": ["b"],
        "zip/code": "01",
        "more": {"a": 1},
    }


@pytest.mark.parametrize(
    ("schema", "context", "value"),
    [
        (APPROVAL, {"confirmed": False, "reason": "no"}, {"approved": False, "reason": "no"}),
        (APPROVAL, {"confirmed": False, "fields": {"approved": True}}, {"approved": False}),
        ({"type": "boolean"}, {"confirmed": False}, False),
        ({"type": "string"}, {"value": "42"}, "42"),
        ({"enum": ["a", 3]}, {"selected": ["3"]}, 3),
        ({"type": "array", "items": {"enum": ["a"]}}, {"selected": ["a"]}, ["a"]),
        ({"type": "number"}, {"fields": {"value": "0"}}, 0),
        ({"type": "object", "properties": {}}, {"fields": {}}, {}),
    ],
)
def test_the_surface_for_a_schema_submits_what_answers_it(schema, context, value):
    envelopes = a2ui.normalise(a2ui.for_schema("s", "Well?", schema))
    button = next(c for c in envelopes[1]["updateComponents"]["components"] if "action" in c)
    assert next(iter(context)) in button["action"]["event"]["context"]
    assert a2ui.answer_value(schema, context) == value


@pytest.mark.parametrize(
    ("name", "given"),
    [("count", ""), ("count", "1.5"), ("count", "0"), ("price", "NaN"), ("pin", "s3cret!")],
)
def test_a_bad_answer_names_the_field_and_not_the_value(name, given):
    with pytest.raises(ValueError, match=name) as caught:
        a2ui.answer_value(ORDER, {"fields": {"count": "1", name: given}})
    assert "s3cret" not in str(caught.value)


def test_a_remote_reference_is_refused_unfetched():
    fetched = []

    async def app(scope, receive, send):
        if scope["type"] == "http":
            fetched.append(scope["path"])
            await JSONResponse({})(scope, receive, send)

    with serve_in_thread(app) as url, pytest.raises(ValueError, match="/schema"):
        a2ui.answer_value({"$ref": f"{url}/schema"}, {})
    assert fetched == []


@pytest.mark.parametrize(
    ("envelopes", "context", "line"),
    [
        (
            a2ui.confirmation("s", ""),
            {"confirmed": False, "reason": "too\nmuch"},
            "Reject; Reason: too much",
        ),
        (
            a2ui.picker("s", "", [("0", "Fast"), ("1", "Cheap")]),
            {"selected": ["1", "0"]},
            "Selected: Cheap, Fast",
        ),
        (a2ui.text_input("s", ""), {"value": "red"}, "Answer: red"),
        (a2ui.text_input("s", ""), {}, "Submitted"),
        (
            a2ui.form("s", "", ORDER),
            {"fields": {"count": "2", "size": ["2"], "gift": False, "day": "", "pin": "1234"}},
            "How many: 2; size: Large; gift: no; pin: ••••••",
        ),
        (a2ui.form("s", "", ORDER), {"pin": "1234"}, "pin: ••••••"),
    ],
)
def test_an_answer_reads_as_labels_with_secrets_masked(envelopes, context, line):
    assert a2ui.describe_answer(envelopes, context) == line
