"""What the built-in detectors find, whole and in a stream."""

import random

import pytest

from orchestrator.domain.messages import Message
from orchestrator.governance.guardrails.detectors import Scan, redacted
from orchestrator.governance.guardrails.stream_filter import StreamFilter
from orchestrator.governance.guardrails.tables import Guardrail, GuardrailSpec

SPECS = [
    GuardrailSpec(name="s", detector="secrets", action="redact"),
    GuardrailSpec(name="p", detector="personal-data", action="redact", phone_regions=["US", "DE"]),
]
PEM = "-----BEGIN RSA PRIVATE KEY-----\n" + "bm90IGEga2V5\n" * 12 + "-----END RSA PRIVATE KEY-----"
FOUND = {
    "secret": ["AKIA" + "Z" * 16, "ghp_" + "a" * 36, "Bearer " + "x1" * 50, PEM],
    "email": ["ada.o'neil+x@mail.example.com", "jürgen@bücher.example"],
    "card": [
        "4111111111111111",
        "4111 1111 1111 1111",
        "5555-5555-5555-4444",
        "3782 822463 10005",
        "4111\u00a01111\u00a01111\u00a01111",
    ],
    "iban": ["GB82 WEST 1234 5698 7654 32", "de89370400440532013000", "BE68 5390 0754 7034"],
    "phone": ["+44 20 7946 0958", "(415) 555-0132", "415.555.0132", "+14155550132", "030 901820"],
}
HARMLESS = [
    "4111 1111 1111 1112",
    "GB83 WEST 1234 5698 7654 32",
    "0.4111111111111111",
    "order 4155550132",
    "2026-03-04 10:20:30",
    "1774000000000",
    "react@18.2.0",
    "risk-assessment-of-the-third-quarter-of-the-year",
    "https://example.com:8080/a",
]


def screened(text):
    return redacted(text, [found for spec in SPECS for found in Scan(spec).findings(text)])


@pytest.mark.parametrize(("kind", "text"), [(k, t) for k, texts in FOUND.items() for t in texts])
def test_it_is_found_among_words_and_in_json_text(kind, text):
    assert screened(f"See {text} from now.") == f"See [redacted {kind}] from now."
    assert screened(f'{{"a":"b\\n{text}\\n"}}') == f'{{"a":"b\\n[redacted {kind}]\\n"}}'


@pytest.mark.parametrize("text", HARMLESS)
def test_a_lookalike_is_left_alone(text):
    assert screened(text) == text


def test_neighbours_stay():
    assert screened("2024 4111 1111 1111 1111 12 29") == "2024 [redacted card] 12 29"
    assert screened("postgres://app:hunter2@db/x") == "postgres://app:[redacted secret]@db/x"


def test_a_stream_shows_what_the_whole_would_however_it_is_cut():
    chance = random.Random(7)
    words = [*(t for texts in FOUND.values() for t in texts), *HARMLESS, *["and so", "on."] * 20]
    for _ in range(40):
        text, events = " ".join(chance.choices(words, k=40)), []
        sieve = StreamFilter([Guardrail(spec=spec) for spec in SPECS], events.append)
        sieve.show({"type": "TEXT_MESSAGE_START", "messageId": "m"})
        rest = text
        while rest:
            size = chance.randint(1, 12)
            sieve.show({"type": "TEXT_MESSAGE_CONTENT", "messageId": "m", "delta": rest[:size]})
            rest = rest[size:]
        assert len(events) > 2
        events += sieve.remaining_events(
            [Message(id="m", role="assistant", content=screened(text))]
        )
        assert "".join(event.get("delta", "") for event in events) == screened(text)


@pytest.mark.parametrize(
    ("pattern", "text", "left"),
    [
        (
            r"\bfalcon\b",
            r'{"a":"falcon\nfalcon"}',
            r'{"a":"[redacted pattern]\n[redacted pattern]"}',
        ),
        (r"C:\\temp", r"in C:\temp", "in [redacted pattern]"),
    ],
)
def test_a_pattern_is_found_after_an_escape_and_across_one(pattern, text, left):
    found = Scan(GuardrailSpec(name="p", detector="patterns", patterns=[pattern])).findings(text)

    assert (redacted(text, found), len(found)) == (left, left.count("[redacted"))
