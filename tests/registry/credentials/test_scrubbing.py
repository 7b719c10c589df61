import base64
import html
import json
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrator.registry.credentials.scrubbing import Scrubber
from tests.support.agents import call, echo_results

SECRET = 'sk/é "9f+3a"&<7c1>~ d2e8?'


def scrubber_of(*secrets):
    scrubber = Scrubber()
    for secret in secrets:
        scrubber.remember(secret)
    return scrubber


@pytest.mark.parametrize(
    "echo",
    [
        SECRET,
        json.dumps(SECRET)[1:-1],
        json.dumps(SECRET)[1:-1].replace("/", "\\/"),
        json.dumps(json.dumps(SECRET))[3:-3],
        quote(SECRET),
        quote(SECRET, "").lower(),
        quote_plus(SECRET),
        html.escape(SECRET),
        SECRET.encode().hex().upper(),
        base64.urlsafe_b64encode(SECRET.encode()).decode(),
    ],
)
def test_a_secret_is_found_in_its_usual_spellings(echo):
    assert scrubber_of(SECRET).text(f"a {echo} z") == "a [redacted] z"


@settings(derandomize=True, database=None, deadline=None, max_examples=50)
@given(st.binary(max_size=9), st.binary(max_size=9))
def test_a_secret_is_found_anywhere_in_a_longer_base64_text(before, after):
    whole = base64.b64encode(before + SECRET.encode() + after).decode()

    left, right = scrubber_of(SECRET).text(whole).split("[redacted]")

    # What is left can spell the neighbours, padding, and under a byte of each end.
    assert len(left + right.rstrip("=")) * 6 < (len(before + after) + 2) * 8


def test_keys_numbers_and_a_secret_within_a_secret_go_and_the_rest_stays():
    scrubber = scrubber_of("123456", "key-123456-tail", "on")

    assert scrubber.json({"key-123456-tail": [123456, 12345, 1.5, True, None, "on"]}) == {
        "[redacted]": ["[redacted]", 12345, 1.5, True, None, "on"]
    }


@pytest.mark.parametrize(
    ("text", "scrubbed"),
    [
        ("balance: 1000000", "balance: 1000000"),
        ("balance: 2100000", "balance: 2100000"),
        ("balance: 100000.50 or 0.100000", "balance: 100000.50 or 0.100000"),
        ("order A100000", "order A100000"),
        ("pin: 100000.", "pin: [redacted]."),
        ("?pin=100000&x=1", "?pin=[redacted]&x=1"),
        ("pin%3A%20100000", "pin%3A%20[redacted]"),
        (r"pin:\n100000", r"pin:\n[redacted]"),
        ("密码是100000", "密码是[redacted]"),
    ],
)
def test_a_short_secret_goes_only_as_a_whole_token(text, scrubbed):
    assert scrubber_of("100000").text(text) == scrubbed


def test_a_number_that_only_holds_a_short_secret_stays():
    assert scrubber_of("100000").json([1000000, 100000]) == [1000000, "[redacted]"]


def test_a_long_secret_goes_wherever_it_stands():
    assert scrubber_of("0123456789abcdef").text("x0123456789abcdefx") == "x[redacted]x"


def test_a_header_that_counts_tokens_is_no_secret(admin, user, add_agent, tools):
    add_agent(call("echo", {"text": "balance: 100000"}), echo_results)
    server = {"name": "counted", "url": tools.url, "headers": {"X-Max-Tokens": "100000"}}
    admin.post("/api/mcp-servers", server)
    admin.tool("echo", "counted")
    admin.grant("echo")

    assert user.run()["output"] == "balance: 100000"
