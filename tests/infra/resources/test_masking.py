"""Keys that were written into configuration are hidden from those who only read it."""

import json

import pytest

from orchestrator.domain.masking import masked, masked_at


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ("http://localhost:8000/api/v1/mcp", "http://localhost:8000/api/v1/mcp"),
        ("https://h/mcp?api_key=k&x=1", "https://h/mcp?api_key=********&x=********"),
        ("https:/h/mcp?key=k", "https:/h/mcp?key=********"),
        ("https://h/mcp?a2V5==", "https://h/mcp?********"),
        ("https://h/s/Zm9vYmFy/mcp#k", "https://h/********/********/mcp#********"),
        ("https://h/hooks/qzjxkvwp/", "https://h/hooks/********/"),
        ("postgres://me:pw@h", "postgres://********@h"),
        ("https://h/api/{id}?k={{secrets.K}}", "https://h/api/{id}?k={{secrets.K}}"),
        ("Not an address", "Not an address"),
    ],
)
def test_a_url_keeps_only_what_cannot_be_a_key(given, shown):
    assert masked({"any": [{"field": given}]}) == {"any": [{"field": shown}]}


def test_literal_headers_are_hidden_and_placeholders_and_schemas_are_not():
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    headers = {"X-Auth": "literal", "Authorization": "Bearer {{secrets.KEY}}"}

    shown = masked({"headers": headers, "inputSchema": schema})

    assert shown == {"headers": headers | {"X-Auth": "********"}, "inputSchema": schema}


@pytest.mark.parametrize("name", ["apiKey", "secretKey", "AWS_SECRET_ACCESS_KEY", "private_key"])
def test_a_setting_named_like_a_key_is_hidden(name):
    shown = masked({"config": {name: "literal", "sortKey": "date"}})

    assert shown == {"config": {name: "********", "sortKey": "date"}}


def test_a_difference_hides_a_variable_and_shows_a_grant():
    assert masked_at("container.env.DSN", "literal") == "********"
    assert masked_at("grants.get_token", "read (active)") == "read (active)"


def test_an_auditor_finds_no_key_in_configuration_or_its_history(admin, tools, mark):
    auditor, developer = admin.user("auditor", "auditor"), admin.user("developer", "developer")
    url = f"{tools.url}/{mark}?sig={mark}"
    admin.post("/api/mcp-servers", {"name": "keyed", "url": url})
    admin.post("/api/webhooks", {"name": "hook", "url": url})
    http = {"url": url, "headers": {"X-Auth": mark}, "params": {"code": mark}}
    admin.post("/api/tools", {"name": "fetch", "http": http})
    developer.post("/api/agents", {"name": "agent", "config": {"apiKey": mark}})
    admin.patch("/api/agents/agent", {"agUiUrl": url})
    admin.grant("fetch")
    assert developer.patch("/api/agents/agent", {"agUiUrl": f"{url}2"})["requestedChange"]

    for path in ("mcp-servers", "webhooks", "tools", "agents", "agents/agent/versions", "audit"):
        assert mark not in json.dumps(auditor.items(f"/api/{path}")), path
    changes = auditor.get("/api/agents/agent/differences", **{"from": 1, "to": 2})
    assert "agUiUrl" in str(changes)
    assert mark not in str(changes)
    assert mark not in auditor.send("GET", "/api/mcp-servers/keyed/tools").text
    assert mark not in json.dumps(developer.items("/api/tools"))
    assert admin.get("/api/mcp-servers/keyed")["url"] == url
    assert developer.get("/api/agents/agent")["agUiUrl"] == url
