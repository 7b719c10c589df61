"""Cedar's decimals have four places. A finer number gets the stricter of its two roundings."""

import pytest

from tests.governance.policy.cedar.support import (
    CALLER,
    NUMBER,
    OVER_100,
    REFUND,
    array,
    engine,
    forbid,
    record,
    rule,
)

FORBIDDEN = 'Policy "limit" forbids this.'


@pytest.mark.parametrize(
    ("condition", "amount", "allowed"),
    [
        (OVER_100, 1.23456, True),
        (OVER_100, 0.1 + 0.2, True),
        (OVER_100, 99.99999, True),
        (OVER_100, 1e-300, True),
        (OVER_100, -100.00001, True),
        (OVER_100, 100.00000000001, False),
        ('context.args.amount.lessThan(decimal("0.0"))', -1e-9, False),
        ('context.args.amount.lessThan(decimal("0.0"))', 1e-9, True),
        ('context.args.amount.greaterThanOrEqual(decimal("100.0"))', 99.99999, False),
        ('context.args.amount == decimal("0.3")', 0.1 + 0.2, False),
        ('context.args.amount != decimal("0.3")', 0.1 + 0.2, False),
    ],
)
def test_the_stricter_verdict_holds(condition, amount, allowed):
    assert rule(condition, {"amount": amount}).reason == (None if allowed else FORBIDDEN)


def test_two_numbers_are_rounded_apart():
    condition, schema = "context.args.a.greaterThan(context.args.b)", record(a=NUMBER, b=NUMBER)

    assert rule(condition, {"a": 1.00002, "b": 1.00001}, schema).reason == FORBIDDEN
    assert rule(condition, {"a": 1.00002, "b": 2.00001}, schema).allowed


def test_the_approvals_of_both_roundings_are_needed():
    rules = engine(
        over=forbid(OVER_100, '@approval("finance")'),
        under=forbid(f"!{OVER_100}", '@approval("leads")'),
    )

    ruling = rules.evaluate_call(REFUND, {"amount": 100.00001}, CALLER, CALLER.chain)

    assert sorted(each.approval_policy for each in ruling.approvals) == ["finance", "leads"]


def test_numbers_in_a_set_are_rounded_too():
    condition, schema = 'context.args.a.contains(decimal("0.3"))', record(a=array(NUMBER))

    assert rule(condition, {"a": [1.23456, 7.65432]}, schema).allowed
    assert rule(condition, {"a": [1.23456, 0.1 + 0.2]}, schema).reason == FORBIDDEN


def test_too_many_fine_numbers_deny_with_the_cause():
    names = "abcdefg"
    condition = " || ".join(OVER_100.replace("amount", name) for name in names)
    schema = record(**dict.fromkeys(names, NUMBER))
    fine = dict.fromkeys(names, 1.23456)

    assert rule(condition, fine | {"g": 1}, schema).allowed
    assert "more than 4 decimal places" in rule(condition, fine, schema).reason
