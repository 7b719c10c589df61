"""What the operator sets up: a real Vault, variables and a change of key. And where secrets go."""

import asyncio
import json
import subprocess
from uuid import uuid4

import httpx
import pytest
from temporalio.client import Client

from agentic_sdk.cli.ports import ReservedPort
from orchestrator_cli.embedded import programs
from tests.operations.telemetry.collector import Collector
from tests.registry.credentials.conftest import preview, spellings, store
from tests.support.a2a_agents import RemoteAgent, ask, done
from tests.support.agents import calls
from tests.support.deployment import Deployment
from tests.support.serving import serve_in_thread
from tests.support.stack import WAIT, error_of

VAULT_TOKEN = uuid4().hex


@pytest.fixture(scope="module")
def vault(tmp_path_factory):
    port = ReservedPort()
    address = f"127.0.0.1:{port.number}"
    command = [programs.locate(programs.Program("vault", "vault", 2)), "server", "-dev"]
    command += [f"-dev-listen-address={address}", f"-dev-root-token-id={VAULT_TOKEN}"]
    home = {"HOME": str(tmp_path_factory.mktemp("vault"))}
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
    with (
        subprocess.Popen(command, env=home, **output) as process,
        httpx.Client(
            base_url=f"http://{address}", headers={"X-Vault-Token": VAULT_TOKEN}, timeout=WAIT
        ) as http,
    ):
        try:
            assert any("Root Token" in line for line in process.stdout), "Vault did not start"
            yield http
        finally:
            process.kill()


@pytest.fixture(scope="module")
def deployment(tmp_path_factory, vault):
    collector = Collector()
    with serve_in_thread(collector) as url, Deployment(tmp_path_factory.mktemp("data")) as made:
        made.collector = collector
        made.settings |= {
            "ORCHESTRATOR_VAULT_URL": vault.base_url,
            "ORCHESTRATOR_VAULT_TOKEN": VAULT_TOKEN,
            "ORCHESTRATOR_CREDENTIAL_ENV": "*:KEY, DEFAULT_ONLY",
            "ORCHESTRATOR_DATA_DIR": tmp_path_factory.mktemp("serve"),
            "ORCHESTRATOR_LOG_LEVEL": "debug",
            "OTEL_EXPORTER_OTLP_ENDPOINT": url,
            "OTEL_BSP_SCHEDULE_DELAY": 50,
            **dict.fromkeys(["KEY", "DEFAULT_ONLY", "UNLISTED"], "from-the-environment"),
        }
        made.serve = made.start("serve")
        yield made


@pytest.fixture
def operator(deployment):
    return deployment.operator(deployment.serve)


def test_vault_comes_first_and_the_environment_last(
    operator, admin, user, vault, repeating, key_sent_for
):
    repeating()
    assert (key_sent_for(user), preview(admin)["tier"]) == ("from-the-environment", 4)
    assert preview(operator, "DEFAULT_ONLY")["source"] == "environment"
    preview(admin, "DEFAULT_ONLY", expect=404)
    preview(operator, "UNLISTED", expect=404)
    store(user, "the-users", userId="requester")
    path = f"/v1/secret/data/orchestrator/{admin.get('/api/me')['tenantId']}/KEY"

    vault.post(path, json={"data": {"value": "from-vault"}}).raise_for_status()
    assert (key_sent_for(user), preview(admin)["tier"]) == ("from-vault", 0)
    assert preview(operator)["tier"] == 4

    vault.post(path, json={"data": {"password": "misnamed"}}).raise_for_status()
    assert "needs a field `value`" in preview(admin, expect=424)["detail"]

    vault.delete(path).raise_for_status()
    assert key_sent_for(user) == "the-users"

    vault.delete("/v1/sys/mounts/secret").raise_for_status()
    try:
        (result,) = user.messages(user.run(), "tool")
    finally:
        vault.post("/v1/sys/mounts/secret", json={"type": "kv-v2"}).raise_for_status()
    assert error_of(result) == "tool_unavailable"
    assert "ORCHESTRATOR_VAULT_MOUNT" in result["content"]


def test_a_secret_that_a_tool_echoes_is_found_nowhere(
    deployment, admin, user, repeating, parrot, mark
):
    secret = f'{mark[:16]}/"+{mark[16:]}'
    ways = [("repeat", {"as": way}) for way in ("result", "error", "protocol error")]
    agent = repeating(step=calls(*ways), headers={"X-Key": "{{secrets.KEY}}"})
    store(admin, secret)

    run = user.run()

    assert parrot.heard[-3:] == [f"Bearer {secret}"] * 3
    assert ["Bearer [redacted]" in m["content"] for m in user.messages(run, "tool")] == [True] * 3
    trace = user.get(f"/api/runs/{run['id']}/trace")
    deployment.collector.spans(trace["traceId"], len(trace["spans"]))
    places = {
        "what the agent was told": json.dumps(agent.requests),
        "stream": json.dumps(user.events(run)),
        "transcript": json.dumps([run, user.messages(run)]),
        "audit": admin.send("GET", "/api/audit/export").text,
        "traces": deployment.collector.received.decode("latin-1"),
        "history": asyncio.run(history_of(deployment, run)),
        "database": dump(deployment),
    }
    assert all(run["id"] in text for text in places.values())
    # Either half gives it away when it is only escaped.
    telltales = [mark[:16], mark[16:], *spellings(secret), *spellings(f"Bearer {secret}")]
    for place, text in (places | {"log": deployment.serve.log()}).items():
        assert not [each for each in [*telltales, VAULT_TOKEN] if each in text], place


async def history_of(deployment, run):
    temporal = await Client.connect(deployment.servers.temporal_address)
    await (workflow := temporal.get_workflow_handle(run["id"])).result()
    events = (await workflow.fetch_history()).events
    return b"".join(event.SerializeToString() for event in events).decode("latin-1")


def dump(deployment):
    pg_dump = programs.locate(programs.POSTGRES).with_name("pg_dump")
    return subprocess.check_output([pg_dump, deployment.servers.database_url], text=True)


def test_the_key_is_changed_and_the_old_one_destroyed(
    deployment, admin, user, repeating, key_sent_for, request
):
    def restart(**settings):
        deployment.serve.stop()
        deployment.serve.environment |= {f"ORCHESTRATOR_{k}": v for k, v in settings.items()}
        deployment.serve.start()

    def ping():
        token = {"X-Delegation-Token": remote.turns[0].headers["x-delegation-token"]}
        headers = token | {"Accept": "application/json, text/event-stream"}
        body = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
        return user.http.post("/mcp", json=body, headers=headers).status_code

    def export():
        response = admin.send("GET", "/api/audit/export", **{"from": "2020-01-01T00:00:00Z"})
        assert response.is_success, response.text
        return json.loads(response.text.splitlines()[-1])

    repeating(headers={"X-Key": "the-agents"})
    store(admin, "sealed-long-ago")
    admin.post("/api/webhooks", {"name": "hook", "url": f"{user.url}/healthz"})
    remote = RemoteAgent(ask("Sure?"), done("Done")).start()
    request.addfinalizer(remote.stop)
    admin.post("/api/agents", {"name": "remote", "a2aUrl": remote.url})
    user.run(agent="remote")
    before = export()
    old_key = deployment.settings["ORCHESTRATOR_SECRET_KEY"]

    restart(SECRET_KEY=uuid4().hex, OLD_SECRET_KEYS=old_key)

    assert ping() == 200
    assert before["key"] in user.get("/.well-known/jwks.json")["keys"]
    (advice,) = (line for line in deployment.serve.log().splitlines() if "retired:" in line)

    restart(OLD_SECRET_KEYS=json.loads(advice)["message"].rpartition("=")[2])

    assert export()["head"] == before["head"]
    assert export()["key"] != before["key"]
    assert key_sent_for(user) == "sealed-long-ago"
    assert admin.get("/api/webhooks/hook")["id"] == "hook"
    assert ping() == 401
    assert before["key"] not in user.get("/.well-known/jwks.json")["keys"]
