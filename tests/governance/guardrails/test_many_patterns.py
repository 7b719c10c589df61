"""A guardrail's patterns are searched in groups, and each still finds what it finds alone."""

import pytest

from orchestrator.governance.guardrails.detectors import Scan
from orchestrator.governance.guardrails.tables import GuardrailSpec


def found(text, **spec):
    findings = Scan(GuardrailSpec(name="g", **spec)).findings(text)
    return [text[each.start : each.end] for each in findings]


@pytest.mark.parametrize(
    ("patterns", "text", "expected"),
    [
        ([rf"\bcase-{n}\b" for n in range(100)], "é case-99, case-20", ["case-99", "case-20"]),
        (["abc", "bcd"], "abcd", ["abc", "bcd"]),
        (["(?i)one", "two"], "ONE TWO", ["ONE"]),
        (["(?s)a.b", "c[^x]d$"], "c\td", ["c\td"]),
        ([r"\Qa.b", r"c\Q.\E"], "a.b", ["a.b"]),
        (["(?P<n>a)", "(?P<n>b)"], "b", ["b"]),
        ([rf"{n}\pL{{40}}" for n in range(20)], "7" + "é" * 40, ["7" + "é" * 40]),
    ],
)
def test_every_pattern_finds_its_matches(patterns, text, expected):
    assert found(text, detector="patterns", patterns=patterns) == expected


def test_a_repeated_phone_number_is_found_each_time():
    text = "4155550132, (415) 555-0132, or else (415) 555-0132"
    assert found(text, detector="personal-data") == ["(415) 555-0132"] * 2
