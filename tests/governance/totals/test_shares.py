"""Which key a call belongs to, what it adds, and how the card says it."""

from dataclasses import replace
from decimal import Decimal

import pytest

from orchestrator.governance.totals.sentences import describe
from orchestrator.governance.totals.shares import Subject, Uncountable, amount_of, keys_of
from orchestrator.governance.totals.tables import Total, TotalSpec

SPEC = TotalSpec(name="paid", tools=["pay"], sum="amount", per=["args.to"])
CALL = Subject("pay", {}, "service", "ann", ["agent"], conversation=1)


def keys(to="x", call=CALL, **fields):
    total = Total(series="salt", spec=SPEC.model_copy(update=fields))
    return keys_of(total, replace(call, arguments={"to": to}))


@pytest.mark.parametrize(
    "spellings",
    [
        ["acme", "ACME", " Acme\t\n", "\u00a0acme", "ac\u200bme", "\uff41cme"],
        ["Straße", "STRASSE"],
        ["caf\u00e9", "CAFE\u0301"],
        [42, 42.0, "42", " 42 ", "042", "+42", "42.00", "4.2E1", "\u0664\u0662"],
        [0, -0.0, "-0"],
        [True, "true"],
    ],
)
def test_spellings_of_one_value_share_a_key(spellings):
    assert len({key for each in spellings for key in keys(each)}) == 1


def test_different_values_have_different_keys():
    values = ["a b", "ab", 1, 10, "1.5", 10**40, 10**40 + 1]
    assert len({key for each in values for key in keys(each)}) == len(values)


def test_a_precondition_is_not_met_by_an_id_that_only_looks_like_the_same_number():
    assert keys(7, counts="succeeded") == keys("7", counts="succeeded")
    assert keys("007", counts="succeeded") != keys("7", counts="succeeded")


@pytest.mark.parametrize("value", [None, "", " ", "\u200b", ["a"], {"a": 1}, "x" * 10_001])
def test_a_missing_or_compound_key_cannot_be_counted(value):
    with pytest.raises(Uncountable, match="`to`"):
        keys(value)


@pytest.mark.parametrize(
    ("part", "other"),
    [
        ("user", {"user_id": "bob"}),
        ("user", {"owner_id": "another service"}),
        ("session", {"conversation": 2}),
        ("agent", {"chain": ["other"]}),
    ],
)
def test_only_what_per_names_keeps_totals_apart(part, other):
    assert keys(per=[part]) != keys(call=replace(CALL, **other), per=[part])
    assert keys() == keys(call=replace(CALL, **other))


@pytest.mark.parametrize(
    ("value", "amount"), [(499, "499"), (0.1, "0.1"), (1e-9, "0.0001"), ("1.00001", "1.0001")]
)
def test_amounts_round_up(value, amount):
    assert amount_of(SPEC, {"amount": value}) == Decimal(amount)


@pytest.mark.parametrize("value", [None, -1, -1e-9, "-5", "1,000", "NaN", True, [1], 1e300])
def test_an_amount_that_could_make_room_cannot_be_counted(value):
    with pytest.raises(Uncountable, match="`amount`"):
        amount_of(SPEC, {"amount": value})


def test_a_total_that_does_not_cover_the_call_is_only_stated():
    spec = TotalSpec(name="seen", tools=["get"], per=["session", "args.id"], window_seconds=3600)
    assert describe(spec, "pay", Decimal(10)) == (
        'The total "seen" for this id in this session over the last hour is 10.'
    )
