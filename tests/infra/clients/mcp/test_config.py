import json
import re

import pytest

from orchestrator.infra.clients.mcp import HttpServer, StdioServer, load_mcp_config

FILE = {
    "theme": "dark",
    "mcpServers": {
        "files": {
            "command": "npx",
            "args": ["${FOLDER:-notes}", 8080],
            "env": {"KEY": "${env:TOOL_KEY}", "DEBUG": True, "PORT": 1},
            "cwd": "work",
            "autoApprove": [],
        },
        "shop": {"type": "http", "url": "http://shop/mcp", "headers": {"Key": "k ${TOOL_KEY}"}},
        "old": {"command": "${UNSET}", "disabled": True},
        "off": {"command": "npx", "enabled": False},
    },
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_from_another_client_loads(tmp_path, monkeypatch, encoding):
    monkeypatch.setenv("TOOL_KEY", "SECRET")
    path = tmp_path / "mcp.json"
    path.write_text(json.dumps(FILE, indent=2), encoding=encoding, newline="\r\n")
    servers = load_mcp_config(path).servers
    env = (("KEY", "SECRET"), ("DEBUG", "true"), ("PORT", "1"))
    assert servers == {
        "files": StdioServer("npx", ("notes", "8080"), env, str(tmp_path / "work")),
        "shop": HttpServer("http://shop/mcp", (("Key", "k SECRET"),)),
    }
    assert "SECRET" not in repr(servers)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("[]", "mcpServers.a: write an object"),
        ("{}", 'mcpServers.a: add "command"'),
        ('{"command": "x"}, "a": {}', '"a" is given twice'),
        ('{"command": "x", "url": "http://x"}', "Keep one"),
        ('{"command": "x", "args": "SECRET"}', "mcpServers.a.args: .*list"),
        ('{"command": "x", "env": {"K": "${UNSET}"}}', "a.env.K: the variable UNSET is not set"),
        ('{"command": "${ORCHESTRATOR_SECRET_KEY}"}', "not given to servers"),
        ('{"url": "x/mcp?key=SECRET"}', "a.url: start it with http"),
        ('{"command": "x", "env": {"K": "SECRET", "K": ""}}', '"K" is given twice'),
        ('{"command": "${input:orchestrator-secret-key}"}', "not given to servers"),
        ('{"command": "${input:no-such.key}"}', "NO_SUCH_KEY is not set"),
        ('{"command": "${input:path}"}', "INPUT_PATH is not set"),
        ('{"command": "${command:python.interpreterPath}"}', "a.command: only an editor knows"),
        ('{"command": "x", "envFile": "absent.env"}', "a.envFile: .*absent.env cannot be read"),
        ('{"command": "x", "env": {"HOME": null}}', "a.env.HOME: every program"),
        ('{"command": "x", "env": {"K": "SECRET\\u0000"}}', "NUL character"),
        ('{"command": "x", "sandboxEnabled": true}', "a.sandboxEnabled: .*no sandbox"),
        ('{"url": "http://x", "oauth": {"clientId": "SECRET"}}', "a.oauth: .*not supported"),
        ('{"url": "http://x", "headersHelper": "SECRET"}', "a.headersHelper: .*not supported"),
        ('{"url": "http://x", "type": "websocket"}', "a.type: .*Streamable HTTP"),
        ('{"command": "x", "type": "http"}', 'a.type: .*"stdio"'),
        ('{"command": "x", "arguments": ["SECRET"]}', 'a.arguments: .*Did you mean "args"'),
        ('{"command": "x", "disabledTools": ["rm"]}', "a.disabledTools: .*not supported"),
        ('{"command": "x", "headers": {"K": "SECRET"}}', 'a.headers: .*"url"'),
        ('{"url": "http://x", "env": {"K": "SECRET"}}', 'a.env: .*"command"'),
        ('{"url": "http://x", "serverUrl": "http://y"}', "a.serverUrl: "),
        ('{"command": "x"}}, "servers": {"a": {}', '"a" is given twice'),
    ],
)
def test_a_mistake_is_named_with_its_place_and_spares_the_other_entries(tmp_path, entry, message):
    path = tmp_path / "mcp.json"
    path.write_text(f'{{"mcpServers": {{"b": {{"url": "http://b"}}, "a": {entry}}}}}')
    config = load_mcp_config(path)
    assert config.servers == {"b": HttpServer("http://b")}
    assert list(config.problems) == ["a"]
    assert re.search(message, config.problems["a"])
    assert "SECRET" not in config.problems["a"].replace("SECRET_KEY", "")


def test_a_missing_file_names_the_setting(tmp_path):
    with pytest.raises(ValueError, match="ORCHESTRATOR_MCP_CONFIG"):
        load_mcp_config(tmp_path / "absent.json")
