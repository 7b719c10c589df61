import json

import httpx

from tests.support.stack import WAIT
from tests.test_docs import examples


def test_a_key_comes_as_a_configuration_that_works_until_it_is_revoked(shell, admin, user):
    admin.post("/api/agents", {"name": "coder"})

    printed = shell("keys", "create", "coder", "--user", "requester")

    server = json.loads(printed)["mcpServers"]["orchestrator"]
    shown = printed.replace(admin.url, "http://127.0.0.1:4000")
    shown = shown.replace(server["headers"]["Authorization"], "Bearer aok_…")
    assert json.loads(shown) == json.loads(examples("docs/how-to/mcp-client.md", "json")[1])
    headers = server["headers"] | {"Accept": "application/json, text/event-stream"}
    ping = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
    assert httpx.post(server["url"], headers=headers, json=ping, timeout=WAIT).status_code == 200
    (key,) = shell.json("keys", "list", "coder")
    assert shell("keys", "list", "coder").split()[4:6] == [key["id"], "requester"]
    secret = server["headers"]["Authorization"].removeprefix("Bearer ")
    assert secret[:20] not in shell("keys", "revoke", "coder", secret, expect=2)
    shell("keys", "revoke", "coder", key["id"])
    assert httpx.post(server["url"], headers=headers, json=ping, timeout=WAIT).status_code == 401
    assert shell.json("keys", "create", "coder", "--expires-in", 60)["expiresAt"]
    assert "no agent 'none'" in shell("keys", "create", "none", expect=1)
