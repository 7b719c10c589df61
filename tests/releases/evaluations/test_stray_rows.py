"""What a chat or a spreadsheet adds around the cases never becomes a case."""

import pytest

from orchestrator.domain.errors import Invalid
from orchestrator.releases.evaluations.case_files import parse_cases


@pytest.mark.parametrize(
    ("text", "source", "message"),
    [
        ("```csv\ninput,contains\nHi,Ho\n```\n", "a.csv", ":1: This is a Markdown code fence"),
        ("input,contains\nHi,Ho\n```\n", "a.csv", ":3: This is a Markdown code fence"),
        ('```jsonl\n{"input": "Hi"}\n```', "a.jsonl", ":1: This is a Markdown code fence"),
        ("input,contains,maxCostUsd\nHi,Ho,2\nTotal,,2\n", "a.csv", ":3: .* row of totals"),
    ],
)
def test_a_stray_row_is_named(text, source, message):
    with pytest.raises(Invalid, match=message):
        parse_cases(text, source)


def test_a_case_may_hold_code_or_ask_for_a_total():
    text = 'input,contains,maxCostUsd\nTotal,12,2\nSum,,\n"```\nx\n```",,\n'
    cases, _ = parse_cases(text, "a.csv")
    assert [case.input for case in cases] == ["Total", "Sum", "```\nx\n```"]
