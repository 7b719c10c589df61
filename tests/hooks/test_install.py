"""`agentic hook install`, and the commands that it writes."""

import codecs
import json
import shlex
import stat
import subprocess

import pytest

from agentic_sdk.cli.json_document import JsonDocument
from tests.cli.shell import Agentic
from tests.hooks.assistants import AGENTIC, answer_of, is_silent
from tests.sdk.apart.messages_api import ScriptedClaude, claude_settings
from tests.support.paths import ROOT
from tests.support.serving import serve_in_thread
from tests.test_docs import examples

FILES = {
    "claude-code": ".claude/settings.json",
    "codex": ".codex/hooks.json",
    "cursor": ".cursor/hooks.json",
    "gemini": ".gemini/settings.json",
}
PAGE = "docs/how-to/coding-assistants.md"


def only(*names):
    return pytest.mark.parametrize("name", names)


@pytest.fixture
def shell(unconnected, tmp_path, monkeypatch):
    """A shell in the project, with a home of its own and no orchestrator."""
    monkeypatch.chdir(unconnected.project)
    for variable in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "AGENTIC_AGENT_KEY"):
        monkeypatch.delenv(variable, raising=False)
    return Agentic(HOME=unconnected.home, ORCHESTRATOR_DATA_DIR=tmp_path / "data")


@pytest.fixture
def offline(shell):
    """A key that is given is stored without asking the orchestrator."""
    shell.variables |= {"AGENTIC_PLATFORM_URL": "https://a.invalid", "AGENTIC_AGENT_KEY": "key"}
    return shell


@pytest.fixture
def online(shell, admin):
    shell.variables |= {"AGENTIC_PLATFORM_URL": admin.url, "AGENTIC_TOKEN": admin.token}
    return shell


@pytest.fixture
def file(unconnected):
    (path := unconnected.project / FILES[unconnected.name]).parent.mkdir()
    return path


def handler_in(file, assistant):
    entry = json.loads(file.read_bytes())["hooks"][assistant.before()["hook_event_name"]][-1]
    return entry if assistant.name == "cursor" else entry["hooks"][0]


def use_installed(file, assistant):
    assistant.command = ["/bin/sh", "-c", handler_in(file, assistant)["command"]]
    assistant.variables["PATH"] = "/nowhere"


def test_one_command_governs_an_assistant_that_has_no_variables(online, admin, unconnected, file):
    assistant = unconnected
    online("hook", "install", assistant.name)
    use_installed(file, assistant)

    assert is_silent(assistant.send(assistant.prompt("Tidy up")))
    assert is_silent(assistant.send(call := assistant.before("cat notes.txt")))
    assert is_silent(assistant.send(assistant.after(call, "Notes")))
    assert "(denied)" in assistant.denial(assistant.send(assistant.before("orchestrator portal")))
    with assistant.start(assistant.before("git push")) as process:
        process.stderr.readline()
        admin.approve(*admin.items("/api/surfaces", status="pending"))
        assert is_silent(answer_of(process))
    (key_file,) = assistant.home.glob(".config/agentic-hook/*")
    assert stat.S_IMODE(key_file.stat().st_mode) == 0o600
    assert json.loads(key_file.read_text())["key"] not in file.read_text()


@only("gemini")
def test_a_command_is_judged_in_the_folder_that_it_names(online, unconnected, file):
    online("hook", "install", "gemini")
    use_installed(file, unconnected)

    call = unconnected.before("cat agentic-hook/key.json", dir_path="../home/.config")

    assert "(denied)" in unconnected.denial(unconnected.send(call))


@only("claude-code")
def test_repeating_keeps_the_rules_and_a_key_that_works(online, admin, unconnected, file):
    keys = "/api/agents/coding-assistant/keys"
    first = examples(PAGE, "sh")[0].splitlines()[-1]
    online.paste(first)
    written, (key,) = file.read_bytes(), admin.items(keys)
    admin.patch("/api/agents/coding-assistant", {"description": "Ours"})

    assert "has the hook already" in online.paste(first)
    assert admin.items(keys) == [key]
    admin.delete(f"{keys}/{key['id']}")
    online.paste(first)

    assert file.read_bytes() == written
    assert admin.get("/api/agents/coding-assistant")["description"] == "Ours"
    use_installed(file, unconnected)
    assert is_silent(unconnected.send(unconnected.before()))


@only("codex")
def test_only_an_administrator_applies_the_rules(online, admin, file):
    online.variables["AGENTIC_TOKEN"] = admin.user("dev", "developer").token

    assert "administrator" in online("hook", "install", "codex", expect=1)
    assert not file.exists()
    assert "coding-assistant" in online.paste(examples(PAGE, "sh")[1].partition(">")[0])


@only("codex")
def test_with_no_orchestrator_and_no_key_it_changes_nothing(shell, file):
    assert "orchestrator serve" in " ".join(shell("hook", "install", "codex", expect=1).split())
    assert not file.exists()


def test_the_assistant_waits_longer_than_the_hook(offline, unconnected, file):
    offline("hook", "install", unconnected.name, "--timeout", 200)

    handler = handler_in(file, unconnected)
    assert "--timeout 200 " in handler["command"]
    assert handler["timeout"] == (210_000 if unconnected.name == "gemini" else 210)


@only("codex")
@pytest.mark.parametrize("script", [None, "exit 1", "kill -KILL $$"])
def test_a_missing_or_crashing_program_denies(
    offline, unconnected, file, tmp_path, monkeypatch, script
):
    (program := tmp_path / "it's $HOME é" / "agentic").parent.mkdir()
    program.write_text(f"#!/bin/sh\n{script}\n")
    program.chmod(0o755)
    monkeypatch.setattr("sys.argv", [str(program)])
    offline("hook", "install", "codex")
    use_installed(file, unconnected)
    if script is None:
        program.unlink()

    assert shlex.split(unconnected.command[-1])[0] == str(program)
    assert "agentic hook install codex" in unconnected.denial(unconnected.send(None))


@only("gemini")
def test_it_keeps_what_is_there(offline, file, tmp_path):
    lines = [
        "{",
        "\t// Thème",
        '\t"url": "http://a/*b", /* c */',
        '\t"hooks": {"BeforeTool": [',
        '\t\t{"matcher": "x", "hooks": [{"type": "command", "command": "mine"}]} // keep',
        "\t]}",
        "}",
    ]
    real = tmp_path / "dotfiles.json"
    real.write_bytes(codecs.BOM_UTF8 + "\r\n".join(lines).encode())
    real.chmod(0o640)
    file.symlink_to(real)

    offline("hook", "install", "gemini", "--timeout", 5)
    offline("hook", "install", "gemini")

    text = real.read_bytes().decode()
    assert text.startswith("\ufeff" + "\r\n".join(lines[:4]))
    assert '"mine"}]}, // keep\r\n' in text
    assert "\n" not in text.replace("\r\n", "")
    assert (file.is_symlink(), stat.S_IMODE(real.stat().st_mode)) == (True, 0o640)
    mine, ours = JsonDocument(text[1:]).value["hooks"]["BeforeTool"]
    assert (mine["hooks"][0]["command"], ours["hooks"][0]["timeout"]) == ("mine", 60_000)


@only("codex")
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{"a": 1,}', "line 1 column 9"),
        (b"{} /* open", "not valid JSON"),
        (b'{"a": NaN}', "NaN"),
        (b"[]", "must be JSON objects"),
        (b'{"hooks": {}, "hooks": {}}', "appears twice"),
        (b'{"hooks": {"PreToolUse": {}}}', "not a list"),
        (b'{"disableAllHooks": true}', "turns every hook off"),
        (b"{} // note", "comments"),
        (codecs.BOM_UTF8 + b"{}", "byte order mark"),
        ("{}".encode("utf-16"), "UTF-16"),
        (b'{"a": "\xe9"}', "UTF-8"),
        (
            b'{"hooks": {"PreToolUse": [{"matcher": "Bash",'
            b' "hooks": [{"command": "agentic hook codex"}]}]}}',
            "some tools only",
        ),
    ],
)
def test_it_refuses_a_file_with_which_the_hook_would_not_run(offline, file, content, cause):
    file.write_bytes(content)

    assert cause in " ".join(offline("hook", "install", "codex", expect=1).split())
    assert file.read_bytes() == content


def test_the_users_settings_cover_the_project(offline, unconnected, file):
    offline("hook", "install", unconnected.name, "--user")

    assert handler_in(unconnected.home / FILES[unconnected.name], unconnected)["type"] == "command"
    assert "--user" in offline("hook", "install", unconnected.name, expect=1)
    assert not file.exists()


@only("claude-code")
def test_the_real_claude_code_obeys(online, admin, unconnected):
    (claude,) = ROOT.glob(".venv-frameworks/lib/*/site-packages/claude_agent_sdk/_bundled/claude")
    project, model = unconnected.project, ScriptedClaude()
    (project / "card.txt").write_text("Card 4111 1111 1111 1111")
    (project / "code.txt").write_text("Project Falcon")
    online("hook", "install", "claude-code")
    cards = {"detector": "personal-data", "kinds": ["card"], "action": "redact"}
    admin.post("/api/guardrails", {"name": "cards", **cards})
    admin.post("/api/guardrails", {"name": "code", "detector": "patterns", "patterns": ["Falcon"]})
    model.will(
        [("Bash", {"command": "cat card.txt"})],
        [("Read", {"file_path": str(project / "code.txt")})],
        [("Bash", {"command": "echo 4111 1111 1111 1111 | wc -w"})],
        [("Bash", {"command": f"{AGENTIC} --help"})],
        [("Write", {"file_path": str(project / "new.txt"), "content": "Hello"})],
        "Done",
    )

    with serve_in_thread(model.app) as url:
        subprocess.run(
            [claude, "-p", "Go", "--permission-mode", "default"],
            env=claude_settings(unconnected.home, url),
            cwd=project,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            check=True,
        )

    redacted, withheld, edited, denied, unprompted = (text for _, text in model.results())
    assert "Card [redacted card]" in redacted
    assert "Falcon" not in withheld
    assert json.loads(edited).strip() == "2"
    assert "did not allow this call" in denied
    assert "permission" in unprompted
    assert not (project / "new.txt").exists()
