"""The OAuth client and the MCP transport, against the `oidc-provider` program."""

import httpx
import pytest

from orchestrator.domain.calls import AuthorizationRequired
from orchestrator.infra.clients import oauth
from orchestrator.infra.clients.mcp import HttpServer, McpClients
from tests.infra.clients.mcp.calling import call, text
from tests.support.oauth_server import protected_server

BACK = "http://127.0.0.1:1/callback"


@pytest.fixture(scope="module")
def remote():
    with protected_server() as remote:
        yield remote


async def consent(remote, provider, client, login, **choice):
    asked = oauth.begin(provider, client, oauth.choose_scopes(provider, **choice))
    back = httpx.URL(remote.consent(asked.url, login)).params
    assert back["state"] == asked.state
    answer = {name: back.get(name) for name in ("code", "iss", "error")}
    return await oauth.finish(provider, client, asked, **answer)


async def use(remote, tokens, tool="whoami"):
    server = HttpServer(remote.url, (("Authorization", f"Bearer {tokens.access_token}"),))
    async with McpClients() as clients:
        return text(await call(clients, server, tool))


async def test_a_grant_lives_through_expiry_and_an_outage_until_it_is_revoked(remote):
    provider = await oauth.discover(remote.url)
    client = await oauth.get_client(provider, BACK)
    first = await consent(remote, provider, client, "alice")
    assert await use(remote, first) == "alice"

    remote.expire("alice")
    with pytest.raises(AuthorizationRequired) as refusal:
        await use(remote, first)
    assert refusal.value.challenge.resource_metadata.startswith(remote.origin)
    remote.set(down=True)
    with pytest.raises(oauth.ProviderUnavailable):
        await oauth.refresh(provider, client, first)
    remote.set(down=False)
    second = await oauth.refresh(provider, client, first)
    assert second.refresh_token != first.refresh_token
    assert (await use(remote, second), remote.refreshes("alice")) == ("alice", 1)
    assert second.access_token in remote.tokens
    assert not any(token in repr(second) for token in remote.tokens)

    assert await oauth.revoke(provider, client, second)
    with pytest.raises(oauth.GrantEnded, match="invalid_grant"):
        await oauth.refresh(provider, client, second)


async def test_a_configured_client_steps_up_and_keeps_its_earlier_scopes(remote):
    provider, (id, secret) = await oauth.discover(remote.url), remote.client(BACK)
    client = await oauth.get_client(provider, BACK, client_id=id, client_secret=secret)
    with pytest.raises(oauth.ConsentRefused):
        await consent(remote, provider, client, None)
    narrow = await consent(remote, provider, client, "bob")
    with pytest.raises(AuthorizationRequired) as refusal:
        await use(remote, narrow, "publish")
    challenge = refusal.value.challenge
    assert oauth.can_step_up(narrow, challenge)

    wide = await consent(remote, provider, client, "bob", challenge=challenge, previous=narrow)
    assert [await use(remote, wide, tool) for tool in ("publish", "whoami")] == ["bob", "bob"]
    assert not oauth.can_step_up(wide, challenge)
    remote.revoke("bob")
    with pytest.raises(oauth.GrantEnded):
        await oauth.refresh(provider, client, wide)
