import json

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
    servers = load_mcp_config(path)
    env = (("KEY", "SECRET"), ("DEBUG", "true"), ("PORT", "1"))
    assert servers == {
        "files": StdioServer("npx", ("notes", "8080"), env, str(tmp_path / "work")),
        "shop": HttpServer("http://shop/mcp", (("Key", "k SECRET"),)),
    }
    assert "SECRET" not in repr(servers)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ('{"command": "x",}', "line 1, column .*trailing commas"),
        ("[]", "mcpServers.a: write an object"),
        ("{}", 'mcpServers.a: add "command"'),
        ('{"command": "x"}, "a": {}', '"a" is given twice'),
        ('{"command": "x", "url": "http://x"}', "Keep one"),
        ('{"command": "x", "args": "SECRET"}', "mcpServers.a.args: .*list"),
        ('{"command": "x", "env": {"K": "${UNSET}"}}', "a.env.K: the variable UNSET is not set"),
        ('{"command": "${ORCHESTRATOR_SECRET_KEY}"}', "not given to servers"),
        ('{"url": "x/mcp?key=SECRET"}', "a.url: start it with http"),
        ('{"url": "http://x/sse", "type": "sse"}', "Streamable HTTP"),
        ('{"url": "http://x/sse", "transport": "sse"}', "Streamable HTTP"),
        ('{"url": "http://x", "type": "websocket"}', "a.type: .*Streamable HTTP"),
        ('{"command": "x", "type": "http"}', 'a.type: .*"stdio"'),
        ('{"command": "x", "arguments": ["SECRET"]}', 'a.arguments: .*Did you mean "args"'),
        ('{"command": "x", "disabledTools": ["rm"]}', "a.disabledTools: .*not supported"),
        ('{"command": "x", "headers": {"K": "SECRET"}}', 'a.headers: .*"url"'),
        ('{"url": "http://x", "env": {"K": "SECRET"}}', 'a.env: .*"command"'),
        ('{"url": "http://x", "serverUrl": "http://y"}', "a.serverUrl: "),
        ('{"command": "x"}}, "servers": {"b": {}', '"mcpServers" and "servers"'),
    ],
)
def test_a_mistake_is_named_with_its_place(tmp_path, entry, message):
    path = tmp_path / "mcp.json"
    path.write_text(f'{{"mcpServers": {{"a": {entry}}}}}')
    with pytest.raises(ValueError, match=f"mcp.json: .*{message}") as raised:
        load_mcp_config(path)
    assert "SECRET" not in str(raised.value).replace("SECRET_KEY", "")


def test_a_missing_file_names_the_setting(tmp_path):
    with pytest.raises(ValueError, match="ORCHESTRATOR_MCP_CONFIG"):
        load_mcp_config(tmp_path / "absent.json")
