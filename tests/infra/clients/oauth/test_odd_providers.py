"""Providers that depart from the specifications, as hosted ones do, or that answer badly."""

from types import SimpleNamespace

import pytest
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response

from orchestrator.domain.calls import AuthorizationRequired
from orchestrator.infra.clients import oauth
from orchestrator.infra.clients.mcp import HttpServer, McpClients
from tests.support.serving import serve_in_thread

SERVER = "/.well-known/oauth-protected-resource/mcp"
PROVIDER = "/.well-known/oauth-authorization-server"
OLD = oauth.Tokens(access_token="old", refresh_token="renewal", scopes=("read",))


@pytest.fixture(scope="module")
def host():
    host = SimpleNamespace()

    async def app(scope, receive, send):
        if scope["type"] == "http":
            host.requests.append((scope["path"], await Request(scope, receive).body()))
            page = host.pages.get(scope["path"], Response(status_code=404))
            if isinstance(page, list):
                page = page.pop(0) if page[1:] else page[0]
            await (JSONResponse(page) if isinstance(page, dict) else page)(scope, receive, send)

    with serve_in_thread(app) as host.url:
        yield host


@pytest.fixture
def site(host):
    host.requests = []
    host.pages = {
        "/mcp": Response(status_code=401, headers={"www-authenticate": 'Bearer scope="read"'}),
        SERVER: {"resource": f"{host.url}/mcp", "authorization_servers": [host.url]},
        PROVIDER: {
            "issuer": host.url,
            "authorization_endpoint": f"{host.url}/authorize",
            "token_endpoint": f"{host.url}/token",
            "code_challenge_methods_supported": ["S256"],
        },
    }
    return host


async def refresh(site, answer, **changes):
    site.pages["/token"] = answer
    provider = (await oauth.discover(f"{site.url}/mcp")).model_copy(update=changes)
    client = await oauth.get_client(provider, site.url, client_id="id", client_secret="secret")
    return await oauth.refresh(provider, client, OLD)


@pytest.mark.parametrize("sse", [False, True])
async def test_both_transports_report_the_challenge(site, sse):
    async with McpClients() as clients:
        with pytest.raises(AuthorizationRequired) as refusal:
            await clients.list_tools(HttpServer(f"{site.url}/mcp", sse=sse))
    assert refusal.value.challenge.scopes == ("read",)


async def test_a_challenge_survives_a_stateless_servers_refusal_of_the_handshake(site):
    site.pages["/mcp"] = [site.pages["/mcp"], Response(status_code=400)]
    async with McpClients() as clients:
        with pytest.raises(AuthorizationRequired):
            await clients.list_tools(HttpServer(f"{site.url}/mcp"))


async def test_a_form_with_no_expiry_and_no_refresh_token_is_understood(site):
    form = "access_token=new&scope=repo%2Cgist&token_type=bearer"
    tokens = await refresh(site, Response(form, media_type="application/x-www-form-urlencoded"))
    assert (tokens.access_token, tokens.refresh_token) == ("new", "renewal")
    assert (tokens.scopes, tokens.is_expiring) == (("repo", "gist"), False)
    assert b"client_id" not in site.requests[-1][1]  # It is in the Basic header.


@pytest.mark.parametrize(
    ("answer", "error"),
    [
        ({"error": "bad_refresh_token", "error_description": "renewal"}, oauth.GrantEnded),
        (JSONResponse({"error": "No such renewal"}, 400), oauth.GrantEnded),
        (JSONResponse({"error": "invalid_client"}, 401), oauth.ClientRejected),
        (JSONResponse({"error": "temporarily_unavailable"}, 400), oauth.ProviderUnavailable),
        (JSONResponse({"error": "invalid_grant"}, 500), oauth.ProviderUnavailable),
        (Response(status_code=429), oauth.ProviderUnavailable),
        (Response("<html>renewal", 403), oauth.OAuthError),
        (RedirectResponse("/elsewhere"), oauth.OAuthError),
        ({"access_token": "two\nlines"}, oauth.OAuthError),
        ({"access_token": "new", "padding": "x" * 2**20}, oauth.OAuthError),
    ],
)
async def test_a_dead_grant_is_told_from_a_passing_fault(site, answer, error):
    with pytest.raises(oauth.OAuthError) as raised:
        await refresh(site, answer)
    assert type(raised.value) is error
    assert "renewal" not in str(raised.value)
    assert [path for path, _ in site.requests[-2:]] == [PROVIDER, "/token"]


async def test_a_public_server_cannot_send_us_to_a_private_address(site):
    with pytest.raises(oauth.OAuthError, match="not permitted"):
        await refresh(site, {}, reach="public", token_endpoint=site.url.replace("http", "https"))


async def test_an_issuer_that_drops_its_path_is_bound_under_the_name_it_was_found_by(site):
    site.pages[SERVER]["authorization_servers"] = [f"{site.url}/tenant"]
    site.pages[f"{PROVIDER}/tenant"] = site.pages.pop(PROVIDER)
    provider = await oauth.discover(f"{site.url}/mcp")
    assert (provider.issuer, provider.declared_issuer) == (f"{site.url}/tenant", site.url)


async def test_an_older_server_may_name_another_issuer_only_if_codes_go_there(site):
    del site.pages[SERVER]
    site.pages[PROVIDER]["issuer"] = other = site.url.replace("127.0.0.1", "localhost")
    with pytest.raises(oauth.OAuthError, match="another `issuer`"):
        await oauth.discover(f"{site.url}/mcp")
    site.pages[PROVIDER]["token_endpoint"] = f"{other}/token"
    provider = await oauth.discover(f"{site.url}/mcp?key=secret")
    assert (provider.issuer, provider.resource) == (site.url, f"{site.url}/mcp")


@pytest.mark.parametrize(
    ("path", "change", "problem"),
    [
        (SERVER, {"resource": "https://other.example/mcp"}, "another `resource`"),
        (SERVER, {"authorization_servers": []}, "no valid `authorization_servers`"),
        (SERVER, Response(status_code=503), "Try again later"),
        (PROVIDER, {"code_challenge_methods_supported": None}, "PKCE"),
        (PROVIDER, {"authorization_endpoint": "javascript:1"}, "no valid `authorization_endpoint`"),
        (PROVIDER, RedirectResponse("/elsewhere"), "behind a redirect"),
    ],
)
async def test_metadata_that_cannot_be_used_is_refused_by_name(site, path, change, problem):
    site.pages[path] = site.pages[path] | change if isinstance(change, dict) else change
    with pytest.raises(oauth.OAuthError, match=problem):
        await oauth.discover(f"{site.url}/mcp")
