from urllib.parse import quote

import pytest

from orchestrator.infra.templates import Template, paths_in, render_json

VALUES = {"user": {"name": "A&B", "tags": ["x", "y"]}, "count": 0, "on": True, "none": None}


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("Hi {{ user.name }}, {{user.tags.1}}", "Hi A&B, y"),
        ("{{count}} {{on}} {{user.tags}}", '0 true ["x","y"]'),
        ("[{{none}}{{missing.deep}}{{user.tags.2}}{{user.name.__class__}}]", "[]"),
        ("{{#if on}}a{{#if count}}b{{else}}c{{/if}}d{{/if}}{{#if missing}}e{{/if}}", "acd"),
        ('{"n":{"m":{{count}}}}', '{"n":{"m":0}}'),
    ],
)
def test_a_template_is_filled(source, text):
    assert Template(source).text(VALUES) == text


def test_the_text_false_does_not_hold():
    assert Template("{{#if paid}}yes{{else}}no{{/if}}").text({"paid": "False"}) == "no"


def test_only_values_are_escaped():
    assert Template("/a b/{{user.name}}").text(VALUES, quote) == "/a b/A%26B"


def test_a_lone_placeholder_keeps_its_type_and_values_are_never_read_again():
    mapping = {"n": "{{count}}", "all": ["{{said}}", "> {{said}}", 1], "gone": "{{missing}}"}
    values = {"count": 0, "said": "{{secrets.KEY}}", "secrets": {"KEY": "hidden"}}

    assert render_json(mapping, values) == {
        "n": 0,
        "all": ["{{secrets.KEY}}", "> {{secrets.KEY}}", 1],
        "gone": None,
    }
    assert paths_in(mapping) == {("count",), ("said",), ("missing",)}


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("{{name", "never closed"),
        ("{{#if a}}", "never closed"),
        ("{{/if}}", "has no `#if`"),
        ("{{#if a}}{{else}}{{else}}{{/if}}", "has no `#if`"),
        ("{{a || b}}", "must look like"),
        ("{{#if a}}" * 17, "deeper than 16"),
    ],
)
def test_a_broken_template_is_refused_with_the_cause(source, cause):
    with pytest.raises(ValueError, match=cause):
        Template(source)
