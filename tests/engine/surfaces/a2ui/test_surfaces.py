import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from orchestrator.engine.surfaces import a2ui

MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])
TEXT = {"id": "root", "component": "Text", "text": "hi"}


def components(envelopes):
    return {each["id"]: each for each in envelopes[1]["updateComponents"]["components"]}


def update(*parts):
    return {"updateComponents": {"surfaceId": "s", "components": list(parts)}}


@settings(derandomize=True, deadline=None, database=None, max_examples=500)
@given(st.text("\\`*_[]()<>&#;|~!+-=:.1a \n", min_size=1, max_size=12))
def test_text_from_outside_renders_as_that_text(prompt):
    markdown = components(a2ui.confirmation("s", prompt))["prompt"]["text"]
    blocks = MARKDOWN.parse(markdown)
    inline = [child for block in blocks for child in block.children or []]
    assert {each.type for each in blocks} <= {"paragraph_open", "inline", "paragraph_close"}
    assert {each.type for each in inline} <= {"text", "hardbreak"}
    assert "".join("".join(each.content for each in inline).split()) == "".join(prompt.split())


def test_a_card_shows_hidden_characters_and_submits_each_choice_with_the_reason():
    card = a2ui.card(
        "s",
        title="Run\nit?",
        facts=[("order_id", "a\u202eb\u200b\0\u3164 é")],
        choices=[("Retry", {"selected": ["retry"]})],
    )
    assert a2ui.normalise(card) == card
    parts = components(card)
    assert parts["title"]["text"] == "Run⟨U+000A⟩it?"
    assert parts["fact-0-label"]["text"] == "order_id"
    assert parts["fact-0"]["text"] == "a⟨U+202E⟩b⟨U+200B⟩⟨U+0000⟩⟨U+3164⟩ é"
    assert parts["choice-0"]["action"]["event"] == {
        "name": "urn:a2ui:submit",
        "context": {"selected": ["retry"], "reason": {"path": "/reason"}},
    }


def test_the_guides_mixed_forms_become_valid():
    choice = {
        "selections": {"path": "/picked"},
        "maxAllowedSelections": 1,
        "options": [{"label": {"literalString": "A"}, "value": "0"}],
    }
    action = {"name": "go", "context": [{"key": "selected", "value": {"path": "/picked"}}]}
    catalog = "https://a2ui.org/specification/v0_9/basic_catalog.json"
    result = a2ui.normalise(
        [
            {"createSurface": {"surfaceId": "s", "catalogId": catalog}, "_meta": {"a": 1}},
            update({"id": "root", "component": "Row", "children": {"explicitList": ["c", "b"]}}),
            update({"id": "c", "component": {"MultipleChoice": choice}}),
            update({"id": "b", "component": "Button", "label": "Go", "action": action}),
            {"dataModelUpdate": {"surfaceId": "s", "contents": [{"key": "n", "valueNumber": 1}]}},
        ]
    )
    assert result[0] == a2ui.confirmation("s", "")[0]
    assert components(result)["c"] == {
        "id": "c",
        "component": "ChoicePicker",
        "variant": "mutuallyExclusive",
        "value": {"path": "/picked"},
        "options": [{"label": "A", "value": "0"}],
    }
    assert components(result)["b"]["action"]["event"]["context"] == {
        "selected": {"path": "/picked"}
    }
    assert result[2]["updateDataModel"]["value"] == {"n": 1}


@pytest.mark.parametrize(
    ("envelopes", "cause"),
    [
        ([], "no surface"),
        (["text"], "exactly one message"),
        ([{"createSurface": {}}], "lacks 'surfaceId'"),
        ([{"createSurface": {"surfaceId": "s", "catalogId": "mine"}}], "catalog 'mine'"),
        ([{"version": "v1.0", **update(TEXT)}], "version 'v1.0'"),
        ([update({**TEXT, "id": "other"})], "no component with the id 'root'"),
        ([update({**TEXT, "component": "Script"})], "Script"),
        ([update({"id": "root", "component": "Card", "child": "lost"})], "lost"),
        ([update({**TEXT, "text": "x" * 2**20})], "1048576 bytes"),
        (
            [update(TEXT), {"updateDataModel": {"surfaceId": "s", "path": "/9999" * 11}}],
            "list items",
        ),
    ],
)
def test_invalid_envelopes_are_refused_with_the_cause(envelopes, cause):
    with pytest.raises(ValueError, match=cause):
        a2ui.normalise(envelopes)
