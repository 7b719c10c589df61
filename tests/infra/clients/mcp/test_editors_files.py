"""Files as VS Code, Cursor and Claude Code keep them."""

import json

import pytest

from orchestrator.infra.clients.mcp import HttpServer, StdioServer, load_mcp_config
from tests.support.paths import ROOT

VS_CODE = r"""
// Shared by the team
{
  "inputs": [
    {"type": "promptString", "id": "notes-key", "password": true},
    {"type": "pickString", "id": "notes.region", "options": ["eu", "us"], "default": "eu"},
  ],
  "servers": {
    "Team Notes": { /* "disabled": true,
      */
      "type": "stdio",
      "command": "sh",
      "args": ["${workspaceFolder}${/}run.sh", "~/notes", 3.10, "/* a, */", "x\",]", "C:\\", ],
      "envFile": "${workspaceFolder}/.env",
      "env": {"REGION": "${input:notes.region}", "DEBUG": null}, // it's "eu
      "dev": {"watch": "src/**/*.ts"},
      "sandboxEnabled": false,
    },
    "acme/search": {
      "type": "sse",
      "url": "http://search/${workspaceFolderBasename}//sse",
      "headers": {"Authorization": "Bearer ${input:notes-key}"},
      "gallery": true,
      "version": "1.0.0", // pinned
    },
  },
}
"""
ENV = """# Settings
export TOKEN="a b" # quoted
REGION=us

DEBUG=1
PRICE=${HOME}
ORCHESTRATOR_SECRET_KEY=ours
"""


def load(path, document):
    path.parent.mkdir(exist_ok=True)
    path.write_text(document if isinstance(document, str) else json.dumps(document))
    return load_mcp_config(path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_workspace_file_means_what_it_does_in_vs_code(tmp_path, monkeypatch, encoding):
    monkeypatch.setenv("NOTES_KEY", "k")
    monkeypatch.setenv("HOME", "/home/me")
    (tmp_path / ".env").write_text(ENV, encoding=encoding, newline="\r\n")
    config = load(tmp_path / ".vscode" / "mcp.json", VS_CODE)
    args = (f"{tmp_path}/run.sh", "/home/me/notes", "3.10", "/* a, */", 'x",]', "C:\\")
    env = (("TOKEN", "a b"), ("REGION", "eu"), ("PRICE", "${HOME}"))
    url = f"http://search/{tmp_path.name}//sse"
    assert config.problems == {}
    assert config.servers == {
        "Team Notes": StdioServer("sh", args, env, str(tmp_path)),
        "acme/search": HttpServer(url, (("Authorization", "Bearer k"),), sse=True),
    }


@pytest.mark.parametrize(
    ("file", "starts_in_workspace"),
    [(".cursor/mcp.json", True), (".mcp.json", True), ("servers.json", False)],
)
def test_the_workspace_follows_from_where_the_file_is(tmp_path, file, starts_in_workspace):
    entry = {"command": "sh", "args": ["${workspaceFolder}"]}
    server = load(tmp_path / file, {"mcpServers": {"a": entry}}).servers["a"]
    assert server.args == (str(tmp_path),)
    assert server.cwd == (str(tmp_path) if starts_in_workspace else None)


@pytest.mark.parametrize(
    "document",
    [
        {"mcp": {"servers": {"a": {"url": "http://a"}}}, "editor.tabSize": 2},
        {"servers": {"a": {"url": "http://a"}}, "mcpServers": {"a": {"url": "http://a"}}},
        {"servers": {}, "mcpServers": {"//": "ours", "a": {"url": "http://a", "_comment": "x"}}},
    ],
)
def test_servers_are_found_wherever_editors_put_them(tmp_path, document):
    config = load(tmp_path / "settings.json", document)
    assert (config.servers, config.problems) == ({"a": HttpServer("http://a")}, {})


def test_a_missing_program_is_named_and_stays_declared(tmp_path):
    entries = {"a": {"command": "sh run.sh"}, "b": {"command": "sh", "cwd": "absent"}}
    config = load(tmp_path / "mcp.json", {"servers": entries})
    assert list(config.servers) == ["a", "b"]
    assert config.problems["a"].startswith("servers.a.command: there is no such program")
    assert config.problems["b"].startswith("servers.b.cwd: there is no such folder")


@pytest.mark.parametrize("line", ["KEY: SECRET", 'KEY="SECRET', "SECRET"])
def test_an_unreadable_line_of_an_env_file_is_named(tmp_path, line):
    (tmp_path / ".env").write_text(f"A=1\n\n{line}\n")
    config = load(tmp_path / "mcp.json", {"servers": {"a": {"command": "sh", "envFile": ".env"}}})
    assert config.servers == {}
    assert config.problems["a"].endswith(".env, line 3: write it as NAME=value.")
    assert "SECRET" not in config.problems["a"].replace(str(tmp_path), "")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('/* one\ntwo */ {"servers": {"a": {"cwd": "C:\\data"}}}', "line 2, column 37"),
        ('{"servers": {}} /* never closed', "line 1, column 17"),
        ('{"servers": {}, "servers": {}}', '"servers" is given twice'),
        (" \n", "is empty"),
        ('```json\n{"servers": {}}\n```', "is inside a Markdown code fence"),
        ('{"servers": []}', '"servers" must be an object'),
        ('{"inputs": []}', 'has no "mcpServers" or "servers"'),
    ],
)
def test_a_file_that_cannot_be_read_at_all_is_refused(tmp_path, text, message):
    with pytest.raises(ValueError, match=f"mcp.json: {message}"):
        load(tmp_path / "mcp.json", text)


def test_the_manuals_example_and_its_warning(tmp_path, monkeypatch):
    page = (ROOT / "docs/how-to/mcp-config.md").read_text()
    example = page.split("```jsonc")[1].split("```")[0]
    path = tmp_path / ".vscode" / "mcp.json"
    monkeypatch.delenv("SEARCH_KEY", raising=False)
    assert load(path, example).problems["acme/search"] in page
    monkeypatch.setenv("SEARCH_KEY", "k")
    assert list(load(path, example).servers) == ["Team Notes", "acme/search"]
