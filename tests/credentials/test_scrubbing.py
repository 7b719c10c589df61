import base64
import html
import json
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrator.credentials.scrubbing import Scrubber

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
