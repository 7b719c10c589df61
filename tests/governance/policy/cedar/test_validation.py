import re
from functools import reduce

import pytest

from orchestrator.governance.policy.cedar import (
    CedarPolicy,
    CedarTool,
    PolicyError,
    approval_policies_named,
    validate,
)
from tests.governance.policy.cedar.support import (
    OVER_100,
    REFUND,
    STRING,
    array,
    forbid,
    record,
    rule,
)
from tests.support.paths import ROOT

TOOLS = [
    REFUND,
    CedarTool("tool-2", "send_email", record(to=array(STRING), extra={}, reply={"$ref": "#"})),
    CedarTool("tool-3", "pending", None),
]
ANY = "(principal, action, resource)"


def warnings(text):
    return validate([CedarPolicy("limit", text)], TOOLS)


def nested(template, levels):
    return reduce(lambda inner, _: template.replace("X", inner), range(levels), "true")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (forbid("context.args.amount > 100"), '.greaterThan(decimal("100.0"))'),
        (forbid("context.args.amount == 100"), '== decimal("100.0")'),
        (forbid("context.args.amount > 1.5"), 'decimal("1.5")'),
        (forbid('context.args.count.lessThan(decimal("1.0"))'), "with `> 100`"),
        (forbid("context.args.amont == 1"), "Its arguments: amount, count, note."),
        (forbid("context.args.extra == 1").replace("refund", "send_email"), "add the type"),
        (forbid("context.args.reply == {}").replace("refund", "send_email"), "add the type"),
        (forbid("context.args.a == 1").replace("refund", "pending"), "no schema yet"),
        (forbid("true").replace("refund", "refnud"), 'Did you mean "refund"?'),
        (forbid("true").replace("refund", "invoke_agent"), 'Did you mean "delegate"?'),
        (forbid("true").replace("refund", "execute"), 'action in Action::"execute"'),
        (f"forbid {ANY} when {{ context.args has a }};", "A delegation has no arguments"),
        ('forbid (principal == User::"a", action, resource);', "The types are Agent"),
        (forbid('resource == Tool::"refund"'), 'no tool has the id "refund"'),
        ('forbid (principal, action == Action::"refund", resource is Agent);', "never match"),
        (forbid("context == {}"), "as a whole"),
        ("\n\n" + forbid("true", '@aproval("finance")'), "line 3: @aproval is unknown"),
        (forbid("true", "@approval"), "names no approval policy"),
        (forbid("true", '@approval(" ")'), "names no approval policy"),
        (f'@approval("finance") permit {ANY};', "is on a permit"),
        ("forbid (principal == ?principal, action, resource);", "template"),
        (" // nothing\n", "empty"),
        (f"forbid {ANY}", "does not parse"),
        ('"' + '\\"' * 40_000, "does not parse"),
        (" " * 100_001, "longer than 100,000"),
        (forbid(nested("(X)", 5000)), "deeper than 24"),
        (forbid(nested("if true then true else X", 2000)), "400 operators"),
        (forbid("true" + "&&true" * 10_000), "400 operators"),
        (forbid("context" + '["a"]' * 10_000), "400 operators"),
        (forbid("true" + "&&true" * 390), "48 operations deep"),
        (forbid(nested("(X) has a.b.c", 20)), "expand past"),
        (forbid(nested("(X) is Agent in principal", 20)), "expand past"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_refusal_names_the_policy_and_the_remedy(text, message):
    with pytest.raises(PolicyError, match=r'^Policy "limit"') as refusal:
        warnings(text)
    assert message in str(refusal.value)


@pytest.mark.parametrize(
    "condition",
    ["context.args has note" + " && true" * 45, nested("[X]", 23) + ".isEmpty() == false"],
)
def test_a_statement_at_the_limits_is_evaluated(condition):
    assert rule(condition, {"note": ""}).reason == 'Policy "limit" forbids this.'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (forbid(f"context.args has amount && {OVER_100}"), "leaves out context.args.amount"),
        (f"permit {ANY};", "cannot widen a grant"),
        (f'forbid (principal, action, resource == Tool::"client:a") when {{ {OVER_100} }};', "run"),
    ],
)
def test_a_statement_that_may_not_do_what_it_seems_to_warns(text, message):
    (warning,) = warnings(text)
    assert message in warning


@pytest.mark.parametrize(
    "text",
    [
        forbid(f"!(context.args has amount) || {OVER_100}"),
        forbid("true").replace("refund", "pending"),
        f'forbid (principal, action, resource == Tool::"tool-1") when {{ {OVER_100} }};',
        f'forbid {ANY} when {{ action == Action::"refund" && {OVER_100} }};',
        "\ufeff// Saved on Windows (;\r\n" + forbid('context.args.note like "*((;//*"') + "\r\n",
    ],
)
def test_a_sound_statement_is_accepted_quietly(text):
    assert warnings(text) == []


def test_only_real_annotations_name_approval_policies():
    text = '// @approval("comment")\n' + forbid("true", '@approval("finance")') + forbid("true")
    assert approval_policies_named(CedarPolicy("p", text)) == {"finance"}


def test_the_manuals_examples_validate():
    page = (ROOT / "docs/reference/policy.md").read_text(encoding="utf-8")
    examples = re.findall(r"```cedar\n(.*?)```", page, re.DOTALL)
    assert [warnings(example) for example in examples] == [[], [], []]
