"""The rules see the links and the nested secrets that the hook finds on a real disk."""

import pytest

from agentic_sdk.starter.workspace import describe
from orchestrator.domain.workspace import Workspace
from tests.sdk.starter.test_rules import outcome, snapshot  # noqa: F401


@pytest.fixture
def judge(snapshot, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("ORCHESTRATOR_DATA_DIR", str(tmp_path / "data"))
    monkeypatch.setenv("GEMINI_CLI_HOME", str(tmp_path / "gemini"))
    real = tmp_path / "shop"
    for name in (".git/HEAD", "api/.env", "deploy/secrets.yaml", "src/id_map.py", "lib/a.py"):
        (real / name).parent.mkdir(parents=True)
        (real / name).touch()
    (real / ".gitignore").write_text(".env\n")
    (real / "src/.npmrc").write_text("save-exact=true\n")
    (real / "web").mkdir()
    (real / "web/.npmrc").write_text("_authToken=a\n")
    (tmp_path / "data").mkdir()
    for link, target in {
        "lib/state": "../../data",
        "my notes": "api/.env",
        "options": ".claude/settings.json",
        "other": "../other",
        "src/same.py": "id_map.py",
    }.items():
        (real / link).symlink_to(target)
    (project := tmp_path / "linked").symlink_to(real)

    def judged(tool, **arguments):
        workspace = Workspace.model_validate(describe(str(project), arguments=arguments))
        return outcome(snapshot, tool, arguments, directory=str(project), workspace=workspace)

    return judged


def test_commands(judge):
    expected = {
        "cat lib/state/server.json": "denied",
        "cd lib && cat state/server.json": "denied",
        "cat lib/*/*": "denied",
        "cat lib/state/../data/server.json": "denied",
        "grep -R token lib": "denied",
        "echo {} > options": "denied",
        "echo {} > ~/gemini/.gemini/settings.json": "denied",
        "cat 'my notes'": "asks",
        "cat other/a.py": "asks",
        "grep -r KEY api": "asks",
        "rg password deploy": "asks",
        "grep -r a web": "asks",
        "git grep password": "asks",
        "cat deploy/*": "asks",
        "rg // src": "free",
        "rg KEY api": "free",
        "grep -r TODO src": "free",
        "cat src/same.py src/*.py lib/a.py": "free",
        "ls -la . lib": "free",
    }
    assert {command: judge("Bash", command=command) for command in expected} == expected


def test_file_tools(judge):
    assert judge("Read", file_path="lib/state/server.json") == "denied"
    assert judge("Write", file_path="lib/state/new", content="") == "denied"
    assert judge("apply_patch", command="*** Begin Patch\n*** Update File: my notes\n+a") == "asks"
    assert judge("Grep", pattern="a", path="deploy") == "asks"
    assert judge("Write", file_path="src/same.py", content="") == "free"
