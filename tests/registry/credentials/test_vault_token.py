"""Keeping Vault's token alive, and reaching the active server through a standby."""

import httpx
import pytest

from orchestrator.registry.credentials.errors import VaultUnavailable
from orchestrator.registry.credentials.vault import Vault
from tests.registry.credentials.test_operated import VAULT_TOKEN
from tests.registry.credentials.test_operated import vault as vault
from tests.support.stack import WAIT


def create_token(vault, **options):
    made = vault.post("/v1/auth/token/create", json={"policies": ["default"], **options})
    return made.raise_for_status().json()["auth"]["client_token"]


def standby_of(active):
    """A client for which `standby.test` redirects every request, as a standby does."""

    def redirect(request):
        return httpx.Response(307, headers={"Location": active + request.url.raw_path.decode()})

    return httpx.AsyncClient(mounts={"all://standby.test": httpx.MockTransport(redirect)})


async def test_the_token_is_renewed_at_half_its_life(vault, caplog):
    token = create_token(vault, period="600s")

    async with standby_of(str(vault.base_url)) as http:
        assert await Vault("http://standby.test", token, "secret").renew_token(http) == 300

    found = vault.post("/v1/auth/token/lookup", json={"token": token}).json()["data"]
    assert found["last_renewal_time"]
    assert "Vault" not in caplog.text


@pytest.mark.parametrize(
    ("options", "warning"),
    [
        ({"ttl": "600s", "renewable": False}, "cannot be renewed"),
        ({"ttl": "600s", "type": "batch"}, "cannot be renewed"),
        ({"period": "600s", "explicit_max_ttl": "500s"}, "cannot be renewed"),
        ({"policies": ["other"], "no_default_policy": True}, "`default` policy"),
        (None, None),
    ],
)
async def test_a_token_that_will_run_out_is_reported(vault, caplog, options, warning):
    token = create_token(vault, **options) if options else VAULT_TOKEN

    async with httpx.AsyncClient(timeout=WAIT) as http:
        assert await Vault(str(vault.base_url), token, "secret").renew_token(http) > 60

    assert warning in caplog.text if warning else "Vault" not in caplog.text
    assert token not in caplog.text


async def test_a_standbys_redirect_is_followed_but_not_out_of_https_or_for_ever(vault):
    vault.post("/v1/secret/data/orchestrator/shop/KEY", json={"data": {"value": "found"}})

    async def read(url, active):
        async with standby_of(active) as http:
            return await Vault(url, VAULT_TOKEN, "secret").read(http, "shop", "KEY")

    assert await read("http://standby.test", str(vault.base_url)) == "found"
    for url, active in (("https://standby.test", str(vault.base_url)), ["http://standby.test"] * 2):
        with pytest.raises(VaultUnavailable, match="api_addr"):
            await read(url, active)
