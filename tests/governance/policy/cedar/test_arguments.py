from decimal import Decimal
from typing import Literal

import pytest
from hypothesis import example, given, seed, settings
from hypothesis import strategies as st
from pydantic import BaseModel

from tests.governance.policy.cedar.support import (
    INTEGER,
    NUMBER,
    OVER_100,
    STRING,
    array,
    record,
    rule,
)

UNREADABLE = ["50", None, 2**63, 10**400, 1e300, float("nan"), True, [50], {"a": 50}]
FORBIDDEN = 'Policy "limit" forbids this.'


@pytest.mark.parametrize("amount", UNREADABLE, ids=lambda value: str(value)[:12])
@pytest.mark.parametrize(
    ("condition", "schema", "wrap"),
    [
        (OVER_100, NUMBER, lambda v: v),
        (f"context.args has amount && {OVER_100}", NUMBER, lambda v: v),
        ("context.args.amount == 500", INTEGER, lambda v: v),
        ("context.args.amount.contains(500)", array(INTEGER), lambda v: [1, v]),
        ("context.args.amount.contains({n: 500})", array(record(n=INTEGER)), lambda v: [{"n": v}]),
        (
            "context.args has amount.n && context.args.amount.n > 100",
            record(n=INTEGER),
            lambda v: {"n": v},
        ),
        ("{a: context.args.amount}.a.n == 500", record(n=INTEGER), lambda v: {"n": v}),
    ],
    ids=["plain", "guarded", "equal", "set", "set of records", "nested guard", "indirect"],
)
def test_a_forbid_holds_when_the_amount_is_unreadable(condition, schema, wrap, amount):
    assert rule(condition, {"amount": wrap(50)}, record(amount=schema)).allowed
    ruling = rule(condition, {"amount": wrap(amount)}, record(amount=schema))
    assert (ruling.allowed, ruling.policies) == (False, ["limit"])
    assert "could not be checked: context.args.amount" in ruling.reason


def test_a_missing_amount_denies_unless_the_author_guards_it():
    assert rule(OVER_100, {}).reason.endswith("context.args.amount is missing.")
    guarded = f"context.args has amount && {OVER_100}"
    assert rule(guarded, {}).allowed
    assert rule(guarded, {"amount": None}, record(amount={"type": ["number", "null"]})).allowed


def test_an_unreadable_argument_matters_only_when_it_is_read():
    condition = f"context.args.count > 1 && context.args has amount && {OVER_100}"
    assert rule(condition, {"count": 1, "amount": "x", "note": 2**70}).allowed


def test_a_whole_float_is_an_integer():
    assert rule("context.args.count == 500", {"count": 500.0}).reason == FORBIDDEN


def test_an_extra_property_does_not_hide_a_record_in_a_set():
    schema = record(items=array(record(sku=STRING)))
    arguments = {"items": [{"sku": "gold", "padding": 1}]}
    assert not rule('context.args.items.contains({sku: "gold"})', arguments, schema).allowed


def test_a_long_array_denies_only_where_its_values_are_compared():
    schema, compared = record(ids=array(INTEGER)), "context.args.ids.contains(2)"
    assert rule(compared, {"ids": [1] * 10_000}, schema).allowed
    assert "more than the 10,000 values" in rule(compared, {"ids": [1] * 10_001}, schema).reason
    assert rule("context.args.ids.isEmpty()", {"ids": [1] * 10_001}, schema).allowed


def test_unreadable_arguments_as_a_whole_do_not_pass_a_guard():
    condition = "context has args && context.args == {n: 500}"
    assert rule(condition, {"n": 5}, record(n=INTEGER)).allowed
    assert not rule(condition, {"n": "500"}, record(n=INTEGER)).allowed


class Line(BaseModel):
    price: float | None = None
    parts: list["Line"] = []
    parent: "Line | None" = None


class Order(BaseModel):
    line: Line
    total: Decimal
    speed: Literal["slow", "fast"]
    stock: dict[str, int]
    pair: tuple[int, int]
    anything: object = None


@pytest.mark.parametrize(
    "condition",
    [
        'context.args.line.parent.parent.price == decimal("-0.25")',
        "!context.args.line.parts.isEmpty()",
        'context.args.total == decimal("7.0")',
        'context.args.speed == "fast"',
        'context.args.stock["a \\"b\\" 🙂"] == 3',
        "context.args.pair == [1, 2]",
        "context.args has anything && context.args has undeclared && context.args has speed",
    ],
)
def test_schemas_that_pydantic_writes_are_readable(condition):
    arguments = {
        "line": {"parts": [{}], "parent": {"parent": {"price": -0.25}}},
        "total": 7,
        "speed": "fast",
        "stock": {'a "b" 🙂': 3},
        "pair": [2, 1],
        "anything": [1.23456, None],
        "undeclared": 1,
    }
    assert rule(condition, arguments, Order.model_json_schema()).reason == FORBIDDEN


@pytest.mark.parametrize("key", ["__entity", "__extn", "__expr"])
def test_escape_keys_stay_plain_keys(key):
    smuggled = {key: {"fn": "decimal", "arg": "1.0", "type": "Agent", "id": "support"}}
    assert "is not a number" in rule(OVER_100, {"amount": smuggled}).reason
    schema = record(box=record(**{key: record(fn=STRING, arg=STRING)}))
    assert rule(f"context.args.box has {key}", {"box": smuggled}, schema).reason == FORBIDDEN


def test_a_reason_never_quotes_an_argument():
    ruling = rule("context.args.count * 4 > 1", {"count": 2**62})
    assert ruling.reason == 'Policy "limit" could not be checked: integer overflow.'


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["__extn", "a"]), inner),
    max_leaves=3,
)


@seed(2)
@settings(max_examples=200, deadline=None, database=None)
@given(JSON | st.integers(-2_000_000, 2_000_000).map(lambda n: n / 10_000), st.booleans())
@example(0.03125, False)
@example(99.99999, False)
@example(100.00001, False)
def test_only_a_number_within_the_limit_passes(amount, guarded):
    within = type(amount) in (int, float) and -922_337_203_685_477.5 <= amount <= 100
    condition = f"context.args has amount && {OVER_100}" if guarded else OVER_100
    assert rule(condition, {"amount": amount}).allowed == within
