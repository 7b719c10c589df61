"""What a dry run shows, and what an auditor can and cannot learn from one."""

import json

import pytest

from tests.cli.shell import Shell
from tests.support.serving import serve_in_thread
from tests.test_docs import examples


@pytest.fixture
def file(tmp_path):
    return tmp_path / "config.yaml"


@pytest.fixture
def auditor(admin):
    return admin.user("ci", "auditor")


def review(caller, resources, **options):
    body = {"resources": resources, "dryRun": True, "diff": True} | options
    return caller.send("POST", "/api/apply", body).json()


def test_each_changed_field_is_shown_and_no_secret(admin, file):
    agent = "agents:\n- {name: one, description: '${WORDS}', limits: {maxSteps: '${TURNS}'}, %s}"
    file.write_text(agent % "agUiUrl: 'http://localhost/old-key', headers: {X-Key: old-key}")
    Shell.of(admin, WORDS="old-key", TURNS=731)("apply", file)
    file.write_text(
        agent % "agUiUrl: 'http://localhost/new-key', headers: {X-Key: new-key}, tags: [paid]"
        + "\n- {name: two, config: {a: ['${WORDS}'], b: {c: '${TURNS}', d: shown}}}"
        + "\ncredentials: [{key: KEY, value: new-key-too}]"
    )
    shell = Shell.of(admin, WORDS="new-key", TURNS=842)

    shown = shell("apply", file, "--dry-run")

    for line in (
        'description: "********" -> "(with ${WORDS})"',
        "agUiUrl: a hidden value changes",
        "headers.X-Key: a hidden value changes",
        'tags: [] -> ["paid"]',
        '"d": "shown"',
    ):
        assert line in shown
    for secret in ("old-key", "new-key", "731", "842"):
        assert secret not in shown + shell("apply", file, "--dry-run", "--json")


def test_drift_exits_with_2_and_every_error_with_1(shell, admin, file):
    file.write_text("agents: [{name: one}]")
    check = ("apply", file, "--dry-run", "--exit-code")

    shell(*check, expect=2)
    shell(*check, "--purne", expect=1)
    shell("apply", "--dry-run", "--exit-code", expect=1)
    shell(*check, file.with_name("missing.yaml"), expect=1)
    assert "Add --dry-run" in shell("apply", file, "--exit-code", expect=1)
    assert admin.items("/api/agents") == []
    shell("apply", file)
    shell(*check)


def test_an_auditor_needs_no_secret_and_saves_nothing(admin, auditor, user, file):
    server = "mcpServers: [{name: s, url: 'http://%s/${KEY}', headers: {X-Key: 'Bearer ${KEY}'}}]"
    file.write_text(server % "localhost")
    Shell.of(admin, KEY="hush")("apply", file)
    events = admin.audit()

    same = Shell.of(auditor)("apply", file, "--dry-run", "--exit-code")
    file.write_text(server % "127.0.0.1")
    moved = Shell.of(auditor)("apply", file, "--dry-run", "--exit-code", expect=2)

    assert "not compared: mcpServers/s headers.X-Key" in same
    assert "url: " in moved
    assert "role admin" in Shell.of(auditor, KEY="x")("apply", file, expect=1)
    assert "role admin" in Shell.of(user)("apply", file, "--dry-run", expect=1)
    assert admin.audit() == events


def secrets_as(word, tool="fetch"):
    url = f"http://localhost/{word}"
    oauth = {"type": "oauth", "clientId": "us", "clientSecret": word}
    return {
        "agents": [{"name": "a", "ag_ui_url": f" {url}", "config": {"apiKey": word}}],
        "credentials": [{"key": "KEY", "value": word}],
        "mcpServers": [{"name": "s", "url": url, "headers": {"X-Key": word}, "auth": oauth}],
        "tools": [{"name": tool, "http": {"url": url, "params": {"code": word}}}],
        "webhooks": [{"name": "hook", "url": url}],
    }


@pytest.mark.parametrize("tool", ["fetch", "twin"])
def test_an_auditors_right_guess_is_answered_like_a_wrong_one(admin, auditor, tool):
    secret, wrong, marker = "a" * 32, "b" * 32, "c" * 32
    admin.post("/api/apply", {"resources": secrets_as(secret)})

    def answer(guess, withheld=None):
        answered = review(auditor, secrets_as(guess, tool), withheld=withheld)
        assert "changes" in answered, answered
        return answered

    assert answer(secret) == answer(wrong)
    assert answer(secret, secret[:24]) == answer(wrong, wrong[:24])
    assert answer(f"a{marker}", marker[:24]) == answer(f"b{marker}", marker[:24])
    assert secret not in json.dumps(answer(wrong))
    assert review(auditor, secrets_as(secret), merge=True)["code"] == "forbidden"
    assert review(admin, secrets_as(secret, tool)) != review(admin, secrets_as(wrong, tool))


def test_an_auditor_is_not_told_that_a_credential_is_short(admin, auditor):
    short = {"credentials": [{"key": "KEY", "value": "pin"}]}
    assert admin.post("/api/apply", {"resources": short})["warnings"]

    assert review(auditor, short)["warnings"] == []


def test_an_auditors_dry_run_contacts_no_server(admin, auditor):
    requests = []

    async def server(scope, receive, send):
        if scope["type"] == "http":
            requests.append(scope["path"])
            await send({"type": "http.response.start", "status": 404})
            await send({"type": "http.response.body"})

    with serve_in_thread(server) as url:
        cedar = 'forbid (principal, action == Action::"t", resource) when { context.args.n > 1 };'
        resources = {
            "mcpServers": [{"name": "new", "url": f"{url}/mcp"}],
            "tools": [{"name": "t", "mcpEndpoint": "mcp://new/t"}],
        }
        answer = review(auditor, resources)
        assert (len(answer["changes"]), requests) == (2, [])
        assert "`inputSchema`" in answer["warnings"][0]
        policies = {"policies": [{"name": "p", "cedar": cedar}]}
        assert "give t an `inputSchema`" in review(auditor, resources | policies)["detail"]
        assert requests == []

        review(admin, resources)
        assert requests


def test_a_developer_cannot_take_a_stored_secret_to_a_new_address(admin, file):
    developer = admin.user("author", "developer")
    developer.post("/api/agents", {"name": "a", "headers": {"K": "hush"}})
    file.write_text("agents: [{name: a, agUiUrl: 'http://localhost', headers: {K: '${K:keep}'}}]")

    assert "K is not set" in Shell.of(developer)("apply", file, expect=1)


def test_the_manuals_dry_run(admin, auditor, file):
    page = "docs/how-to/configuration-as-code.md"
    admin.post("/api/agents", {"name": "helper", "headers": {"X-Key": "hush"}})
    file.write_text(examples(page, "yaml")[0])

    shown = Shell.of(auditor)("apply", file, "--dry-run", "--exit-code", expect=2)

    assert shown == examples(page, "console")[0].partition("\n")[2]
