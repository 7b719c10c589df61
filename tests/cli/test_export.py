"""Exporting a tenant, and applying the export to it and to an empty one."""

import base64
import re

import pytest

from orchestrator.infra.yaml_files import load
from orchestrator_cli import exporting
from tests.cli.shell import Shell

SIGNING = base64.b64encode(b"hush" * 8).decode()
TEXTS = [
    "${HOME} $${x} $$${y:keep} ${ $",
    "two\nlines\n",
    " indented\n\ttab \r\n\n",
    "a\0b\x85\u2028\ufeff\xa0é😀",
    *("true", "1e3", "0o7", "null", "~", "2024-01-01", "<<", "=", "- a: #b", "a\n---\n...\n# c"),
]


def everything(url):
    """One of each kind, and every place that holds a secret."""
    model = {"provider": "openai", "name": "gpt"}
    manifest = {"id": "writer", "kind": "llm", "model": model, "instruction": "Say ${this}.\nOnly."}
    http = {"url": f"{url}/hush-path/{{id}}", "headers": {"X-Auth": "hush-http"}}
    oauth = {"type": "oauth", "clientId": "us", "clientSecret": "hush-oauth"}
    slack = {"workspaceId": "T001", "botToken": "xoxb-hush", "signingSecret": "hush-slack"}
    mail = {"host": "127.0.0.1", "sender": "a@example.com", "username": "u", "password": "hush-m"}
    cedar = 'forbid (principal, action == Action::"pay", resource)\nwhen { context.args.amount'
    return {
        "identityProviders": [
            {"name": "corp", "issuer": url, "clientId": "us", "clientSecret": "hush-oidc"}
        ],
        "users": [{"id": "ops", "roles": ["auditor"], "groups": ["finance"]}],
        "agents": [
            {
                "id": "helper",
                "name": "My helper",
                "agUiUrl": f"{url}?key=hush-query",
                "headers": {"X-Key": "hush-agent", "X-Named": "Bearer {{secrets.KEY}}"},
                "config": {"texts": TEXTS, "apiKey": "hush-config", "<<": None, "n": [1e-7, 1.0]},
            },
            {"name": "writer", "manifest": manifest},
        ],
        "credentials": [{"key": "KEY", "value": "hush-value"}, {"key": "SHUT", "locked": True}],
        "mcpServers": [
            {"name": "bank", "url": url, "headers": {"X-Key": "hush-server"}},
            {"name": "signed", "url": url, "auth": oauth},
        ],
        "tools": [
            {"name": "pay", "mcpEndpoint": "mcp://bank/pay"},
            {"name": "pages", "mcpEndpoint": "mcp://bank#resources"},
            {"name": "prompts", "mcpEndpoint": "mcp://bank#prompts"},
            {"name": "fetch", "http": http},
            {"name": "remember", "mcpEndpoint": "mcp://orchestrator/memory_store"},
            {"name": "own", "runsIn": "caller", "inputSchema": {"type": "object"}},
        ],
        "approvalPolicies": [{"name": "finance", "approvers": {"groups": ["finance"]}}],
        "grants": [
            {"agentId": "helper", "toolId": tool, "permissions": ["read", "execute"]}
            for tool in ("pay", "pages")
        ],
        "delegates": [{"callerId": "helper", "agentId": "writer"}],
        "skills": [{"name": "manners", "instructions": "Be ${kind}."}],
        "skillAssignments": [{"agentId": "helper", "skillId": "manners"}],
        "totals": [{"name": "payments", "tools": ["pay"]}],
        "policies": [{"name": "limit", "cedar": cedar + '.greaterThan(decimal("1.0")) };\n'}],
        "guardrails": [{"name": "ask", "detector": "service", "url": url, "secret": SIGNING}],
        "prices": [{"model": "gpt", "inputUsd": 0.15, "outputUsd": 1}],
        "budgets": [{"name": "daily", "period": "day", "maxCostUsd": 2.5}],
        "memorySettings": [{"windowMessages": 100}],
        "datasets": [{"name": "cases", "cases": [{"input": "Hi ${you}"}]}],
        "webhooks": [{"name": "hook", "url": f"{url}/hush-hook", "secret": SIGNING}],
        "mailServers": [{"name": "mail", **mail}],
        "slackApps": [{"name": "slack", "apiUrl": url, "linkByEmail": False, **slack}],
        "schedules": [{"name": "s", "agentId": "writer", "input": "Go", "cron": "0 0 1 1 *"}],
        "auditStreams": [{"name": "siem", "format": "jsonl", "url": f"{url}/hush-siem"}],
        "stops": [{"toolId": "own"}],
    }


@pytest.fixture
def described(admin, tools):
    admin.post("/api/apply", {"resources": (described := everything(tools.url))})
    return described


@pytest.fixture
def file(shell, described, tmp_path):
    (file := tmp_path / "exported.yaml").write_text(shell("export"))
    return file


def actions(applied):
    return {change["action"] for change in applied["changes"]}


def test_an_export_has_every_kind_and_no_secret(admin, file):
    text = file.read_text()
    unknown = admin.post("/api/apply", {"resources": {"other": []}}, expect=422)

    kinds = re.findall(r"\w+", unknown["detail"].split(":")[1])
    assert list(load(text, "").value) == [kind for kind in kinds if kind != "stops"]
    assert "hush" not in text
    assert SIGNING not in text
    assert "Bearer {{secrets.KEY}}" in text
    assert "amount" in load(text, "").value["tools"][0]["inputSchema"]["properties"]


def test_an_export_applies_with_no_change_and_keeps_secrets(shell, admin, described, file):
    auditor = Shell.of(admin.user("ci", "auditor"))
    assert auditor("export") == shell("export")
    file.write_text(auditor("export"))

    auditor("apply", file, "--dry-run", "--prune", "--exit-code")

    assert actions(shell.json("apply", file, "--prune")) == {"unchanged"}
    assert actions(admin.post("/api/apply", {"resources": described})) == {"unchanged"}


def test_an_export_builds_an_empty_tenant_once_it_has_the_secrets(operator, tools, file):
    empty, text = operator.tenant(), file.read_text()
    names = re.findall(r"(?<!\$)\$\{(\w+):keep", text)
    values = dict.fromkeys(names, "another-secret") | {
        "WEBHOOKS_HOOK_URL": f"{tools.url}/other",
        "AUDIT_STREAMS_SIEM_URL": f"{tools.url}/other",
        "WEBHOOKS_HOOK_SECRET": SIGNING,
        "GUARDRAILS_ASK_SECRET": SIGNING,
        "SLACK_APPS_SLACK_BOT_TOKEN": "xoxb-other",
        "AGENTS_HELPER_AG_UI_URL": "mcp?key=other",
        "TOOLS_FETCH_HTTP_URL": "other/{id}",
    }
    assert "created" in actions(
        Shell.of(empty.user("ci", "auditor")).json("apply", file, "--dry-run")
    )
    assert f"{names[0]} is not set" in Shell.of(empty)("apply", file, expect=1)

    Shell.of(empty, **values)("apply", file, "--prune")

    assert Shell.of(empty)("export") == text
    assert empty.get("/api/agents/helper")["config"]["texts"] == TEXTS


def test_what_people_asked_for_or_keep_for_themselves_is_not_exported_or_pruned(
    shell, admin, user, tmp_path
):
    admin.tool("pay")
    admin.post("/api/credentials", {"key": "SHARED", "value": "hush-shared"})
    admin.user("author", "developer").tool("echo")
    user.post("/api/credentials", {"key": "OWN", "value": "hush-own", "userId": "requester"})

    (file := tmp_path / "exported.yaml").write_text(shell("export"))

    assert not re.search("OWN|echo", file.read_text())
    assert actions(shell.json("apply", file, "--prune")) == {"unchanged"}
    assert admin.get("/api/tools/echo")["status"] == "requested"


def test_a_deployment_neither_lifts_a_stop_nor_brings_one_back(shell, admin, file):
    (lifted,) = admin.items("/api/stops")
    admin.delete(f"/api/stops/{lifted['id']}")
    made = admin.post("/api/stops", {"agentId": "helper"})

    shell("apply", file, "--prune")
    admin.post("/api/apply", {"resources": {"stops": []}, "prune": True})

    assert [stop["id"] for stop in admin.items("/api/stops")] == [made["id"]]


def test_policy_tests_run_on_an_export_without_its_secrets(file, tmp_path):
    (cases := tmp_path / "cases.yaml").write_text(
        "tests: [{name: large, agent: helper, tool: pay, arguments: {amount: 2, to: x},"
        " expect: deny, policy: limit}]"
    )

    assert "1 passed" in Shell(ORCHESTRATOR_MCP_CONFIG="")("policy", "test", file, cases)


def test_a_large_export_is_split_into_files(shell, admin, tmp_path, monkeypatch):
    monkeypatch.setattr(exporting, "MAX_VALUES", 20)
    admin.post("/api/apply", {"resources": {"agents": [{"name": f"a{n}"} for n in range(7)]}})
    assert "--to FOLDER" in shell("export", expect=1)

    shell("export", "--to", folder := tmp_path / "config")

    assert len(list(folder.glob("agents-*.yaml"))) == 3
    shell("apply", folder, "--dry-run", "--prune", "--exit-code")
    assert "not empty" in shell("export", "--to", folder, expect=1)
