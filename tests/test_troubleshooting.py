"""The troubleshooting page quotes messages that the product really gives."""

import ast
import re

import pytest

from tests.support.paths import ROOT

PACKAGES = ("orchestrator", "orchestrator_cli", "sdk/python/agentic_sdk")


def strings(source):
    """Returns each string in the source, with … in place of each of an f-string's values."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.JoinedStr):
            yield "".join(p.value if isinstance(p, ast.Constant) else "…" for p in node.values)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield node.value


def is_among(quoted, messages):
    return bool(re.search(".+".join(map(re.escape, quoted.strip("… ").split("…"))), messages))


def test_every_quoted_message_is_in_the_source():
    page = (ROOT / "docs/how-to/troubleshooting.md").read_text()
    headings = re.findall(r"^### `(.*)`$", page, re.M)
    sources = [file.read_text() for each in PACKAGES for file in (ROOT / each).rglob("*.py")]
    messages = "\n".join(text for source in sources for text in strings(source))
    messages += (ROOT / "Makefile").read_text()

    assert len(headings) >= 40
    assert [quoted for quoted in headings if not is_among(quoted, messages)] == []


@pytest.mark.parametrize(
    ("quoted", "found"),
    [("The tool … is down. Start it", True), ("The tool … is gone", False), ("down. Stop", False)],
)
def test_a_quotation_must_match_one_message(quoted, found):
    source = 'a = (f"The tool {name} is down. " "Start it.")\nb = "It is gone. Stop."'

    assert is_among(quoted, "\n".join(strings(source))) is found
