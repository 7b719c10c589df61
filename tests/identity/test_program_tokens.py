"""Tokens that programs get with client credentials, in each provider's own form."""

import pytest

from orchestrator.identity.oidc.programs import client_id_of
from orchestrator.identity.oidc.spec import IdentityProviderSpec
from tests.identity.test_company_sign_in import bearer as bearer
from tests.identity.test_company_sign_in import provider as provider
from tests.identity.test_company_sign_in import rights
from tests.identity.test_company_sign_in import tenant as tenant

OBJECT = "5f0c1d52-7c0e-4a53-9d0b-3f6f1b7a2c11"
ENTRA = {"sub": OBJECT, "oid": OBJECT, "tid": "t", "roles": ["Runs.Start"]}
KEYCLOAK = {
    "sub": OBJECT,
    "azp": "billing",
    "typ": "Bearer",
    "email_verified": "false",
    "preferred_username": "service-account-billing",
    "clientHost": "10.0.0.7",
}
PROGRAMS = {
    "auth0": {"sub": "billing@clients", "azp": "billing", "gty": "client-credentials"},
    "auth0-rfc9068": {"sub": "billing@clients", "client_id": "billing"},
    "entra-v1": ENTRA | {"appid": "billing", "appidacr": "1", "ver": "1.0"},
    "entra-v2": ENTRA | {"azp": "billing", "azpacr": "1", "ver": "2.0"},
    "okta": {"sub": "billing", "cid": "billing", "scp": ["runs"], "ver": 1},
    "keycloak": KEYCLOAK | {"client_id": "billing"},
    "keycloak-20": KEYCLOAK | {"clientId": "billing"},
}
PEOPLE = {
    "auth0": {"sub": "auth0|1", "azp": "billing", "gty": "password"},
    "entra": ENTRA | {"sub": "pairwise", "azp": "billing", "scp": "Runs.Start"},
    "okta": {"sub": "billing", "cid": "billing", "uid": "00u1"},
    "keycloak": {"sub": "1", "azp": "billing", "preferred_username": "service-account-billing"},
    "rfc9068": {
        "sub": "1",
        "client_id": "billing",
        "preferred_username": "service-account-billing",
    },
}
BILLING = {"programs": [{"clientId": "billing", "roles": ["service"], "groups": ["batch"]}]}


@pytest.fixture
def program(bearer):
    return lambda **claims: bearer(**{"email": None, "groups": None} | claims)


@pytest.mark.parametrize("form", PROGRAMS)
def test_a_program_has_only_the_rights_that_it_was_given(admin, program, form):
    billing = program(**PROGRAMS[form])
    admin.patch("/api/identity-providers/company", {"defaultRoles": ["developer"]})
    assert "`programs`" in billing.get("/api/me", expect=401)["detail"]

    admin.patch("/api/identity-providers/company", BILLING)
    assert billing.get("/api/me")["id"] == "billing"
    assert rights(billing) == (["service"], ["batch"])

    admin.patch("/api/identity-providers/company", {"programs": []})
    assert billing.get("/api/me", expect=401)["code"] == "no_role"


@pytest.mark.parametrize("form", PEOPLE)
def test_a_person_who_uses_a_program_is_not_that_program(form):
    assert client_id_of(PEOPLE[form]) is None


def test_a_program_cannot_pass_for_a_person(admin, bearer, program):
    admin.patch("/api/identity-providers/company", BILLING | {"defaultRoles": ["user"]})
    admin.post("/api/users", {"id": "cfo@example.com", "identityProvider": "company"})
    assert rights(bearer(azp="billing")) == (["user"], [])

    with_address = program(**PROGRAMS["auth0"], email="cfo@example.com", email_verified=True)
    assert with_address.get("/api/me")["id"] == "billing"
    named = program(sub="cfo@example.com", client_id="cfo@example.com")
    assert named.get("/api/me")["id"] == "client:cfo@example.com"
    assert program(sub="bo", client_id="bo").get("/api/me", expect=403)["code"] == "user_not_linked"

    admin.patch("/api/identity-providers/company", {"userClaim": "preferred_username"})
    assert program(sub="ana", client_id="ana").get("/api/me")["id"] == "client:ana"
    assert bearer(sub="2", preferred_username="client:x").get("/api/me")["id"] == "client+3Ax"


def test_entras_version_1_issuer_counts_only_for_the_same_directory():
    issuer = "https://login.microsoftonline.com/d1/v2.0"

    spec = IdentityProviderSpec(name="Entra", issuer=issuer, client_id="a")

    assert spec.bearer_issuers == [issuer, "https://sts.windows.net/d1/"]
