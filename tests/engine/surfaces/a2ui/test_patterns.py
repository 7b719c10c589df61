"""A form's pattern is one that the Portal can evaluate, or the form is refused."""

import pytest

from orchestrator.engine.surfaces import a2ui


def field(**properties):
    root = {"id": "root", "component": "TextField", "label": "Code", "value": {"path": "/code"}}
    envelopes = [{"updateComponents": {"surfaceId": "s", "components": [root | properties]}}]
    return a2ui.normalise(envelopes)[1]["updateComponents"]["components"][0]


def matches(pattern):
    return {"call": "regex", "args": {"value": {"path": "/code"}, "pattern": pattern}}


def check(condition):
    return [{"condition": condition, "message": "Wrong"}]


@pytest.mark.parametrize("pattern", ["^(?=.*a).+$", r"(a)\1", "(", "a" * 501])
@pytest.mark.parametrize(
    "written",
    [
        lambda pattern: {"checks": check(matches(pattern))},
        lambda pattern: {"checks": check({"call": "not", "args": {"value": matches(pattern)}})},
        lambda pattern: {"validationRegexp": pattern},
    ],
    ids=["check", "nested", "property"],
)
def test_a_pattern_that_cannot_be_evaluated_is_refused(pattern, written):
    with pytest.raises(ValueError, match="pattern in the component 'root'"):
        field(**written(pattern))


@pytest.mark.parametrize("pattern", [r"^\d{5}$", r"^[\u00c0-\u017f]+$", r"(?<year>\d+)\/\\u0041"])
def test_an_ordinary_pattern_is_kept(pattern):
    assert field(checks=check(matches(pattern)))["checks"] == check(matches(pattern))


def test_a_fields_own_pattern_becomes_a_check():
    (only,) = field(validationRegexp="^a+$")["checks"]

    assert only["condition"] == matches("^a+$")


def test_a_check_with_an_unknown_function_is_refused():
    with pytest.raises(ValueError, match="luhn"):
        field(checks=check({"call": "luhn", "args": {"value": {"path": "/code"}}}))
