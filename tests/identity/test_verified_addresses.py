"""Which providers' word on an e-mail address is enough to make a user of it."""

import pytest

from orchestrator.identity.oidc.accounts import read_provider_claims
from orchestrator.identity.oidc.spec import IdentityProviderSpec

ENTRA = "https://login.microsoftonline.com/tenant/v2.0"


@pytest.mark.parametrize(
    ("issuer", "user_claim", "claims", "is_created"),
    [
        (ENTRA, "email", {}, False),
        (ENTRA, "email", {"xms_edov": False}, False),
        (ENTRA, "email", {"xms_edov": True}, True),
        (ENTRA, "email", {"xms_edov": "1"}, True),
        (ENTRA, "oid", {}, True),
        ("https://sts.windows.net/tenant/", "email", {}, False),
        ("https://login.microsoftonline.us/tenant/v2.0", "email", {}, False),
        ("https://login.partner.microsoftonline.cn/tenant/v2.0", "email", {}, False),
        ("https://login.example.com", "email", {}, True),
    ],
)
def test_entra_must_have_verified_a_new_users_address(issuer, user_claim, claims, is_created):
    spec = IdentityProviderSpec(name="Company", issuer=issuer, client_id="a", user_claim=user_claim)

    vouched = read_provider_claims(spec, {"iat": 0, "email": "bo@example.com", **claims})

    assert spec.may_create_user(vouched) is is_created
