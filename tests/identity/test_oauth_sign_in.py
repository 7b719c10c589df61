"""People sign an MCP client in to `/mcp/{agentId}`: discovery, consent, code and tokens."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from orchestrator.engine.commands import connection_access
from orchestrator.identity.tokens import digest_of
from orchestrator.infra.db.database import Database
from orchestrator_cli.embedded.postgres import Postgres
from tests.operations.retention.conftest import tables as tables
from tests.support.oauth_client import REDIRECT, Browser, OAuthClient, query_of
from tests.support.stack import Caller, submission

CONNECTIONS = "/api/client-connections"
ALLOW = {"allow": True}


@pytest.fixture
def editor(admin, user):
    admin.post("/api/agents", {"name": "agent", "allowedUsers": {"users": ["requester"]}})
    admin.tool("pay")
    return OAuthClient(admin)


def error_of(response):
    return response.status_code, response.json()["error"]


def endings(admin):
    changes = [event["data"] for event in admin.audit(type="config:change")]
    return [c["reason"] for c in changes if c["resource"] == "clientConnections" and "reason" in c]


def age(tables, secret, column, interval):
    moved = f"update client_tokens set {column} = {column} - interval '{interval}'"
    assert tables.rows(f"{moved} where digest = $1 returning 1", digest_of(secret))


@pytest.mark.parametrize("agent", ["agent", "absent"])
def test_a_401_leads_to_the_metadata_whether_or_not_the_agent_exists(admin, editor, agent):
    refused = admin.http.post(f"/mcp/{agent}", json={})
    address = f"{admin.url}/.well-known/oauth-protected-resource/mcp/{agent}"
    resource = admin.http.get(address, headers={"Origin": "https://any.example"})
    server = admin.http.get("/.well-known/oauth-authorization-server").json()

    assert refused.status_code == 401
    assert refused.headers["www-authenticate"] == f'Bearer resource_metadata="{address}"'
    assert resource.json()["resource"] == f"{admin.url}/mcp/{agent}"
    assert resource.json()["authorization_servers"] == [server["issuer"]] == [admin.url]
    assert resource.headers["access-control-allow-origin"] == "*"
    assert server["code_challenge_methods_supported"] == ["S256"]
    assert server["client_id_metadata_document_supported"]
    assert admin.http.post('/mcp/a"b', json={}).status_code == 404


def test_a_user_allows_a_client_and_its_calls_are_theirs(admin, user, editor, tools, mark):
    admin.grant("pay")
    browser = Browser(user)
    consent = editor.begin(browser)

    shown = browser.send("GET", consent).json()
    url = browser.send("POST", consent, json=ALLOW).json()["url"]
    assert user.items(CONNECTIONS) == []
    issued = editor.exchange(query_of(url)["code"])
    result = editor.call(issued.json(), "pay", amount=1, to=mark)

    assert (shown["clientName"], shown["clientHost"]) == ("Editor", None)
    assert (shown["redirectTarget"], shown["isLocal"]) == ("client.example", False)
    assert [tool["name"] for tool in shown["tools"]] == ["pay"]
    assert url.startswith(f"{REDIRECT}?")
    assert (query_of(url)["state"], query_of(url)["iss"]) == ("a b&c", admin.url)
    assert issued.headers["cache-control"] == "no-store"
    assert len(tools.calls("pay", to=mark)) == 1
    (connection,) = user.items(CONNECTIONS)
    (started,) = admin.audit({"id": result["_meta"]["orchestrator/runId"]}, type="run:start")
    assert (started["actor"], started["data"]["clientName"]) == ("requester", "Editor")
    assert started["data"]["keyId"] == connection["id"]
    assert admin.items("/api/agents/agent/keys") == []
    assert browser.send("POST", consent, json=ALLOW).status_code == 404


def test_a_token_opens_nothing_else(admin, user, editor, tables, mark):
    admin.post("/api/agents", {"name": "other", "allowedUsers": {"users": ["requester"]}})
    admin.grant("pay", requireApproval=True)
    tokens = editor.connect(user)
    editor.call(tokens, "pay", amount=1, to=mark)
    (surface,) = user.items("/api/surfaces")
    key = admin.post("/api/agents/agent/keys")["token"]
    family = tokens["refresh_token"].partition(".")[0]

    for secret in (tokens["access_token"], tokens["refresh_token"], family):
        holder = Caller(admin.http, secret)
        holder.post(
            f"/api/surfaces/{surface['id']}/resolve", submission(confirmed=True), expect=401
        )
        holder.post("/api/calls", {"tool": "pay", "arguments": {}}, expect=401)
        holder.post(
            "/api/sign-in", {"token": secret}, headers={"X-Requested-With": "portal"}, expect=401
        )
        for path in ("/mcp", "/mcp/other"):
            assert editor.rpc({"access_token": secret}, path=path).status_code == 401
        stored = tables.rows(
            "select k::text, t::text from agent_keys k, client_tokens t where k.id = t.key_id"
        )
        assert secret not in json.dumps([stored, admin.audit()])
    for secret in (tokens["refresh_token"], family, key, user.token):
        assert not editor.is_signed_in({"access_token": secret})
    elsewhere = editor.refresh(tokens, resource=f"{admin.url}/mcp/other")
    assert error_of(elsewhere) == (400, "invalid_target")


def test_consent_is_bound_to_its_browser_and_its_user(admin, user, editor):
    browser, elsewhere = Browser(user), Browser(user)
    consent = editor.begin(browser)
    browser.send("GET", consent)

    assert elsewhere.send("GET", consent).json()["code"] == "consent_unknown"
    assert elsewhere.send("POST", consent, json=ALLOW).status_code == 404
    assert browser.send("POST", consent, {"X-Requested-With": ""}, json=ALLOW).status_code == 403
    assert browser.send("POST", consent, user.headers, json=ALLOW).status_code == 403
    browser.sign_in(admin)
    assert browser.send("POST", consent, json=ALLOW).json()["code"] == "consent_of_another_user"
    browser.sign_in(user)
    denied = query_of(browser.send("POST", consent, json={"allow": False}).json()["url"])
    assert denied == {"error": "access_denied", "state": "a b&c", "iss": admin.url}


def test_tabs_that_allow_one_request_at_once_get_one_code(user, editor):
    browser = Browser(user)
    consent = editor.begin(browser)
    tabs = [Browser(user) for _ in range(4)]
    for tab in tabs:
        tab.cookies = dict(browser.cookies)

    with ThreadPoolExecutor() as pool:
        answers = list(pool.map(lambda tab: tab.send("POST", consent, json=ALLOW), tabs))

    assert sorted(answer.status_code for answer in answers) == [200, 404, 404, 404]


def test_a_browser_keeps_only_its_latest_requests(user, editor):
    browser = Browser(user)

    consents = [editor.begin(browser) for _ in range(6)]

    assert [browser.send("GET", each).status_code for each in consents] == [404] * 2 + [200] * 4


def test_only_an_agent_that_names_the_user_can_be_allowed(operator, admin, user, editor):
    admin.post("/api/agents", {"name": "closed"})
    cases = [(admin, "closed"), (user, "absent"), (admin.user("other"), "agent")]

    for person, agent in (*cases, (operator.tenant(), "agent")):
        browser = Browser(person)
        consent = editor.begin(browser, resource=f"{admin.url}/mcp/{agent}")
        for method in ("GET", "POST"):
            assert browser.send(method, consent, json=ALLOW).json()["code"] == "agent_not_open"


def test_a_bad_request_is_never_redirected_to_a_site(admin, user, editor):
    browser = Browser(user)
    for changes in (
        {"client_id": "unknown"},
        {"client_id": f"x{editor.id}"},
        {"client_id": "é\0.é"},
        {"client_id": f"{admin.url}/client.json"},
        {"client_id": f"{admin.url.replace('http', 'https')}/client.json"},
        {"redirect_uri": f"{REDIRECT}/more"},
        {"redirect_uri": [REDIRECT, f"{REDIRECT}2"]},
        {"code_challenge_method": "plain"},
        {"code_challenge": ""},
        {"response_type": "token"},
        {"resource": ""},
        {"resource": "https://other.example/mcp/agent"},
        {"state": "x" * 3000},
    ):
        response = editor.authorize(browser, **changes)
        assert (response.status_code, response.headers.get("location")) == (400, None), changes

    local = OAuthClient(admin, redirect_uris=["http://127.0.0.1/callback"])
    refused = local.authorize(browser, redirect_uri="http://127.0.0.1:5/callback", resource="")
    assert query_of(refused.headers["location"])["error"] == "invalid_target"


def test_a_code_works_once_and_only_for_its_own_request(admin, user, editor):
    code = editor.code(user)

    for changes in (
        {"code_verifier": "x" * 43},
        {"redirect_uri": f"{REDIRECT}2"},
        {"client_id": OAuthClient(admin).id},
    ):
        assert error_of(editor.exchange(code, **changes)) == (400, "invalid_grant")
    assert error_of(editor.exchange(code, code_verifier="")) == (400, "invalid_request")
    assert error_of(editor.exchange(code, grant_type="password"))[1] == "unsupported_grant_type"
    with ThreadPoolExecutor() as pool:
        answers = list(pool.map(editor.exchange, [code] * 4))

    (tokens,) = [answer.json() for answer in answers if answer.is_success]
    assert not editor.is_signed_in(tokens)
    assert error_of(editor.refresh(tokens)) == (400, "invalid_grant")
    assert endings(admin) == ["code_replayed"]


def test_a_late_code_is_refused(admin, user, editor, tables):
    code = editor.code(user)
    late = "update agent_keys set expires_at = expires_at - interval '5 min' where tenant_id = $1"
    tables.rows(late, admin.get("/api/me")["tenantId"])

    assert error_of(editor.exchange(code)) == (400, "invalid_grant")


def test_a_client_that_asked_for_a_secret_must_send_it(admin, user, editor):
    client = OAuthClient(admin, token_endpoint_auth_method="client_secret_post")
    code = client.code(user)

    assert error_of(client.exchange(code)) == (401, "invalid_client")
    tokens = client.exchange(code, client_secret=client.secret).json()
    assert error_of(client.refresh(tokens, client_secret="wrong")) == (401, "invalid_client")
    assert client.refresh(tokens, client_id="", auth=(client.id, client.secret)).is_success


def test_windows_that_refresh_at_once_stay_signed_in_until_a_stale_replay(
    admin, user, editor, tables
):
    first = editor.connect(user)
    age(tables, first["access_token"], "expires_at", "1 hour")
    assert not editor.is_signed_in(first)

    with ThreadPoolExecutor() as pool:
        windows = [answer.json() for answer in pool.map(editor.refresh, [first] * 3)]
    age(tables, first["refresh_token"], "used_at", "61 s")
    idle = windows.pop()
    age(tables, idle["refresh_token"], "expires_at", "30 days")
    assert error_of(editor.refresh(idle)) == (400, "invalid_grant")
    later = [editor.refresh(tokens).json() for tokens in windows]

    assert len({tokens["refresh_token"] for tokens in (first, *windows, *later)}) == 5
    assert all(map(editor.is_signed_in, windows + later))
    assert error_of(editor.refresh(first)) == (400, "invalid_grant")
    assert not any(map(editor.is_signed_in, later))
    assert endings(admin) == ["refresh_token_replayed"]


def _revoke_token(admin):
    (token,) = admin.items("/api/users/requester/tokens")
    admin.delete(f"/api/users/requester/tokens/{token['id']}")


ENDINGS = {
    "revoked": lambda admin: admin.delete(f"{CONNECTIONS}/{admin.items(CONNECTIONS)[0]['id']}"),
    "deleted": lambda admin: admin.delete("/api/users/requester"),
    "no role": lambda admin: admin.patch("/api/users/requester", {"roles": ["auditor"]}),
    "left out": lambda admin: admin.patch(
        "/api/agents/agent", {"allowedUsers": {"users": ["admin"]}}
    ),
    "closed": lambda admin: admin.patch("/api/agents/agent", {"allowedUsers": None}),
    "token revoked": _revoke_token,
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_connection_and_its_open_calls_end_with_access(admin, user, editor, tools, mark, ending):
    admin.grant("pay", requireApproval=True)
    tokens = editor.connect(user)
    waiting = editor.call(tokens, "pay", amount=1, to=mark)

    ENDINGS[ending](admin)

    assert admin.items(CONNECTIONS) == []
    assert not editor.is_signed_in(tokens)
    assert error_of(editor.refresh(tokens)) == (400, "invalid_grant")
    assert admin.ended({"id": waiting["_meta"]["orchestrator/runId"]})["status"] == "cancelled"
    assert tools.calls("pay", to=mark) == []


def test_a_connection_outlasts_changes_that_keep_its_access(admin, user, editor):
    tokens = editor.connect(user)

    admin.patch("/api/users/requester", {"groups": ["sales"]})
    admin.patch("/api/agents/agent", {"allowedUsers": {"users": [], "groups": ["sales"]}})
    assert editor.is_signed_in(tokens)

    admin.patch("/api/users/requester", {"groups": []})
    admin.patch("/api/users/requester", {"groups": ["sales"]})
    assert not editor.is_signed_in(tokens)


def test_a_connection_lapses_with_its_users_company_sign_in(admin, user, editor, tables):
    tokens = editor.connect(user)
    provider = {"name": "company", "issuer": admin.url, "clientId": "unused"}
    id = admin.post("/api/identity-providers", provider)["id"]
    admin.patch("/api/users/requester", {"identityProvider": id})
    assert editor.is_signed_in(tokens)

    unseen = "update users set updated_at = now() - interval '31 days' where tenant_id = $1"
    tables.rows(unseen, admin.get("/api/me")["tenantId"])

    assert not editor.is_signed_in(tokens)
    assert "lapsed" in editor.refresh(tokens).json()["error_description"]
    assert endings(admin) == ["access_ended"]


def test_a_connection_expires_with_the_token_that_signed_its_user_in(admin, editor, tables):
    token = admin.post("/api/users/requester/tokens", {"expiresInSeconds": 3600})["token"]
    tokens = editor.connect(Caller(admin.http, token))
    assert editor.is_signed_in(tokens)

    tables.rows("update tokens set expires_at = now() where digest = $1", digest_of(token))

    assert not editor.is_signed_in(tokens)
    assert error_of(editor.refresh(tokens)) == (400, "invalid_grant")
    assert endings(admin) == ["access_ended"]


def test_a_connection_ends_when_its_user_is_taken_off_their_provider(admin, user, editor, tables):
    provider = {"name": "company", "issuer": admin.url, "clientId": "unused"}
    id = admin.post("/api/identity-providers", provider)["id"]
    admin.patch("/api/users/requester", {"identityProvider": id})
    browser = Browser(user)
    by_provider = "update sign_ins set token_digest = null where token_digest = $1"
    tables.rows(by_provider, digest_of(user.token))
    url = browser.send("POST", editor.begin(browser), json=ALLOW).json()["url"]
    tokens = editor.exchange(query_of(url)["code"]).json()
    assert editor.is_signed_in(tokens)

    admin.patch("/api/users/requester", {"identityProvider": None})

    assert not editor.is_signed_in(tokens)
    assert endings(admin) == ["access_ended"]


def test_the_sweep_deletes_expired_connections_only(serve, admin, user, editor, tables):
    async def sweep():
        database = Database(Postgres(serve.data_dir).url_while_another_runs_it())
        await connection_access.sweep(database, run_control=None)  # No call is open.
        await database.close()

    kept, _ = editor.connect(user), editor.connect(user)
    newest = user.items(CONNECTIONS)[0]["id"]
    tables.rows("update agent_keys set expires_at = now() where id = $1", newest)

    asyncio.run(sweep())

    assert endings(admin) == ["expired"]
    assert editor.is_signed_in(kept)


def test_people_and_clients_revoke_their_own_connections(admin, user, editor):
    kept, by_access, by_refresh, by_user = (editor.connect(user) for _ in range(4))
    auditor, newest = admin.user("reader", "auditor"), user.items(CONNECTIONS)[0]["id"]

    auditor.delete(f"{CONNECTIONS}/{newest}", expect=403)
    user.delete(f"{CONNECTIONS}/{newest}")
    for token in (by_access["access_token"], by_refresh["refresh_token"], "unknown"):
        assert editor.post("/oauth/revoke", token=token).status_code == 200
    OAuthClient(admin).post("/oauth/revoke", token=kept["refresh_token"])

    assert not any(map(editor.is_signed_in, (by_access, by_refresh, by_user)))
    assert editor.is_signed_in(kept)
    assert len(auditor.items(CONNECTIONS, userId="requester", agentId="agent")) == 1
    assert auditor.items(CONNECTIONS, userId="admin") == []


def test_registration_has_limits_and_stores_nothing(admin, tables):
    def register(body):
        return admin.http.post("/oauth/register", content=json.dumps(body))

    good = {"redirect_uris": [REDIRECT]}
    for body, refusal in (
        ([], (400, "invalid_client_metadata")),
        (good | {"client_name": "\ud800"}, (400, "invalid_client_metadata")),
        (good | {"client_name": "x" * 129}, (400, "invalid_client_metadata")),
        (good | {"grant_types": ["client_credentials"]}, (400, "invalid_client_metadata")),
        (good | {"token_endpoint_auth_method": {"a": 1}}, (400, "invalid_client_metadata")),
        ({"redirect_uris": [REDIRECT + "x" * 400] * 3}, (400, "invalid_client_metadata")),
        ({"redirect_uris": [REDIRECT] * 21}, (400, "invalid_redirect_uri")),
        ({"redirect_uris": ["javascript://x/%0aalert(1)"]}, (400, "invalid_redirect_uri")),
        (good | {"contacts": ["x" * 20_000]}, (413, "invalid_request")),
    ):
        assert error_of(register(body)) == refusal
    id = register(good).json()["client_id"]
    assert tables.rows("select from allowed_clients where digest = $1", digest_of(id)) == []


def test_any_page_may_call_the_token_endpoint_but_not_answer_a_consent(admin):
    asking = {"Origin": "https://any.example", "Access-Control-Request-Method": "POST"}

    allowed = admin.http.options("/oauth/token", headers=asking)

    assert allowed.headers["access-control-allow-origin"] == "*"
    assert "access-control-allow-credentials" not in allowed.headers
    assert admin.http.options("/api/consents/x", headers=asking).status_code == 403


def test_each_sender_may_send_300_requests_a_minute_to_each_endpoint(admin):
    def send(sender, method="POST", path="/oauth/register"):
        # A proxy on the same machine is believed.
        return admin.http.request(method, path, headers={"X-Forwarded-For": sender})

    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(send, (f"2001:db8::{number:x}" for number in range(301))))

    (refused,) = (each for each in answers if each.status_code != 400)
    assert error_of(refused) == (429, "temporarily_unavailable")
    assert 1 <= int(refused.headers["retry-after"]) <= 60
    assert send("2001:db8:1::1").status_code == 400
    assert send("2001:db8::1", path="/oauth/token").status_code != 429
