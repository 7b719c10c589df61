"""The generated reference pages agree with the code."""

import pytest

from docgen import error_codes, settings, tables
from docgen.pages import REFERENCE, generated_pages
from docgen.source import Undocumented


def test_the_committed_pages_are_the_ones_that_the_code_gives():
    pages = generated_pages()

    stale = [name for name, text in pages.items() if (REFERENCE / name).read_text() != text]

    assert stale == [], "Run make reference"


@pytest.mark.parametrize(
    ("module", "source", "named"),
    [
        (error_codes, 'raise Conflict("It is full.", code="shelf_full")', "shelf_full"),
        (error_codes, 'failure("shelf_full", message)', "shelf_full"),
        (settings, 'os.environ.get("ORCHESTRATOR_SHELF")', "ORCHESTRATOR_SHELF"),
    ],
)
def test_a_code_or_variable_that_is_not_described_is_named(monkeypatch, module, source, named):
    monkeypatch.setattr(module, "python_sources", lambda *folders: [source])

    with pytest.raises(Undocumented, match=f"Add {named} to"):
        module.page()


def test_a_field_without_a_description_is_named():
    with pytest.raises(Undocumented, match=r"ToolSpec\.shelf has no description"):
        tables.description_of("ToolSpec.shelf", {"type": "string"})
