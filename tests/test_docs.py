"""The manual's examples are the ones that the tests run."""

import json
import re

import pytest

from orchestrator.infra.clients.mcp import load_mcp_config
from tests.support.paths import ROOT
from tests.support.stack import submission

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def examples(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.S | re.M)


def test_the_readme_shows_the_quickstart_file():
    assert (ROOT / "examples/quickstart/orchestrator.yaml").read_text() in examples(
        "README.md", "yaml"
    )


def test_the_file_of_mcp_servers_loads(tmp_path):
    (tmp_path / "mcp.json").write_text(examples("docs/tools.md", "json")[0])

    assert load_mcp_config(tmp_path / "mcp.json")["files"].command == "npx"


def test_the_answer_is_the_one_that_approves():
    assert json.loads(examples("docs/api.md", "json")[0]) == submission(confirmed=True)


def test_the_manuals_index_lists_every_page_once():
    listed = re.findall(r"\]\((.*?)\)", (ROOT / "docs/README.md").read_text())

    assert sorted([*listed, "README.md"]) == sorted(page.name for page in ROOT.glob("docs/*.md"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]
