"""The starter configuration applies as it is, and decides calls from a real project's folder."""

import pytest

from agentic_sdk.starter.configuration import AGENT, resources
from agentic_sdk.starter.workspace import describe
from tests.support.caller import asker, code_of, surface_of
from tests.support.stack import WAIT


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("ORCHESTRATOR_DATA_DIR", str(tmp_path / "data"))
    (tmp_path / "shop" / ".git").mkdir(parents=True)
    return tmp_path / "shop"


def test_it_runs_asks_the_keys_user_or_denies(admin, user, project):
    applied = admin.post("/api/apply", {"resources": resources()})
    assert applied["warnings"] == []
    assistant = asker(admin, AGENT)
    where = {"hook": True, "workingDirectory": str(project), "workspace": describe(str(project))}

    def bash(command, **more):
        return assistant.ask("Bash", {"command": command}, **where, **more)

    assert bash("git status")["status"] == "run"
    assert assistant.ask("Write", {"file_path": "a.py", "content": ""}, **where)["status"] == "run"

    user.approve(surface_of(bash("git push", key="push")))
    assert bash("git push", key="push", wait=WAIT)["status"] == "run"

    assert "own commands" in bash("orchestrator surfaces list")["error"]["message"]
    for path in ("~/data/a", "~/.config/agentic-hook/a", ".claude/settings.json"):
        assert code_of(bash(f"cat {path}")) == "denied"
        assert code_of(assistant.ask("Write", {"file_path": path}, **where)) == "denied"


def test_the_workspace_tells_ignored_secrets_from_exposed_ones(project):
    for name in (".env", ".env.local", "site.pem", "app.py"):
        (project / name).touch()
    (project / ".gitignore").write_text(".env*\n!.env.local\n")

    described = describe(str(project))

    assert described["ignoredSecrets"] == [f"{project}/.env"]
    assert described["secrets"] == [f"{project}/.env.local", f"{project}/site.pem"]
