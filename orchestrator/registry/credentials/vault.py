"""Reads credentials from Vault's key-value engine, version 2."""

import asyncio
from dataclasses import dataclass, field
from urllib.parse import quote

import httpx

from orchestrator.registry.credentials.errors import VaultUnavailable
from orchestrator.registry.credentials.tables import MAX_VALUE_LENGTH

# An admitted call must be sent within five seconds.
_SECONDS = 3


@dataclass(frozen=True)
class Vault:
    url: str
    token: str = field(repr=False)
    mount: str

    async def read(self, http: httpx.AsyncClient, tenant_id: str, key: str) -> str | None:
        path = f"orchestrator/{tenant_id}/{key}"
        url = f"{self.url.rstrip('/')}/v1/{quote(self.mount)}/data/{quote(path)}"
        named = f"{self.mount}/{path}"
        try:
            async with asyncio.timeout(_SECONDS):
                response = await http.get(url, headers={"X-Vault-Token": self.token})
            body = response.json()
        except (httpx.HTTPError, TimeoutError, ValueError):
            raise VaultUnavailable(
                f"Vault did not answer for {named}. Check that it runs at ORCHESTRATOR_VAULT_URL."
            ) from None
        match response.status_code, body:
            case 200, {"data": {"data": {"value": str(value)}}} if (
                0 < len(value.strip()) <= MAX_VALUE_LENGTH
            ):
                return value.strip()
            case 200, _:
                raise VaultUnavailable(
                    f"{named} in Vault needs a field `value` of 1 to {MAX_VALUE_LENGTH} characters."
                )
            # The secret was never written, or was deleted. A missing or version 1 mount gives a
            # different body.
            case 404, {"errors": []} | {"data": {"data": None}}:
                return None
        raise VaultUnavailable(
            f"Vault answered {response.status_code} for {named}. Check that it is unsealed, that "
            "ORCHESTRATOR_VAULT_MOUNT is a KV v2 engine, and that the token may read that path."
        )
