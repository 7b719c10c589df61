"""Rules about what an argument means decide real calls, and only an administrator sets labels."""

import pytest

from tests.releases.pipeline.test_releases import asked
from tests.support.totals import ask, obey, outcome, pay

LABELS = {
    "tags": ["production"],
    "argumentKinds": {"to": "path"},
    "baseDirectory": "/data",
    "trustedResult": True,
}


@pytest.mark.parametrize(
    ("kind", "condition", "allowed", "denied", "unreadable", "cause"),
    [
        ("path", 'context.paths.allUnder.contains("/data")', "a", "../etc", "~/a", "a `~`"),
        (
            "url",
            '["corp.example"].containsAll(context.hosts)',
            "https://Corp.example/a",
            "https://corp.example.test",
            "https://corp.example@other.example",
            "a user name",
        ),
        (
            "email",
            '["corp.example"].containsAll(context.emailDomains)',
            "Sales <sales@corp.example>",
            "a@corp.example, b@other.example",
            "a%other.example@corp.example",
            "pass on elsewhere",
        ),
        (
            "shell",
            '["ls", "env"].containsAll(context.programs)',
            "ls -l",
            "env rm a",
            "ls $(rm a)",
            "without running it",
        ),
        (
            "sql",
            'context.sql.kinds == ["select"] && !context.sql.tables.contains("salaries")',
            "select count(*) from orders",
            "select * from HR.Salaries",
            "select payroll()",
            "not known to be harmless",
        ),
    ],
    ids=["path", "url", "email", "shell", "sql"],
)
def test_a_rule_reads_what_an_argument_means(
    admin, user, add_agent, kind, condition, allowed, denied, unreadable, cause
):
    add_agent(*[obey] * 6)
    admin.tool("pay", argumentKinds={"to": kind}, baseDirectory="/data")
    admin.grant("pay")
    admin.policy(f'forbid (principal, action == Action::"pay", resource) unless {{ {condition} }};')

    assert outcome(user, pay(1, allowed)) == "ok"
    assert outcome(user, pay(1, denied)) == "denied"
    run = ask(user, pay(1, unreadable))
    assert cause in str(user.messages(run, "tool")[-1])
    assert unreadable not in str(admin.audit(run))


def test_labels_that_cannot_work_are_refused(admin):
    result = {"type": "object", "properties": {"iban": {"type": "string"}}}
    body = {"name": "pay", "mcpEndpoint": "mcp://tools/pay", "outputSchema": result}
    for fields, cause in [
        ({"argumentKinds": {"too": "email"}}, "no argument 'too'"),
        ({"argumentKinds": {"amount": "path"}}, "Only text"),
        ({"baseDirectory": "data"}, "absolute path"),
        ({"trustedResult": ["iban["]}, "not a JSONPath"),
        ({"trustedResult": ["$.ibna"]}, "names 'ibna'"),
        ({"mcpEndpoint": "mcp://orchestrator/memory_search", "trustedResult": True}, "Memory"),
    ]:
        assert cause in admin.post("/api/tools", body | fields, expect=422)["detail"]
    assert admin.post("/api/tools", body | {"trustedResult": ["$.iban"]})["trustedResult"]


def test_a_developers_change_to_a_tools_labels_is_a_request(admin):
    developer = admin.user("developer", "developer")
    developer.tool("pay")
    admin.post("/api/tools/pay/approve")

    developer.patch("/api/tools/pay", {"argumentKinds": {"too": "path"}}, expect=422)
    tool = developer.patch("/api/tools/pay", LABELS)
    assert (tool["requestedChange"], tool["tags"], tool["trustedResult"]) == (LABELS, [], False)
    admin.post("/api/tools/pay/approve")
    bare = {"name": "pay", "mcpEndpoint": "mcp://tools/pay"}
    developer.post("/api/apply", {"resources": {"tools": [bare]}})
    assert LABELS.items() <= admin.get("/api/tools/pay").items()


def test_a_developer_cannot_set_or_remove_an_agents_tags(admin, agents):
    developer, path = admin.user("developer", "developer"), "/api/agents/agent"
    body = {"name": "agent", "agUiUrl": agents.add().url}
    created = developer.post("/api/agents", body | {"tags": ["internal"]})
    assert (created["tags"], created["requestedChange"]["tags"]) == ([], ["internal"])
    assert admin.post(f"{path}/approve")["tags"] == ["internal"]

    developer.patch(path, {"tags": []})
    developer.post("/api/apply", {"resources": {"agents": [body]}})
    developer.post(f"{path}/rollback", {"version": 1})
    assert admin.get(path)["tags"] == ["internal"]

    skips = {"skipStages": ["contract_check", "sign_off", "canary"]}
    release = developer.post(f"{path}/releases", {"agent": {"tags": []}, "pipelineConfig": skips})
    developer.approve(asked(developer, release, "authorisation"), expect=403)
    assert admin.get(path)["tags"] == ["internal"]


def test_importing_a_manifest_again_keeps_its_tools_labels(admin):
    def load(description, url="https://shop.example/{to}"):
        manifest = (
            "id: clerk\nkind: llm\nmodel: {provider: openai, name: gpt-4o}\ninstruction: Help.\n"
            f'tools: [{{kind: http, name: look, url: "{url}", description: {description}}}]'
        )
        admin.post(
            "/api/agents/import", {"agents": [{"manifest": manifest}], "ifExists": "version"}
        )
        return admin.get("/api/tools/look")

    load("One")
    admin.patch("/api/tools/look", LABELS)
    assert (LABELS | {"description": "Two"}).items() <= load("Two").items()
    moved = load("Two", "https://other.example/{to}")
    assert (LABELS | {"trustedResult": False}).items() <= moved.items()
