"""What happens to calls when tokens run out, are refused, or come from a provider that hangs."""

from datetime import timedelta

import pytest
from mcp import MCPError

from orchestrator.domain.clock import now
from orchestrator.engine.gateway.connections import MAX_REQUESTS
from orchestrator.infra.keyring import Keyring
from tests.operations.retention.conftest import tables, until
from tests.registry.connections.test_connections import failure
from tests.support.mcp_callers import bearer, mcp_client
from tests.support.oauth_server import protected_server

__all__ = ["tables"]


@pytest.fixture(scope="module")
def other():
    with protected_server() as other:
        yield other


@pytest.fixture
def nearly_expire(serve, tables):
    """Makes a person's stored token an hour old, with 55 seconds left."""
    keyring = Keyring((serve.data_dir / "secret-key").read_text().strip())

    def age(person):
        id = person.items("/api/connections")[0]["id"]
        ((sealed,),) = tables.rows("select secrets from server_connections where id = $1", id)
        grant = keyring.unseal(sealed)
        grant["tokens"] = {k: v for k, v in grant["tokens"].items() if "issued" not in k}
        grant["tokens"] = {k: v for k, v in grant["tokens"].items() if "expires" not in k} | {
            "issuedAt": (now() - timedelta(hours=1)).isoformat(),
            "expiresAt": (now() + timedelta(seconds=55)).isoformat(),
        }
        update = "update server_connections set secrets = $2 where id = $1"
        tables.rows(update, id, keyring.seal(grant))

    return age


def refreshed_at(person):
    return person.items("/api/connections")[0]["refreshedAt"]


def test_a_token_is_refreshed_before_it_expires(set_up, alice, remote, nearly_expire):
    set_up()
    alice.connect()
    nearly_expire(alice)
    assert [alice.run("whoami")["output"] for _ in range(2)] == [alice.login] * 2
    until(lambda: refreshed_at(alice))
    assert remote.refreshes(alice.login) == 1


def test_a_token_that_still_works_is_used_while_the_provider_hangs(
    set_up, alice, remote, nearly_expire
):
    set_up().patch("/api/tools/whoami", {"maxRetries": 0})
    alice.connect()
    nearly_expire(alice)
    with remote.hanging():
        assert alice.run("whoami")["output"] == alice.login
    until(lambda: refreshed_at(alice))


def test_cancelling_a_call_does_not_lose_the_token_that_it_was_refreshing(set_up, alice, remote):
    set_up().patch("/api/tools/whoami", {"category": "read-only"})
    alice.connect()
    remote.expire(alice.login)
    with remote.hanging() as held:
        run = alice.run("whoami", wait=0)
        until(held)
        alice.post(f"/api/runs/{run['id']}/cancel")
        assert alice.ended(run)["status"].lower() == "cancelled"
    until(lambda: refreshed_at(alice))
    assert alice.run("whoami")["output"] == alice.login
    assert remote.refreshes(alice.login) == remote.calls.count(("whoami", alice.login)) == 1


def test_a_provider_that_hangs_holds_up_no_other(set_up, in_browser, remote, other):
    admin = set_up()
    server = {"name": "other", "url": other.url, "auth": {"type": "oauth"}}
    admin.post("/api/mcp-servers", server)
    url = admin.post("/api/mcp-servers/other/connect")["url"]
    admin.http.get(other.consent(url, admin.login))
    other.expire(admin.login)
    people = [in_browser(admin.user(f"user{number}")) for number in range(6)]
    for person in people:
        person.connect()
        remote.expire(person.login)

    with remote.hanging() as held:
        runs = [person.run("whoami", wait=0) for person in people]
        until(lambda: held() >= 3)
        admin.get("/api/mcp-servers/other/tools")
        assert (other.refreshes(admin.login), held()) == (1, 3)
    for person, run in zip(people, runs, strict=True):
        assert person.ended(run)["output"] == person.login


def test_a_second_401_asks_again_but_not_for_ever(set_up, alice, remote):
    set_up()
    alice.connect()
    remote.refused.add(alice.login)
    run = alice.run("whoami")
    for asked in range(1, MAX_REQUESTS + 1):
        (surface,) = until(lambda: alice.items("/api/surfaces", status="pending"))
        assert remote.refreshes(alice.login) == asked
        alice.connect(surfaceId=surface["id"])
    assert failure(alice, run) == "tool_unavailable"
    assert ("whoami", alice.login) not in remote.calls


def test_connections_end_when_the_server_turns_to_another_provider(
    set_up, alice, remote, other, monkeypatch
):
    admin = set_up()
    alice.connect()
    monkeypatch.setattr(remote, "issuer", other.issuer)
    remote.expire(alice.login)
    assert alice.run("whoami")["output"] == alice.login
    assert remote.refreshes(alice.login) == 1

    assert alice.begin().startswith(other.issuer)
    assert admin.items("/api/connections", all=True) == []


def test_a_token_that_a_tool_repeats_is_redacted(set_up, alice, remote, tables):
    admin = set_up()
    admin.tool("echo", "remote")
    admin.grant("echo")
    alice.connect()
    remote.expire(alice.login)
    assert alice.run("echo")["output"] == "Bearer [redacted]"
    for token in remote.tokens[-4:]:
        assert tables.holding(token) == set()


def test_an_approved_call_is_approved_once_and_runs_once(set_up, alice, remote):
    admin = set_up()
    admin.patch("/api/tools/publish", {"riskLevel": "critical"})
    run = alice.run("publish")
    kinds = []
    while surfaces := alice.pending(run) if alice.wait(run)["output"] is None else []:
        kinds.append(surfaces[0]["kind"])
        if kinds[-1] == "connect":
            alice.connect()
        else:
            admin.approve(surfaces[0])
    assert sorted(kinds) == ["connect", "connect", "tool_approval"]
    assert remote.calls.count(("publish", alice.login)) == 1


async def test_each_user_reads_a_resource_as_themselves(set_up, alice, bob, remote):
    admin = set_up()
    admin.post("/api/tools", {"name": "pages", "mcpEndpoint": "mcp://remote#resources"})
    admin.grant("pages")
    for person, id in ((alice, "alice"), (bob, "bob")):
        key = admin.post("/api/agents/agent/keys", {"userId": id})
        async with mcp_client(admin.url, bearer(key)) as client:
            with pytest.raises(MCPError, match=r"/connections\?server=remote"):
                await client.read_resource("me://name")
            person.connect()
            remote.expire(person.login)
            assert (await client.read_resource("me://name")).contents[0].text == person.login
