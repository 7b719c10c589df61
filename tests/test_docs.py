"""The manual's examples are the ones that the tests run."""

import json
import re
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from agentic_sdk.cli.app import app as agentic
from orchestrator.infra.clients.mcp import load_mcp_config
from tests.support.paths import ROOT
from tests.support.stack import submission

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]


def examples(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.S | re.M)


def test_the_file_of_mcp_servers_loads(tmp_path):
    (tmp_path / "mcp.json").write_text(examples("docs/reference/tools.md", "json")[0])

    assert load_mcp_config(tmp_path / "mcp.json").servers["files"].command == "npx"


def test_the_answer_is_the_one_that_approves():
    assert json.loads(examples("docs/reference/api.md", "json")[0]) == submission(confirmed=True)


def test_the_manuals_index_lists_every_page_once():
    listed = re.findall(r"\]\((.*?)\)", (ROOT / "docs/README.md").read_text())

    pages = [str(page.relative_to(ROOT / "docs")) for page in ROOT.glob("docs/**/*.md")]

    assert sorted([*listed, "README.md"]) == sorted(pages)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_the_architecture_names_files_that_exist():
    named = re.findall(
        r"`(\w+/[\w/]+\.py)`", (ROOT / "docs/explanation/architecture.md").read_text()
    )

    missing = [
        n for n in named if not any((ROOT / top / n).exists() for top in (".", "orchestrator"))
    ]

    assert len(named) > 13
    assert missing == ["orchestrator/engine/gateway/checks/reasons.py"]  # the reader's own


def test_the_architectures_check_denies_a_call_without_a_reason():
    exec(examples("docs/explanation/architecture.md", "python")[0], defined := {})

    def verdict(**arguments):
        return defined["has_reason"](None, None, SimpleNamespace(arguments=arguments))

    assert (verdict(reason="Asked for"), verdict().code) == (None, "denied")


def test_a_new_project_is_announced_as_the_guide_shows(tmp_path, monkeypatch):
    command, _, shown = examples("docs/how-to/agentic.md", "console")[0].partition("\n")
    monkeypatch.chdir(tmp_path)

    assert CliRunner().invoke(agentic, command.split()[2:]).output == shown
