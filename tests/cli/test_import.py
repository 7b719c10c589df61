"""`orchestrator import`"""

import json
import shlex

import pytest

from tests.support.conversations import heard, llm
from tests.test_docs import examples

ENTRIES = [{"content": "Grüß Gott"}, {"content": "Line\u2028separator"}]
LINES = "".join(json.dumps(entry, ensure_ascii=False) + "\n" for entry in ENTRIES)
SAID = [{"role": "user", "content": "I am Ada"}, {"role": "assistant", "content": "Hi, Ada"}]


def remembered(admin):
    return sorted(entry["content"] for entry in admin.items("/api/memory"))


def test_the_manuals_command_moves_everything_in(admin, shell, model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "agents").mkdir()
    (tmp_path / "agents/chat.yml").write_text(llm("chat", model))
    session = {"id": "talk", "agentId": "chat", "messages": SAID}
    (tmp_path / "sessions.jsonl").write_text(json.dumps(session))
    (tmp_path / "memory.json").write_text(json.dumps(ENTRIES))
    _, *command, dry_run = shlex.split(examples("docs/how-to/embedded.md", "sh")[1])

    planned = shell(*command, dry_run)
    assert admin.items("/api/agents") == admin.items("/api/sessions") == remembered(admin) == []
    done = shell(*command)

    assert "sessions.jsonl: 1 not checked" in planned
    assert "created   sessions/talk\n" in done
    for shown in (planned, done):
        assert "created   agents/chat\n" in shown
        assert "Memory entries: 2 of 2" in shown
    admin.run("Who am I?", "chat", sessionId="talk")
    assert heard(model) == ["I am Ada", "Hi, Ada", "Who am I?"]
    again = shell.json(*command, "--if-exists", "skip")
    assert (again["sessions"][0]["action"], again["memory"]["added"]) == ("skipped", 0)
    assert "chat" in shell(*command, "--if-exists", "fail", expect=1)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (LINES.replace("\n", "\r\n\r\n"), "utf-8-sig"),
        (json.dumps(ENTRIES, indent=2), "utf-16"),
        (json.dumps({"note": {"entries": [1]}, "entries": ENTRIES}), "utf-8"),
        ("\n".join(json.dumps(entry, indent=2) for entry in ENTRIES), "utf-8"),
    ],
)
def test_records_are_read_however_they_were_saved(admin, shell, tmp_path, text, encoding):
    (file := tmp_path / "memory").write_text(text, encoding)

    shell("import", "--memory", file)

    assert remembered(admin) == [entry["content"] for entry in ENTRIES]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (" \n", ": It holds no entries"),
        (LINES + '{"content": "cut', ":3: This is not valid JSON"),
        (LINES + '"words"', ":3: Each record must be a JSON object"),
        (LINES + '{"content": NaN}', ":3: JSON cannot hold"),
        (LINES + "[" * 100_000, ":3: It nests too deeply"),
        ('{"entries": [\n{"content": "a"},\n{"contnet": "b"}]}', ":3: "),
        ('{"content": "a"}\n' * 1001 + '{"content": "b", "scope": "world"}', ":1002: "),
    ],
    ids=range(7),
)
def test_a_bad_record_is_named_by_its_line_and_none_is_saved(
    admin, shell, tmp_path, text, complaint
):
    (file := tmp_path / "memory").write_text(text)

    assert f"{file}{complaint}" in shell("import", "--memory", file, expect=1)
    assert remembered(admin) == []


def test_more_entries_than_one_request_holds_are_imported(shell, tmp_path):
    (file := tmp_path / "memory").write_text(
        json.dumps([{"content": f"n{n}"} for n in range(1001)])
    )

    assert shell.json("import", "--memory", file)["memory"]["added"] == 1001


def test_a_bad_manifest_is_named_by_its_line_and_none_is_saved(admin, shell, model, tmp_path):
    (tmp_path / "a.yaml").write_text(llm("a", model))
    (tmp_path / "b.yaml").write_text("id: b\nkind: approval\nporompt: Sure?\n")

    assert f"{tmp_path}/b.yaml:3: " in shell("import", tmp_path, expect=1)
    assert admin.items("/api/agents") == []
    assert "Name a manifest" in shell("import", expect=2)
