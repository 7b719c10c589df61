"""`orchestrator doctor`, against parts that are really broken."""

import asyncio
import json
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from urllib.parse import urlsplit

import asyncpg
import pytest
from starlette.responses import JSONResponse, RedirectResponse, Response

from orchestrator.domain.temporal import TASK_QUEUE
from orchestrator_cli.embedded import Temporal, locate
from tests.support import failover
from tests.support.a2a_agents import RemoteAgent
from tests.support.agents import say
from tests.support.deployment import Deployment
from tests.support.node import NODE_MODULES, node
from tests.support.processes import Program, environment
from tests.support.serving import serve_in_thread
from tests.support.warm_start import WarmProcess

SECRET = "sk-do-not-print-0123456789"
PATIENT = ("--timeout", "30")  # so that a busy machine is no finding


def run_doctor(settings, *options):
    with tempfile.NamedTemporaryFile("r") as log:
        process = WarmProcess(["doctor", *map(str, options)], environment(**settings), log.name)
        printed = process.stdout.read()
        process.communicate(60)
        assert log.read() == ""
    hidden = [v for name, v in settings.items() if v and name.endswith(("_KEY", "_KEYS", "_TOKEN"))]
    password = urlsplit(settings.get("ORCHESTRATOR_DATABASE_URL", "")).password
    assert [secret for secret in (SECRET, password, *hidden) if secret and secret in printed] == []
    return process.returncode, printed


class Findings(dict):
    def having(self, status):
        """Each one's detail and remedy, by its check."""
        found = [each for each in self.values() if each["status"] == status]
        return {each["check"]: f"{each['detail']} {each['remedy']}" for each in found}


def examine(settings, *options):
    code, printed = run_doctor(settings, "--json", *(options or PATIENT))
    report = json.loads(printed)
    findings = Findings({each["check"]: each for each in report["findings"]})
    assert (code, report["ok"]) == ((1, False) if findings.having("wrong") else (0, True))
    assert all(findings[check]["remedy"] for check in findings.having("wrong"))
    return findings


def assert_says(found, expected):
    assert found.keys() == expected.keys(), found
    for check, words in expected.items():
        assert words in found[check], found


def sql(url, *statements):
    async def execute():
        connection = await asyncpg.connect(url)
        try:
            return [await connection.fetchval(statement) for statement in statements][-1]
        finally:
            await connection.close()

    return asyncio.run(execute())


def wait_until_it_polls(deployment):
    """A worker says that it is ready just before its first poll reaches Temporal."""
    describe = ["task-queue", "describe", "--legacy-mode", "-t", TASK_QUEUE, "--address"]
    command = [locate(Temporal.program), *describe, deployment.servers.temporal_address]
    while f"{deployment.worker.process.pid}@" not in subprocess.check_output(command, text=True):
        time.sleep(0.1)


@pytest.fixture(scope="module")
def deployment(tmp_path_factory):
    with Deployment(tmp_path_factory.mktemp("doctor")) as deployment:
        deployment.api = deployment.start("api")
        deployment.settings["ORCHESTRATOR_PUBLIC_URL"] = deployment.api.url
        deployment.worker = deployment.start("worker")
        deployment.url = deployment.servers.database_url
        deployment.admin = deployment.operator(deployment.api)
        deployment.admin.post("/api/credentials", {"key": "shared", "value": SECRET})
        while not sql(deployment.url, "select count(*) from audit_checkpoints"):
            time.sleep(0.1)
        wait_until_it_polls(deployment)
        yield deployment


@pytest.fixture
def doctor(deployment):
    def with_settings(*options, **changed):
        changed = {f"ORCHESTRATOR_{name.upper()}": str(value) for name, value in changed.items()}
        return examine(deployment.settings | changed, *options)

    return with_settings


@pytest.fixture
def add(deployment):
    """Adds configuration for one test."""
    with ExitStack() as stack:

        def post(resource, by=deployment.admin, **spec):
            made = by.post(f"/api/{resource}", spec)
            stack.callback(deployment.admin.delete, f"/api/{resource}/{made['id']}")
            return made

        yield post


@pytest.fixture
def closed():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{unused.getsockname()[1]}"


@pytest.fixture
def silent():
    with socket.create_server(("127.0.0.1", 0), backlog=512) as listener:
        yield f"127.0.0.1:{listener.getsockname()[1]}"


@contextmanager
def answering(response):
    async def app(scope, receive, send):
        if scope["type"] == "http":
            await response(scope, receive, send)

    with serve_in_thread(app) as url:
        yield url


def test_a_sound_deployment_passes_and_nothing_runs_or_changes(deployment, add, agents, tools):
    agent, remote = agents.add(say("Hello")), RemoteAgent()
    remote.start()
    add("agents", name="local", agUiUrl=agent.url, headers={"X-Key": "{{secrets.shared}}"})
    add("agents", name="remote", a2aUrl=remote.url)
    add("agents", name="caller")
    add("mcp-servers", name="shop", url=tools.url)
    add("tools", name="pay", mcpEndpoint="mcp://shop/pay")
    calls = tools.calls()
    # Any write would fail under this role.
    sql(deployment.url, "create role reader login password 'only-reads' in role pg_read_all_data")
    sql(deployment.url, "grant pg_read_all_stats to reader")
    reader = f"postgresql://reader:only-reads@{deployment.url.partition('@')[2]}"

    code, printed = run_doctor(
        deployment.settings | {"ORCHESTRATOR_DATABASE_URL": reader}, *PATIENT
    )

    remote.stop()
    *lines, _, summary = printed.splitlines()
    assert (code, summary) == (0, "Nothing is wrong."), printed
    assert {line.split()[0] for line in lines} == {"ok"}, printed
    assert [line[8:].split("  ")[0] for line in lines] == [
        *("database", "writes", "migrations", "pgvector", "clock", "Temporal", "workers"),
        *("secret key", "public address", "files", "audit streams", "configuration"),
        *("agent caller", "agent local", "agent remote", "server shop"),
    ]
    assert "opens 3 stored secrets, and verifies 1 audit trail" in printed
    assert (agent.requests, remote.methods, tools.calls()) == ([], [], calls)


def test_it_finds_a_running_serve_by_its_data_directory(tmp_path):
    with Program("serve", "--data-dir", tmp_path):
        findings = examine({}, "--data-dir", tmp_path, *PATIENT)
    stopped = examine({}, "--data-dir", tmp_path)

    assert findings.keys() == findings.having("ok").keys(), findings
    assert list(stopped.having("wrong")) == ["database", "Temporal", "secret key", "public address"]


def test_unusable_settings_are_named(doctor, tmp_path):
    (file := tmp_path / "mcp.json").write_text("{")

    assert_says(doctor(secret_key="too-short").having("wrong"), {"settings": "SECRET_KEY"})
    assert_says(
        doctor(mcp_config=file, vault_url="http://127.0.0.1").having("wrong"),
        {"MCP file": "line 1", "Vault": "ORCHESTRATOR_VAULT_TOKEN"},
    )


def test_a_database_that_cannot_be_used(deployment, doctor, closed):
    mistyped = deployment.url.replace(urlsplit(deployment.url).password, SECRET)

    refused = doctor(database_url=mistyped)
    no_direct = doctor(database_direct_url=f"postgresql://me:{SECRET}@{closed}/db")
    with failover.read_only(deployment.url):
        read_only = doctor()
    while deployment.admin.send("GET", "/readyz").status_code != 200:
        time.sleep(0.1)

    assert_says(refused.having("wrong"), {"database": "password authentication failed"})
    assert {"migrations", "secret key", "configuration"} <= refused.having("skipped").keys()
    assert "DATABASE_DIRECT_URL" in no_direct.having("wrong")["direct database"]
    assert "read-only" in read_only.having("wrong")["writes"]
    assert "not ready" in read_only.having("wrong")["public address"]


def test_a_schema_of_another_version(deployment, doctor):
    sql(deployment.url, "create database other")
    other = urlsplit(deployment.url)._replace(path="/other").geturl()

    empty = doctor(database_url=other).having("wrong")
    assert sql(other, "select count(*) from pg_tables where schemaname = 'public'") == 0
    sql(other, "create table alembic_version as select 'later' as version_num")
    newer = doctor(database_url=other).having("wrong")

    assert_says(empty, {"migrations": "orchestrator migrate", "workers": "No worker"})
    assert "newer version" in newer["migrations"]


def test_pgvector_is_missed_only_where_memory_needs_it(deployment, doctor, add):
    add("memory-settings", embeddingModel={"provider": "openai", "name": "text-embedding-3-small"})
    assert doctor()["pgvector"]["detail"] == "It is installed."

    sql(deployment.url, "drop extension vector")

    assert_says(doctor().having("wrong"), {"pgvector": "create extension vector"})


@pytest.mark.parametrize(("seconds", "words"), [(90, "s behind"), (-90, "s ahead of")])
def test_a_clock_that_differs_from_the_databases(deployment, doctor, seconds, words):
    sql(
        deployment.url,
        "create schema if not exists skewed",
        "create or replace function skewed.clock_timestamp() returns timestamptz "
        f"return pg_catalog.clock_timestamp() + interval '{seconds} s'",
    )
    joint = "&" if "?" in deployment.url else "?"

    found = doctor(database_url=f"{deployment.url}{joint}search_path=public,skewed,pg_catalog")

    assert_says(found.having("wrong"), {"clock": words})


def test_a_temporal_that_cannot_be_used(doctor, closed):
    for settings, words in [
        ({"temporal_address": closed}, "Connection refused"),
        ({"temporal_namespace": "misspelt"}, "no namespace 'misspelt'"),
        ({"temporal_api_key": SECRET}, "it has no TLS"),
    ]:
        found = doctor(**settings)
        assert_says(found.having("wrong"), {"Temporal": words})
        assert list(found.having("skipped")) == ["workers"]


def test_a_temporal_that_refuses_the_namespace(doctor):
    command = [node(), NODE_MODULES.with_name("temporal_cloud.mjs")]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as cloud:
        try:
            found = doctor(temporal_address=cloud.stdout.readline().strip())
        finally:
            cloud.kill()

    assert_says(found.having("wrong"), {"Temporal": "ORCHESTRATOR_TEMPORAL_API_KEY"})


def test_a_worker_that_was_just_killed_or_polls_another_namespace(deployment, doctor):
    create = ["operator", "namespace", "create", "-n", "other", "--address"]
    command = [locate(Temporal.program), *create, deployment.servers.temporal_address]
    subprocess.run(command, check=True, capture_output=True)
    pid = deployment.worker.process.pid

    elsewhere = doctor(temporal_namespace="other")
    deployment.worker.kill()
    killed = doctor()
    deployment.worker.start()
    wait_until_it_polls(deployment)

    assert_says(elsewhere.having("wrong"), {"workers": f"polls this namespace: {pid}@"})
    assert_says(killed.having("wrong"), {"workers": "No worker is running"})


def test_another_secret_key(deployment, doctor):
    key = deployment.settings["ORCHESTRATOR_SECRET_KEY"]

    replaced = doctor(secret_key="n" * 32).having("wrong")
    rotating = doctor(secret_key="n" * 32, old_secret_keys=key).having("wrong")

    assert_says(replaced, {"secret key": "1 in credentials", "public address": "another secret"})
    assert "audit trail of: default" in replaced["secret key"]
    assert rotating == {}
    assert doctor()["secret key"]["status"] == "ok"  # so nothing was sealed under the new key


@pytest.mark.parametrize(("status", "expected"), [(404, {}), (403, {"Vault": "has not expired"})])
def test_a_vault_that_refuses_the_token(doctor, status, expected):
    errors = {"errors": ["permission denied"] if status == 403 else []}
    with answering(JSONResponse(errors, status)) as url:
        assert_says(doctor(vault_url=url, vault_token=SECRET).having("wrong"), expected)


def test_a_public_address_that_leads_elsewhere(doctor, closed):
    with answering(Response("Welcome")) as stranger:
        for url, words in [
            ("", "not set"),
            (f"http://{closed}", "Connection refused"),
            (stranger, "not as an orchestrator"),
            ("http://agents.invalid", "no TLS"),
        ]:
            assert_says(doctor(public_url=url).having("wrong"), {"public address": words})


def test_an_audit_stream_whose_receiver_is_down(deployment, doctor, add, closed):
    add("audit-streams", name="siem", format="jsonl", url=f"http://{closed}/{SECRET}")
    while not deployment.admin.get("/api/audit-streams/siem/progress")["failures"]:
        time.sleep(0.1)

    assert_says(doctor().having("wrong"), {"audit streams": "siem (default)"})


def test_each_broken_agent_is_named(deployment, doctor, add, agents, closed):
    developer = deployment.admin.user("developer", "developer")
    add("credentials", key="personal", value=SECRET, userId="developer")
    alive = agents.add(say("Hello")).url
    with (
        answering(Response(status_code=502)) as proxy,
        answering(RedirectResponse("/elsewhere")) as moved,
        answering(JSONResponse({"url": f"http://{SECRET}.invalid"})) as echoing,
    ):
        add("agents", name="down", agUiUrl=f"http://{closed}/{SECRET}?key={SECRET}")
        add("agents", name="down-a2a", a2aUrl=f"http://{closed}/?key={SECRET}")
        add("agents", name="proxied", agUiUrl=proxy)
        add("agents", name="moved", agUiUrl=moved)
        add("agents", name="echoing", a2aUrl=echoing, headers={"X-Tag": SECRET})
        add("agents", name="keyless", agUiUrl=alive, headers={"X-Key": "{{secrets.absent}}"})
        add("agents", name="personal", agUiUrl=alive, headers={"X-Key": "{{secrets.personal}}"})
        add("agents", name="mistyped", agUiUrl=f"{agents.url}/no-such-path")
        add("agents", by=developer, name="unreviewed", agUiUrl=alive)

        found, denied = doctor(), doctor(outbound_deny="127.0.0.1").having("wrong")

    assert_says(
        found.having("wrong"),
        {
            "agent down": f"{closed} (Connection refused)",
            "agent down-a2a": "could not be reached",
            "agent proxied": "HTTP 502",
            "agent moved": "redirects are not followed",
            "agent echoing": "card points to http://[redacted].invalid",
            "agent keyless": "no credential 'absent'",
            "agent unreviewed": "/api/agents/unreviewed/approve",
        },
    )
    assert_says(found.having("note"), {"agent mistyped": "404", "agent personal": "some users"})
    assert all("OUTBOUND_DENY" in denied[name] for name in ("agent mistyped", "agent echoing"))
    assert "public address" not in denied


def test_each_broken_server_is_named(deployment, doctor, add, tools, closed, tmp_path):
    declared = {
        "missing": {"command": str(tmp_path / "absent"), "env": {"API_KEY": SECRET}},
        "unset": {"url": "${env:NO_SUCH_VARIABLE}"},
    }
    (file := tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": declared}))
    with answering(Response(SECRET, 401)) as locked:
        add("mcp-servers", name="down", url=f"http://{closed}/{SECRET}?key={SECRET}")
        add("mcp-servers", name="locked", url=locked, headers={"X-Key": "{{secrets.shared}}"})
        add("mcp-servers", name="personal", url=locked, auth={"type": "oauth", "per": "user"})
        add("mcp-servers", name="common", url=locked, auth={"type": "oauth", "per": "tenant"})
        for name in ("shrunk", "changed"):
            add("mcp-servers", name=name, url=tools.url)
        add("tools", name="gone", mcpEndpoint="mcp://shrunk/gone", inputSchema={"type": "object"})
        add("tools", name="orphan", mcpEndpoint="mcp://nowhere/x", inputSchema={"type": "object"})
        add("tools", name="pay", mcpEndpoint="mcp://changed/pay")
        sql(deployment.url, """update tools set pinned = '{"description": "Old"}' where id='pay'""")

        found = doctor(mcp_config=file)

    assert_says(
        found.having("wrong"),
        {
            "server down": "Connection refused",
            "server locked": "HTTP 401",
            "server common": "needs the tenant's connection",
            "server shrunk": "registered tools: gone",
            "server nowhere": "tools name it: orphan",
            "server missing": "absent",
            "server unset": "NO_SUCH_VARIABLE",
        },
    )
    assert_says(found.having("note"), {"server changed": "accept-schema"})


def test_another_tenants_agent_is_named_with_its_tenant(deployment, doctor, closed):
    admin = deployment.admin.tenant()
    admin.post("/api/agents", {"name": "down", "agUiUrl": f"http://{closed}"})

    (name,) = doctor().having("wrong")
    admin.delete("/api/agents/down")

    assert name == f"agent down ({admin.get('/api/me')['tenantId']})"


def test_things_that_hang_are_waited_for_together(doctor, add, silent):
    for number in range(20):
        add("agents", name=f"a{number}", agUiUrl=f"http://{silent}")
        add("mcp-servers", name=f"s{number}", url=f"http://{silent}/{number}")
    hanging = {"temporal_address": silent, "public_url": f"http://{silent}"}
    began = time.monotonic()

    found = doctor("--timeout", "2", **hanging).having("wrong")
    no_database = doctor("--timeout", "1", database_url=f"postgresql://me@{silent}/db", **hanging)

    assert time.monotonic() - began < 30  # One after another, they would take 87 s.
    assert len(found) == 42
    assert all("No answer within 2 s" in each for each in found.values()), found
    assert list(no_database.having("wrong")) == ["database", "Temporal", "public address"]
