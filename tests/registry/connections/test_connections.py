"""People connect to an MCP server behind a real OAuth provider, and call it as themselves."""

import json
from concurrent.futures import ThreadPoolExecutor

from tests.operations.retention.conftest import tables, until
from tests.support.browser_server import Browser
from tests.support.stack import error_of

__all__ = ["tables"]

PORTAL = {"X-Requested-With": "portal"}


def failure(person, run):
    person.ended(run)
    return error_of(person.messages(run, "tool")[-1])


def test_a_server_that_wants_oauth_says_how_to_add_it(admin, remote):
    admin.post("/api/mcp-servers", {"name": "remote", "url": remote.url})
    refusal = admin.get("/api/mcp-servers/remote/tools", expect=424)
    assert refusal["code"] == "oauth_required"
    assert "auth: {type: oauth, per: user}" in refusal["detail"]
    admin.post("/api/mcp-servers/remote/connect", expect=422)

    admin.patch("/api/mcp-servers/remote", {"auth": {"type": "oauth", "per": "user"}})
    refusal = admin.get("/api/mcp-servers/remote/tools", expect=409)
    assert refusal["code"] == "not_connected"
    assert f"{admin.url}/connections?server=remote" in refusal["detail"]


def test_only_a_users_own_consent_lets_all_their_calls_go_on(set_up, alice, bob, remote):
    admin = set_up()
    first, second, bobs = alice.run("whoami"), alice.run("whoami"), bob.run("whoami")
    surface = alice.asked(first)
    link = f"{admin.url}/connections?server=remote&surface={surface['id']}"
    assert surface["connect"] == {"server": "remote", "per": "user", "url": link}

    assert alice.approve(surface, expect=422)["code"] == "consent_required"
    admin.approve(surface, expect=403)
    for other in (bob, admin):
        other.post("/api/mcp-servers/remote/connect", {"surfaceId": surface["id"]}, expect=403)
    alice.connect(surfaceId=surface["id"])

    assert [alice.wait(run)["output"] for run in (first, second)] == [alice.login] * 2
    assert alice.get(f"/api/surfaces/{surface['id']}")["decision"] == "connected"
    bob.answer(bob.asked(bobs), confirmed=False)
    assert failure(bob, bobs) == "rejected"
    assert ("whoami", admin.login) not in remote.calls


def test_a_link_connects_nobody_in_another_browser_and_works_once(set_up, alice, bob, remote):
    admin = set_up()
    callback = remote.consent(alice.begin(), bob.login)
    bob.begin()
    assert bob.http.get(callback).json()["code"] == "wrong_browser"
    shown = bob.http.get(callback, headers={"Accept": "text/html"})
    assert shown.headers["location"] == f"{admin.url}/connections?error=wrong_browser"
    assert [each["userId"] for each in admin.items("/api/connections", all=True)] == ["admin"]

    callback = remote.consent(alice.begin(), alice.login)
    cookies = "; ".join(f"{name}={value}" for name, value in alice.http.cookies.items())
    assert alice.http.get(callback).status_code == 303
    assert alice.http.get(callback, headers={"Cookie": cookies}).status_code == 403

    assert bob.http.get(remote.consent(bob.begin(), None)).json()["code"] == "consent_denied"
    assert bob.items("/api/connections") == []


def test_a_consent_ends_when_somebody_else_signs_in_to_the_browser(set_up, alice, bob, remote):
    set_up()
    alice.http.post("/api/sign-in", json={"token": alice.token}, headers=PORTAL)
    url = alice.http.post("/api/mcp-servers/remote/connect", headers=PORTAL).json()["url"]
    callback = remote.consent(url, bob.login)
    alice.http.post("/api/sign-in", json={"token": bob.token}, headers=PORTAL)

    assert alice.http.get(callback).status_code == 403
    assert alice.items("/api/connections") == bob.items("/api/connections") == []


def test_authority_is_checked_again_after_the_consent(set_up, alice, remote):
    admin = set_up()
    run = alice.run("whoami")
    admin.policy("forbid (principal, action, resource);")
    alice.connect()
    assert failure(alice, run) == "denied"
    assert ("whoami", alice.login) not in remote.calls


def test_an_outage_keeps_the_connection_and_a_revocation_asks_again(set_up, alice, remote):
    admin = set_up()
    admin.patch("/api/tools/whoami", {"maxRetries": 0})
    alice.connect()
    remote.expire(alice.login)
    remote.set(down=True)
    try:
        assert failure(alice, alice.run("whoami")) == "tool_unavailable"
    finally:
        remote.set(down=False)
    assert alice.run("whoami")["output"] == alice.login

    remote.revoke(alice.login)
    run = alice.run("whoami")
    alice.asked(run)
    assert [each["status"] for each in alice.items("/api/connections")] == ["needs_consent"]
    alice.connect()
    assert alice.wait(run)["output"] == alice.login
    assert remote.calls.count(("whoami", alice.login)) == 2


def test_a_need_for_more_scope_asks_again_and_holds_up_no_other_tool(set_up, alice, remote):
    set_up()
    alice.connect()
    run = alice.run("publish")
    assert "needs more access" in json.dumps(alice.asked(run)["envelopes"])
    assert alice.run("whoami")["output"] == alice.login

    alice.connect()
    assert alice.wait(run)["output"] == alice.login
    assert "write" in alice.items("/api/connections")[0]["scopes"]
    assert remote.calls.count(("publish", alice.login)) == 1


def test_a_tenants_connection_is_an_administrators_to_make(set_up, alice):
    admin = set_up("tenant")
    alice.post("/api/mcp-servers/remote/connect", expect=403)
    assert alice.run("whoami")["output"] == admin.login
    assert alice.items("/api/connections") == alice.items("/api/connections/servers") == []

    (shared,) = admin.items("/api/connections")
    alice.delete(f"/api/connections/{shared['id']}", expect=404)
    admin.delete(f"/api/connections/{shared['id']}")
    run = alice.run("whoami")
    assert alice.asked(run)["connect"]["per"] == "tenant"
    admin.connect()
    assert alice.wait(run)["output"] == admin.login


def test_a_services_user_shares_no_connection_with_a_namesake(set_up, alice, in_browser):
    admin = set_up()
    service = in_browser(admin.user("shop", "service"))
    alice.connect()
    service.connect()
    run = service.run("whoami", onBehalfOf="alice")
    service.asked(run)
    alice.post("/api/mcp-servers/remote/connect", {"onBehalfOf": "bob"}, expect=403)

    service.login += "-customer"
    service.connect(onBehalfOf="alice")
    assert service.wait(run)["output"] == service.login
    assert alice.run("whoami")["output"] == alice.login


def test_connections_end_with_their_url_user_erasure_and_server(set_up, alice, bob, remote):
    admin = set_up()

    def holders():
        return [each["userId"] for each in admin.items("/api/connections", all=True)]

    alice.connect()
    bob.connect()
    (own,) = alice.items("/api/connections")
    bob.delete(f"/api/connections/{own['id']}", expect=404)
    bob.get("/api/connections", all=True, expect=403)
    assert admin.delete("/api/users/alice/content")["connections"] == 1
    admin.delete("/api/users/bob")
    assert holders() == ["admin"]

    run = alice.run("whoami")
    admin.patch("/api/mcp-servers/remote", {"url": f"{remote.url}?moved"})
    assert holders() == []
    admin.patch("/api/mcp-servers/remote", {"url": remote.url})
    alice.connect()
    assert alice.ended(run)["output"] == alice.login
    admin.delete("/api/mcp-servers/remote")
    assert holders() == []


def test_a_call_beside_a_change_of_its_server_asks_for_the_new_address(
    set_up, alice, remote, tables
):
    admin = set_up()
    tenant = admin.get("/api/me")["tenantId"]
    # Raising the version is the last thing that a change does before it commits.
    version = "select from config_versions where tenant_id = $1 for update"

    with ThreadPoolExecutor() as pool, tables.locking(version, tenant) as is_waited_for:
        moved = pool.submit(admin.patch, "/api/mcp-servers/remote", {"url": f"{remote.url}?moved"})
        until(is_waited_for)
        run = alice.run("whoami", wait=0)
        until(lambda: admin.audit(run, type="tool:delayed") or alice.pending(run))
    moved.result()

    alice.connect(surfaceId=alice.asked(alice.wait(run))["id"])

    assert alice.ended(run)["output"] == alice.login


def test_no_token_or_client_secret_is_shown_logged_or_stored_openly(
    set_up, admin, alice, remote, serve, tables
):
    id, secret = remote.client(f"{admin.url}/api/connections/callback")
    set_up(clientId=id, clientSecret=secret)
    auth = admin.get("/api/mcp-servers/remote")["auth"]
    assert (auth["clientId"], auth["clientSecret"]) == (id, "********")
    admin.patch("/api/mcp-servers/remote", {"auth": auth})
    alice.connect()
    remote.expire(alice.login)
    assert alice.run("whoami")["output"] == alice.login
    alice.delete(f"/api/connections/{alice.items('/api/connections')[0]['id']}")

    events = admin.audit(type="config:connection")
    assert [e["data"]["action"] for e in events if e["actor"] == "alice"] == [
        "connected",
        "revoked",
    ]
    for hidden in (secret, *list(remote.tokens)[-3:]):
        assert tables.holding(hidden) == set()
        assert hidden not in serve.log()


def test_a_session_outlasts_a_refresh_but_not_a_new_consent(set_up, alice, remote, monkeypatch):
    admin, browser = set_up(), Browser()
    monkeypatch.setattr(remote, "_mcp", browser.app)
    admin.tool("look", "remote", category="read-only", inputSchema={"type": "object"})
    admin.grant("look")
    alice.connect()
    conversation = {"sessionId": alice.run("look")["sessionId"]}
    browser.pages = dict.fromkeys(browser.pages, "her inbox")
    remote.expire(alice.login)
    assert alice.run("look", **conversation)["output"] == "her inbox"

    alice.login += "-at-work"
    alice.connect()

    seen = alice.run("look", **conversation)["output"]
    assert seen.startswith("blank")
    assert "ran in a new session" in seen
