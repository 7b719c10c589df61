"""OpenID Connect, against the `oidc-provider` program."""

import base64
import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace

import httpx
import pytest
from fastapi import FastAPI
from joserfc import jwt
from joserfc.jwk import OctKey

from orchestrator.identity.oidc.spec import IdentityProviderSpec, ProviderClaims
from tests.operations.retention.conftest import tables as tables
from tests.support.agents import call
from tests.support.identity_provider import PORTAL, identity_provider, new_key, signed
from tests.support.serving import serve_in_thread
from tests.support.stack import WAIT, Caller

AUDIENCE = "https://agents.example.com"


@pytest.fixture(scope="module")
def provider():
    with identity_provider() as provider:
        yield provider


@pytest.fixture
def tenant(admin, provider):
    provider.connect(admin)
    return admin.get("/api/me")["tenantId"]


@pytest.fixture
def browser(admin):
    with ExitStack() as stack:
        yield lambda: stack.enter_context(
            httpx.Client(base_url=admin.url, headers=PORTAL, timeout=90)
        )


@pytest.fixture
def sign_in(provider, tenant, browser):
    """Returns the person, or with `expect` the refusal."""

    def go(login, through="company", expect=None):
        person = Caller(browser(), None)
        answer = provider.answer(person.http, tenant, login, through)
        result = person.post("/api/sign-in/finish", answer, expect=expect)
        return result if expect else person

    return go


@pytest.fixture
def bearer(admin, provider, tenant):
    """Tokens under the provider's own key, also such as it would not issue."""

    def holder(key=provider.key, **claims):
        usual = {"iss": provider.issuer, "aud": AUDIENCE, "sub": "bo", "email": "bo@example.com"}
        return Caller(
            admin.http, f"{tenant}/{signed(key, **usual | {'groups': ['staff']} | claims)}"
        )

    return holder


def rights(person):
    me = person.get("/api/me")
    return me["roles"], me["groups"]


def test_a_mapped_group_makes_an_approver_until_it_is_taken_away(
    admin, user, add_agent, provider, sign_in
):
    provider.person("ana", "staff", "treasury", "chess", email="Ana.O'Neil@Example.com")
    ana = sign_in("ana")
    assert ana.get("/api/me")["id"] == "ana.o+27neil@example.com"
    assert rights(ana) == (["user"], ["finance"])
    add_agent(call("pay", {"amount": 1}), [], call("pay", {"amount": 2}))
    admin.tool("pay")
    admin.post("/api/approval-policies", {"name": "money", "approvers": {"groups": ["finance"]}})
    admin.grant("pay", approvalPolicy="money")

    run = user.run()
    ana.approve(*ana.pending(run))
    assert user.ended(run)["status"] == "completed"

    (surface,) = user.pending(user.run(sessionId=run["sessionId"]))
    provider.person("ana", "staff", email="renamed@example.com")
    assert sign_in("ana").get("/api/me")["id"] == "ana.o+27neil@example.com"
    ana.approve(surface, expect=403)
    provider.person("ana", "treasury")
    assert sign_in("ana", expect=401)["code"] == "no_role"
    ana.get("/api/me", expect=401)
    changes = [e["data"] for e in admin.audit() if e["data"].get("id", "").startswith("ana")]
    assert [(c["spec"]["roles"], c["spec"]["groups"]) for c in changes] == [
        (["user"], ["finance"]),
        (["user"], []),
        ([], []),
    ]


def test_the_mappings_alone_decide_and_a_change_holds_at_once(admin, provider, sign_in):
    provider.person("cy", "platform")
    cy = sign_in("cy")
    assert rights(cy) == (["admin"], [])
    assert admin.items("/api/users/cy@example.com/tokens") == []

    admin.patch("/api/identity-providers/company", {"mappings": [], "defaultRoles": ["auditor"]})
    assert rights(cy) == (["auditor"], [])
    assert admin.patch("/api/users/cy@example.com", {"roles": ["admin"]})["warnings"]
    admin.post("/api/apply", {"resources": {"users": []}, "prune": True})
    assert rights(cy) == (["auditor"], [])
    masked = admin.patch("/api/identity-providers/company", {"clientSecret": "********"})
    assert masked["clientSecret"] == "********"
    sign_in("cy")

    admin.delete("/api/identity-providers/company")
    cy.get("/api/me", expect=401)


def test_nobody_takes_over_a_user_by_their_name(admin, provider, sign_in):
    admin.user("di@example.com", "admin")
    provider.person("di", "staff")
    assert sign_in("di", expect=403)["code"] == "user_not_linked"
    admin.patch("/api/users/di@example.com", {"identityProvider": "company"})
    di = sign_in("di")
    assert rights(di) == (["user"], [])

    provider.person("successor", "staff", email="di@example.com")
    assert sign_in("successor", expect=403)["code"] == "user_not_linked"
    for link in (None, "company"):
        admin.patch("/api/users/di@example.com", {"identityProvider": link})
    sign_in("successor")
    di.get("/api/me", expect=401)

    provider.person("unverified", "staff", email_verified=False)
    assert "Verify" in sign_in("unverified", expect=403)["detail"]
    provider.person("outsider")
    sign_in("outsider", expect=401)
    assert {u["id"] for u in admin.items("/api/users")} == {"admin", "di@example.com"}
    admin.patch("/api/users/admin", {"identityProvider": "company"}, expect=422)


def test_an_answer_counts_once_and_only_where_it_began(admin, provider, tenant, browser, sign_in):
    provider.connect(admin, "public", auth="none", name="Public")
    provider.person("ed", "staff")
    ed, other = Caller(browser(), None), Caller(browser(), None)
    answer = provider.answer(ed.http, tenant, "ed", "public", path="//runs?a=b")
    others = provider.answer(other.http, tenant, "ed", "public")
    cookies = dict(ed.http.cookies)

    Caller(browser(), None).post("/api/sign-in/finish", answer, expect=401)
    other.post("/api/sign-in/finish", answer, expect=401)
    ed.post("/api/sign-in/finish", answer | {"path": f"/sign-in/{tenant}/company"}, expect=401)
    ed.post("/api/sign-in/finish", answer | {"code": others["code"]}, expect=424)
    ed.post("/api/sign-in/finish", answer, headers={"X-Requested-With": ""}, expect=403)
    assert ed.post("/api/sign-in/finish", answer) == {"url": f"{admin.url}//runs?a=b"}
    other.http.cookies = cookies
    assert "invalid_grant" in other.post("/api/sign-in/finish", answer, expect=424)["detail"]

    assert "access_denied" in sign_in("nobody", expect=401)["detail"]
    admin.patch("/api/identity-providers/company", {"clientSecret": "wrong"})
    assert "invalid_client" in sign_in("ed", expect=424)["detail"]


def test_a_program_uses_the_providers_token(operator, admin, provider, tenant):
    client = provider.client(
        grant_types=["client_credentials"], response_types=[], redirect_uris=[]
    )
    provider.person(client[0], "staff", email=None)
    form = {"grant_type": "client_credentials", "resource": AUDIENCE}
    token = provider.http.post("/token", data=form, auth=client).json()["access_token"]
    admin.patch("/api/identity-providers/company", {"defaultRoles": ["service"]})
    program = Caller(admin.http, f"{tenant}/{token}")

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(rights, [program] * 4)) == [(["service", "user"], [])] * 4

    program.post("/api/sign-in-links", expect=403)
    elsewhere = operator.tenant().get("/api/me")["tenantId"]
    for wrong in (token, f"{elsewhere}/{token}"):
        Caller(admin.http, wrong).get("/api/me", expect=401)
    admin.patch("/api/identity-providers/company", {"audience": None})
    program.get("/api/me", expect=401)


def test_any_name_is_spelt_as_an_id(bearer):
    spellings = {"-k9": "_-k9", "_k9": "_k9", ".a": "_.a", "a~b": "a+7Eb", "émile": "_+C3+A9mile"}

    for name, id in spellings.items():
        assert bearer(sub=name, client_id=name, email=None).get("/api/me")["id"] == id
    for unusable in ("", "a" * 129, 7):
        assert "`userClaim`" in bearer(email=unusable).get("/api/me", expect=403)["detail"]


def test_only_a_sound_token_for_us_is_taken(admin, provider, tenant, bearer):
    now = int(time.time())
    assert rights(bearer(aud=["other", AUDIENCE], groups="staff")) == (["user"], [])
    header, payload, signature = bearer().token.partition("/")[2].split(".")
    claims = json.loads(base64.urlsafe_b64decode(payload + "=="))
    unsigned = base64.urlsafe_b64encode(b'{"alg":"none"}').decode().rstrip("=")
    public_as_secret = OctKey.import_key(provider.key.as_dict()["n"])
    forged = [
        f"{unsigned}.{payload}.",
        jwt.encode({"alg": "HS256", "kid": provider.key.kid}, claims, public_as_secret),
        f"{header}.{bearer(groups=['platform']).token.split('.')[1]}.{signature}",
        f"{header}.W10.{signature}",
        "eyJ.a.b",
    ]

    for caller in (
        *(Caller(admin.http, f"{tenant}/{token}") for token in forged),
        bearer(key=new_key()),
        bearer(aud="other"),
        bearer(iss=f"{provider.issuer}/other"),
        bearer(exp=now - 60),
        bearer(exp=None),
        bearer(nbf=now + 600),
        bearer(sub=None),
        bearer(sub=["bo"]),
    ):
        caller.get("/api/me", expect=401)
    bearer(_claim_names={"groups": "elsewhere"}).get("/api/me", expect=403)
    bearer(sub="new", email="").get("/api/me", expect=403)


def test_an_older_token_brings_no_group_back(admin, bearer):
    admin.patch("/api/identity-providers/company", {"groupsClaim": "realm.roles"})
    older = bearer(iat=int(time.time()) - 60, realm={"roles": ["platform"]})
    assert rights(older) == (["admin"], [])

    assert rights(bearer(realm={"roles": ["staff"]})) == (["user"], [])

    assert rights(older) == (["user"], [])


def test_keys_are_fetched_once_and_again_for_a_new_one(admin, provider, bearer):
    app, issuer = FastAPI(), SimpleNamespace(key=provider.key, fetches=0)

    @app.get("/.well-known/openid-configuration")
    @app.get("/alias/.well-known/openid-configuration")
    def endpoints():
        return {"issuer": url, "jwks_uri": f"{url}/keys"}

    @app.get("/keys")
    def keys():
        issuer.fetches += 1
        return {"keys": [issuer.key.as_dict(private=False)]}

    with serve_in_thread(app) as url:
        for name in ("", "/alias", "/missing"):
            provider.connect(admin, f"at{name[1:]}", name=f"At {name}", issuer=url + name)
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(rights, [bearer(iss=url)] * 4))
        assert issuer.fetches == 1
        issuer.key = new_key()
        rights(bearer(iss=url, key=issuer.key))
        assert issuer.fetches == 2
        bearer(iss=url).get("/api/me", expect=401)
        assert "must match" in bearer(iss=f"{url}/alias").get("/api/me", expect=424)["detail"]
        assert "404" in bearer(iss=f"{url}/missing").get("/api/me", expect=424)["detail"]
    rights(bearer(iss=url, key=issuer.key))


def test_an_issuer_elsewhere_needs_tls(admin):
    body = {"name": "plain", "issuer": "http://login.invalid", "clientId": "a"}
    assert "https://" in admin.post("/api/identity-providers", body, expect=422)["detail"]


def test_an_unverified_address_claims_nothing_that_was_prepared_for_its_owner(admin, bearer):
    admin.post("/api/users", {"id": "bo@example.com", "identityProvider": "company"})
    policy = {"name": "money", "approvers": {"users": ["cfo@example.com"]}}
    admin.post("/api/approval-policies", policy)

    for email in ("bo@example.com", "cfo@example.com"):
        for unverified in ({}, {"xms_edov": "0"}):
            impostor = bearer(sub="impostor", email=email, **unverified)
            assert impostor.get("/api/me", expect=403)["code"] == "email_unverified"

    assert bearer(xms_edov=True).get("/api/me")["id"] == "bo@example.com"
    assert rights(bearer(sub="cfo", email="cfo@example.com", email_verified=True))[0] == ["user"]


def test_only_accounts_of_the_hosted_domains_are_admitted(admin, bearer):
    google = {"name": "Google", "issuer": "https://accounts.google.com", "clientId": "a"}
    body = {"resources": {"identityProviders": [google | {"defaultRoles": ["user"]}]}}
    refused = admin.post("/api/apply", body | {"dryRun": True}, expect=422)
    assert "`hostedDomains`" in refused["detail"]
    admin.patch("/api/identity-providers/company", {"hostedDomains": ["Example.com"]})

    for outside in ({}, {"hd": "example.org"}):
        assert "hostedDomains" in bearer(**outside).get("/api/me", expect=403)["detail"]
    assert rights(bearer(hd="example.com")) == (["user"], [])

    admin.patch("/api/identity-providers/company", {"hostedDomains": ["example.org"]})
    assert admin.get("/api/users/bo@example.com")["roles"] == []


def test_a_stored_google_provider_without_domains_gives_no_default_role():
    issuer = "https://accounts.google.com"
    stored = IdentityProviderSpec(name="G", issuer=issuer, client_id="a", default_roles=["user"])

    assert stored.rights(ProviderClaims(issuer=issuer, groups=[], at=0)) == ([], [])


def test_tokens_and_keys_lapse_when_their_user_stops_signing_in(admin, add_agent, bearer, tables):
    add_agent([])
    tenant, month = admin.get("/api/me")["tenantId"], 31 * 86_400
    rights(bearer(iat=int(time.time()) - month))
    token = Caller(admin.http, admin.post("/api/users/bo@example.com/tokens")["token"])
    key = Caller(
        admin.http, admin.post("/api/agents/agent/keys", {"userId": "bo@example.com"})["token"]
    )
    with httpx.Client(base_url=admin.url, headers=PORTAL, timeout=WAIT) as http:
        browser = Caller(http, None)
        browser.post("/api/sign-in", {"token": token.token})
        assert rights(token) == rights(browser)
        for table in ("tokens", "agent_keys"):
            aged = f"update {table} set created_at = now() - interval '31 days'"
            tables.rows(f"{aged} where tenant_id = $1", tenant)

        for caller in (token, browser):
            assert caller.get("/api/me", expect=401)["code"] == "sign_in_lapsed"
    assert key.send("POST", "/mcp", {}).status_code == 401
    admin.get("/api/me")

    assert rights(bearer()) == rights(token)
    assert key.send("POST", "/mcp", {}).status_code != 401
