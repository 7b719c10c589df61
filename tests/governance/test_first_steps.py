"""Follows the manual's pages on connecting a server and on writing a first rule."""

import re
import runpy
from pathlib import Path

import pytest

from tests.cli.shell import Shell
from tests.support.paths import ROOT
from tests.support.serving import serve_in_thread
from tests.test_docs import examples

SERVERS = "docs/how-to/mcp-servers.md"


@pytest.fixture
def shell(admin, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Shell.of(admin)


@pytest.fixture
def notes():
    stand_ins = runpy.run_path(str(ROOT / "examples/quickstart/stand_ins.py"))["server"]
    with serve_in_thread(stand_ins.streamable_http_app()) as url:
        yield examples(SERVERS, "yaml")[0].replace("http://127.0.0.1:8000", url)


def follow(shell, page):
    for step in re.split(r"^\$ ", examples(page, "console")[0], flags=re.M)[1:]:
        command, *shown = step.splitlines()
        assert [line.rstrip() for line in shell.paste(command).splitlines()] == shown


def test_the_first_rule_passes_its_tests_and_applies(shell):
    Path("refunds.yaml").write_text(examples("docs/how-to/first-rule.md", "yaml")[0])

    follow(shell, "docs/how-to/first-rule.md")


def test_an_imported_tool_waits_for_approval_and_leaves_its_trail(shell, notes, admin):
    Path("notes.yaml").write_text(notes)
    follow(shell, SERVERS)

    (surface,) = admin.pending(run := admin.run("Buy milk", "assistant"))
    admin.approve(surface)

    assert admin.ended(run)["output"] == "I saved your note."
    command, *shown = examples("docs/how-to/audit.md", "console")[0].splitlines()
    listed = shell.paste(command.removeprefix("$ ").replace("RUN_ID", run["id"])).splitlines()
    after_time = len("2030-01-01 00:00:00")
    assert [row[after_time:].rstrip() for row in listed] == [row[after_time:] for row in shown]


def test_a_tool_granted_in_the_file_runs_unasked(shell, notes, admin):
    Path("notes.yaml").write_text(notes + examples(SERVERS, "yaml")[1])
    shell("apply", "notes.yaml")

    assert admin.run("Buy milk", "assistant")["output"] == "I saved your note."


def test_the_manuals_delegate_applies(shell, admin):
    agents = "agents: [{name: support}, {name: billing}]\n"
    Path("agents.yaml").write_text(agents + examples("docs/how-to/delegation.md", "yaml")[0])
    shell("apply", "agents.yaml")

    (delegate,) = admin.items("/api/agents/support/delegates")
    assert delegate["agentId"] == "billing"
