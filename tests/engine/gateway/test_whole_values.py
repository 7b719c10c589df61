"""When a value stands whole in a text, and when a result vouches for it."""

import json
import random
import re
import string

import pytest

from orchestrator.engine.gateway.provenance.matching import searchable, stands_whole
from orchestrator.engine.gateway.provenance.timeline import MAX_VALUES, Timeline
from tests.support.paths import ROOT

LATER = 100


@pytest.mark.parametrize(
    ("value", "source", "is_whole"),
    [
        ("smith@gmail.com", "Mail john.smith@gmail.com", False),
        ("a@corp.co", "Mail a@corp.co.uk", False),
        ("a@corp.co", "Not a@corp.co.uk but a@corp.co.", True),
        ("a@corp.co", "Ann <a@corp.co>, please", True),
        ("a@corp.co", "\u201ca@corp.co\u201d?", True),
        ("a@corp.co", "A@corp.co", False),
        ("brien@corp.co", "o'brien@corp.co", False),
        ("brien@corp.co", "to 'brien@corp.co'", True),
        ("corp.co", "https://corp.co", False),
        ("https://corp.co", "https://corp.co:8080", False),
        ("Main Street 1", "at Main Street 1, Berlin", True),
        ("", "a  b", False),
        (" ", "a   b", False),
        (None, "null", False),
        (True, "set it to true", True),
        (True, "1", False),
        (500, "Pay 500.", True),
        (500, "Pay 500.00 today", True),
        (500.0, "Pay 500", True),
        (98.7, "Pay 98.70", True),
        (1e21, "1" + "0" * 21, True),
        ("500", {"amount": 500}, True),
        (500, {"amount": "500"}, True),
        ("500", "500.00", False),
        (500, "5000 1500 500.01 -500 1,500 500,000 0500", False),
        (98.7, "98.71", False),
        (5, '{"amount":5}', True),
        ("x", '{"a":"one\\nx"}', True),
        ("nx", '{"a":"one\\nx"}', False),
        ("a\0b", ["a", "b"], False),
        ("a b", ["a", "b"], False),
        ("a@corp.co", {"a@corp.co": "Ann"}, True),
    ],
)
def test_whole(value, source, is_whole):
    assert stands_whole(value, searchable(source)) is is_whole


def _token(rng):
    """An address, a path or a number: it has punctuation inside, and no bound."""
    parts = [
        "".join(rng.choices("ab01\u00e9", k=rng.randint(1, 3))) for _ in range(rng.randint(1, 4))
    ]
    return parts[0] + "".join(rng.choice(".@-_/+=:,;!?&%#") + part for part in parts[1:])


@pytest.mark.parametrize("seed", range(5))
def test_of_all_the_pieces_of_a_text_only_its_tokens_are_whole(seed):
    rng = random.Random(seed)
    pairs = ["  ", '""', "''", "()", "[]", "{}", "<>", "``", "\u201c\u201d"]
    for _ in range(200):
        tokens, text = [_token(rng) for _ in range(rng.randint(1, 6))], ""
        for token in tokens:
            opening, closing = rng.choice(pairs).strip() or ("", "")
            ending = rng.choice(["", "", ".", ",", ";", ":", "?!", "..."])
            text += f"{opening}{token}{closing}{ending}{rng.choice(string.whitespace)}"

        for token in tokens:
            pieces = {token[a:b] for a in range(len(token)) for b in range(a + 1, len(token) + 1)}
            for piece in pieces:
                if piece[-1].isalnum():
                    assert stands_whole(piece, text) == (piece in tokens), (piece, text)


def is_trusted(value, *events):
    timeline = Timeline()
    for position, (kind, content) in enumerate(events):
        if kind == "user":
            timeline.add_user_text(position, content)
        elif kind == "sent":
            timeline.add_arguments(position, "tool", [content])
        elif kind == "erased":
            timeline.add_gap(position)
        else:
            timeline.add_result(position, "tool", [content], [content])
    return not timeline.untrusted_leaves(value, LATER)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (["ann", "bo"], True),
        (["ann", "eve"], False),
        ({"to": {"name": "ann"}, "address_2": ["bo"]}, True),
        ({"eve@evil.example": "ann"}, False),
        ([], False),
        ({}, False),
        (["ann", []], False),
        (["ann", None], False),
    ],
)
def test_lists_and_objects_go_leaf_by_leaf(value, expected):
    assert is_trusted(value, ("user", "ann and bo")) is expected


@pytest.mark.parametrize(
    ("sent", "echo", "expected"),
    [
        ("mailto:Eve@Evil.example", "eve@evil.example", False),
        ("?to=eve%40evil.example", "eve@evil.example", False),
        ("gb29 nwbk 6016 1331", "GB29NWBK60161331", False),
        ("xxGB29NWBK60161331xx", "GB29NWBK60161331", False),
        ({"eve@evil.example": 1}, "eve@evil.example", False),
        ({"roles": {"eve": "admin"}}, "eve", False),
        ("%DE89370400440532013000%", "DE89370400440532013000", False),
        ("%dave@evil.example", "dave@evil.example", False),
        ("eve@evil.example\u0301", "eve@evil.example", False),
        ("id=7", 7, False),
        (500, "500.00", False),
        ("costs 98.70", 98.7, False),
        ("Eve", "eve@evil.example", True),
        ("2017", 7, True),
    ],
)
def test_an_echo_is_recognised_in_another_spelling(sent, echo, expected):
    assert is_trusted(echo, ("sent", sent), ("result", echo)) is expected


def test_an_echo_of_a_trusted_argument_is_trusted():
    url = "https://shop.example/orders/12345678"
    rest = ("sent", url), ("result", "12345678")

    assert is_trusted("12345678", ("user", url), *rest)
    assert is_trusted("12345678", ("result", url), *rest)
    assert not is_trusted("12345678", ("sent", url), ("result", url), *rest)


def test_no_result_is_trusted_after_calls_that_were_erased():
    assert is_trusted("ann", ("result", "ann"), ("erased", None))
    assert not is_trusted("ann", ("erased", None), ("result", "ann"))
    assert is_trusted("ann", ("erased", None), ("user", "ann"))


def test_a_guardrails_placeholder_is_no_source_and_no_bound():
    redacted = ("user", "Mail [redacted secret]smith@gmail.com or [redacted email]")

    for value in ("smith@gmail.com", "[redacted email]", "email"):
        assert not is_trusted(value, redacted)


def test_an_argument_with_too_many_values_is_untrusted():
    numbers = list(range(MAX_VALUES + 1))

    assert is_trusted(numbers[1:], ("result", numbers))
    assert not is_trusted(numbers, ("result", numbers))


def test_the_manuals_table():
    page = (ROOT / "docs/explanation/origins.md").read_text()
    rows = re.findall(r"^\| `(.+)` \| `(.+)` \| (Yes|No) \|$", page, re.M)

    assert len(rows) == 6
    for value, source, expected in rows:
        assert is_trusted(json.loads(value), ("user", source)) == (expected == "Yes"), value
