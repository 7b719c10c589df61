"""Guardrails read an attached text file, as a model does."""

from base64 import b64decode, b64encode

import pytest

from orchestrator.governance.guardrails.texts import content_texts
from tests.api.test_page_context import CARD, guard
from tests.support.agents import say


def attached(data, media_type="text/csv"):
    source = {"type": "data", "value": b64encode(data).decode(), "mimeType": media_type}
    return {"type": "document", "source": source}


def linked(url):
    return {"type": "document", "source": {"type": "url", "value": url}}


@pytest.mark.parametrize(
    ("part", "texts"),
    [
        (attached(b"a b", "Text/Plain; charset=utf-8"), ["a b"]),
        (attached("a b".encode("utf-16")), ["a b"]),
        (attached(b"a b", "application/pdf"), []),
        (linked("data:text/plain,a%20b"), ["a b"]),
        (linked("data:application/json;base64,e30="), ["{}"]),
        (linked("https://example.com/a.txt"), []),
    ],
)
def test_which_files_are_text(part, texts):
    assert content_texts([part]) == texts


def test_a_text_file_is_redacted(admin, user, add_agent):
    agent = add_agent(say("Hello"))
    guard(admin, "input", "redact")

    user.run([attached(f"Pay with {CARD}".encode())])

    (part,) = agent.requests[0]["messages"][-1]["content"]
    text = b64decode(part["source"]["value"]).decode()
    assert text.startswith("Pay with ")
    assert CARD not in text
