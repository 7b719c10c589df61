"""`orchestrator run`"""

import json
import shlex

import pytest

from tests.cli.shell import Shell
from tests.support.conversations import heard, llm

GATED = """\
id: gated
kind: sequential
steps:
  - agent: {id: gate, kind: approval}
  - ref: writer@latest
"""


@pytest.fixture
def folder(tmp_path, model):
    (folder := tmp_path / "agents").mkdir()
    (folder / "gated.yaml").write_text(GATED)
    (folder / "Other name.YML").write_text(llm("writer", model), "utf-16")
    (folder / "unrelated.yaml").write_text(llm("unrelated", model))
    (folder / "broken.yaml").write_text("id: [")
    return folder


def test_it_imports_what_the_file_needs_and_asks_at_the_terminal(admin, shell, folder):
    with shell.start("run", folder / "gated.yaml", "Write") as screen:
        screen.until(r"Approve\?")
        screen.type("y")
        assert "Hello" in screen.ends()

    assert {agent["id"] for agent in admin.items("/api/agents")} == {"gated", "writer"}


def test_with_no_server_it_starts_one_that_another_terminal_can_answer(folder, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    alone = Shell(ORCHESTRATOR_DATA_DIR=tmp_path, TMPDIR=scratch)

    with alone.start("run", folder / "gated.yaml", "Write", terminal=False) as screen:
        (data_dir,) = shlex.split(screen.until(r"(?<=export ORCHESTRATOR_DATA_DIR=).*\n"))
        Shell(ORCHESTRATOR_DATA_DIR=data_dir).paste(
            screen.until(r"orchestrator surfaces reject \S+")
        )
        assert "Run failed (rejected)" in screen.ends(1)

    assert list(scratch.iterdir()) == []


def test_json_is_an_event_a_line_and_a_session_goes_on(shell, folder, model):
    for text in ('{"a": 1}', "Again"):
        shown = shell("run", folder / "unrelated.yaml", text, "--session", "talk", "--json")

    events = [json.loads(line)["type"] for line in shown.splitlines()]
    assert (events[0], events[-1]) == ("RUN_STARTED", "RUN_FINISHED")
    assert heard(model) == ['{"a": 1}', "Hello", "Again"]


def test_json_fills_an_input_schema(shell, model, tmp_path):
    fields = {"inputSchema": {"city": "string", "days": "number"}, "prompt": "{{days}} in {{city}}"}
    (file := tmp_path / "trip.yaml").write_text(llm("trip", model, **fields))

    shell("run", file, '{"city": "Oslo", "days": 2}')

    assert heard(model) == ["2 in Oslo"]


def test_mistakes_name_their_files(shell, folder, model):
    def complaint(name):
        return shell("run", folder / name, "Go", expect=1)

    assert "typo.yaml: No such file" in complaint("typo.yaml")
    assert "broken.yaml:1: This is not valid YAML" in complaint("broken.yaml")
    (folder / "twin.yaml").write_text(llm("writer", model))
    assert "has the id 'writer' too" in complaint("gated.yaml")
    (folder / "gated.yaml").write_text(GATED.replace("writer", "nobody"))
    assert "gated.yaml:5: " in (unknown := complaint("gated.yaml"))
    assert "broken.yaml:1: " in unknown


def test_a_tool_that_only_a_program_can_serve_is_explained(shell, model, tmp_path):
    tools = [{"kind": "local", "tools": ["add"]}]
    (file := tmp_path / "sums.yaml").write_text(llm("sums", model, tools=tools))

    for command in (("run", file), ("runs", "start", "sums")):
        shown = shell(*command, "Go", expect=1)
        assert "'add'" in shown
        assert "A terminal cannot serve" in shown
        assert "clientTools" not in shown
