"""The rules for OAuth clients: redirects, resources, registered ids and metadata documents."""

import json
from datetime import timedelta

import httpx
import pytest

from orchestrator.api.oauth import routes
from orchestrator.identity.oauth import addresses, registration
from orchestrator.identity.oauth.documents import ClientDocuments
from orchestrator.identity.oauth.errors import InvalidClient, OAuthProblem
from orchestrator.infra.clients.addresses import AddressRules, entries
from orchestrator.infra.keyring import Keyring

URL = "https://client.example/oauth/client.json"
DOCUMENT = {"client_id": URL, "client_name": "Editor", "redirect_uris": ["http://localhost/cb"]}


def test_which_redirects_may_be_registered():
    safe = [
        "https://claude.ai/api/mcp/auth_callback",
        "https://chatgpt.com/connector_platform_oauth_redirect",
        "https://vscode.dev/redirect",
        "cursor://anysphere.cursor-mcp/oauth/callback",
        "com.example.app:/callback",
        "http://127.0.0.1:33418",
        "http://localhost:3118/callback?a=1",
        "http://[::1]/",
    ]
    unsafe = [
        *("javascript:alert(1)", "JavaScript://x/%0aalert(1)", " javascript://x", "data:/x,y"),
        *("file:///etc/passwd", "blob:https://a.example/x", "x-safari-https://a.example/"),
        *("http://a.example/", "http://localhost.a.example/", "http://localhost:80@a.example/"),
        *("https://a.example\\@b.example/", "https://a.example@b.example/", "https:/a.example"),
        *("https://a.example/#x", "https://%61.example/", "https://é.example/", "/relative"),
        *("http://localhost:99999/", "https://[x/", "https://a.example/\n"),
    ]

    assert [uri for uri in safe + unsafe if addresses.is_safe_redirect(uri)] == safe


@pytest.mark.parametrize(
    ("registered", "requested", "matches"),
    [
        ("http://localhost/callback", "http://localhost:51234/callback", True),
        ("http://127.0.0.1:33418", "http://127.0.0.1:40000/", True),
        ("http://localhost/callback", "http://localhost:1/callback/x", False),
        ("http://localhost/callback", "http://localhost:1/callback?x", False),
        ("http://localhost/callback", "http://127.0.0.1/callback", False),
        ("http://localhost/", "http://localhost:1@a.example/", False),
        ("https://a.example/cb", "https://a.example:8443/cb", False),
        ("https://a.example/cb", "https://a.example/cb/", False),
    ],
)
def test_only_a_loopback_port_may_differ(registered, requested, matches):
    assert addresses.redirect_matches(registered, requested) is matches


def test_a_resource_names_one_agent_under_the_public_url():
    public = "https://example.com/agents"

    for resource in (f"{public}/mcp/a@b", "HTTPS://Example.com:443/agents/mcp/a%40b/"):
        assert addresses.agent_in(public, resource) == "a@b"
    for resource in (public, f"{public}/mcp", f"{public}/mcp/a/b", "https://example.com/mcp/a"):
        with pytest.raises(OAuthProblem, match="one agent"):
            addresses.agent_in(public, resource)


def test_behind_a_path_prefix_the_metadata_is_where_the_rfcs_put_it():
    paths = {route.path for route in routes.router("https://example.com/agents").routes}

    assert "/.well-known/oauth-authorization-server/agents" in paths
    assert "/.well-known/oauth-protected-resource/agents/mcp/{agent_id}" in paths


def test_a_registration_expires_unless_someone_allowed_it(monkeypatch):
    keyring, rotated = Keyring("first"), Keyring("second")
    client, _, _ = registration.register(keyring, DOCUMENT)
    assert registration.read_id(keyring, client.id, was_allowed=False) == client

    monkeypatch.setattr(registration, "UNUSED_LIFETIME", timedelta(0))

    with pytest.raises(InvalidClient):
        registration.read_id(keyring, client.id, was_allowed=False)
    assert registration.read_id(rotated, client.id, was_allowed=True) == client


def publishing(document, status=200, **headers):
    """Returns the documents of a scripted host, and the requests that it got."""
    asked = []

    def answer(request):
        asked.append(request)
        body = httpx.ByteStream(json.dumps(document).encode())
        return httpx.Response(status, headers=headers, stream=body)

    return ClientDocuments(httpx.AsyncClient(transport=httpx.MockTransport(answer))), asked


@pytest.mark.parametrize(("cache_control", "fetches"), [("", 1), ("max-age=0", 2), ("no-store", 2)])
async def test_a_document_is_cached_as_its_host_says(cache_control, fetches):
    methods = {
        "token_endpoint_auth_method": "private_key_jwt",
        "token_endpoint_auth_methods_supported": ["none", "private_key_jwt"],
    }
    documents, asked = publishing(DOCUMENT | methods, **{"cache-control": cache_control})

    await documents.get(URL)
    client = await documents.get(URL)

    assert (client.name, client.host, len(asked)) == ("Editor", "client.example", fetches)


@pytest.mark.parametrize(
    ("document", "status"),
    [
        (DOCUMENT, 302),
        ([], 200),
        (DOCUMENT | {"client_id": f"{URL}2"}, 200),
        (DOCUMENT | {"padding": "x" * 20_000}, 200),
        (DOCUMENT | {"client_secret": "x"}, 200),
        (DOCUMENT | {"token_endpoint_auth_method": "private_key_jwt"}, 200),
        (DOCUMENT | {"redirect_uris": ["javascript://x"]}, 200),
    ],
)
async def test_a_bad_document_is_refused(document, status):
    documents, asked = publishing(document, status, location=f"{URL}2")

    with pytest.raises(OAuthProblem):
        await documents.get(URL)
    assert len(asked) == 1


async def test_a_bad_document_url_is_not_fetched():
    documents, asked = publishing(DOCUMENT)

    for url in ("http://a.example/c", "https://a.example/", "https://a.example/../c", f"{URL}#x"):
        with pytest.raises(InvalidClient):
            await documents.get(url)
    assert asked == []


def test_the_allow_list_opens_no_private_address_to_a_stranger():
    rules = AddressRules(allow=entries("*, 10.0.0.0/8"), is_public_only=True)

    assert rules.objection("a.example", 443, "10.0.0.1") == "its address is not public"
    assert rules.objection("a.example", 443, "93.184.216.34") is None
