"""Reads credentials from Vault's key-value engine, version 2, and renews our token."""

import asyncio
import logging
from dataclasses import dataclass, field
from urllib.parse import quote

import httpx

from orchestrator.domain.json import Json
from orchestrator.registry.credentials.errors import VaultUnavailable
from orchestrator.registry.credentials.tables import MAX_VALUE_LENGTH

logger = logging.getLogger(__name__)

# An admitted call must be sent within five seconds.
_SECONDS = 3
_MAX_REDIRECTS = 3
_RETRY_SECONDS = 5
_REFUSED_RETRY_SECONDS = 300
_LONGEST_PAUSE_SECONDS = 3600


@dataclass(frozen=True)
class Vault:
    url: str
    token: str = field(repr=False)
    mount: str

    async def read(self, http: httpx.AsyncClient, tenant_id: str, key: str) -> str | None:
        path = f"orchestrator/{tenant_id}/{key}"
        named = f"{self.mount}/{path}"
        status, body = await self._ask(http, "GET", f"{self.mount}/data/{path}", named)
        match status, body:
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
            f"Vault answered {status} for {named}. Check that it is unsealed, that "
            "ORCHESTRATOR_VAULT_MOUNT is a KV v2 engine, and that the token has not expired and "
            "may read that path."
        )

    async def keep_token_alive(self, http: httpx.AsyncClient) -> None:
        await asyncio.sleep(await self.renew_token(http))

    async def renew_token(self, http: httpx.AsyncClient) -> float:
        """Returns the seconds until the next renewal is due."""
        try:
            status, body = await self._ask(http, "POST", "auth/token/renew-self", "the token")
            if status == 400:  # It is not renewable, which is harmless if it never expires.
                status, body = await self._ask(http, "GET", "auth/token/lookup-self", "the token")
        except VaultUnavailable as error:
            logger.warning("Vault's token was not renewed. %s", error.detail)
            return _RETRY_SECONDS
        match status, body:
            case 200, {"auth": {"lease_duration": int(seconds)}}:
                if "max_ttl" in str(body.get("warnings")):
                    _warn_of_expiry(seconds)
                return max(1, min(seconds / 2, _LONGEST_PAUSE_SECONDS))
            case 200, {"data": {"ttl": int(seconds)}}:
                if seconds:
                    _warn_of_expiry(seconds)
                return _LONGEST_PAUSE_SECONDS
        logger.warning(
            "Vault answered %d when asked to renew its token. Check that it is unsealed, and that "
            "ORCHESTRATOR_VAULT_TOKEN has not expired and has Vault's `default` policy.",
            status,
        )
        return _REFUSED_RETRY_SECONDS if status == 403 else _RETRY_SECONDS

    async def _ask(
        self, http: httpx.AsyncClient, method: str, path: str, named: str
    ) -> tuple[int, Json]:
        """Follows a standby's redirect to the active server, but never from HTTPS to HTTP."""
        try:
            url = httpx.URL(f"{self.url.rstrip('/')}/v1/{quote(path)}")
            async with asyncio.timeout(_SECONDS):
                for _ in range(_MAX_REDIRECTS + 1):
                    response = await http.request(
                        method, url, headers={"X-Vault-Token": self.token}
                    )
                    if response.status_code != 307:
                        return response.status_code, response.json()
                    active = url.join(response.headers["location"])
                    if active.scheme not in ("https", url.scheme):
                        break
                    url = active
        except (httpx.HTTPError, httpx.InvalidURL, TimeoutError, ValueError, KeyError):
            raise VaultUnavailable(
                f"Vault did not answer for {named}. Check that it runs at ORCHESTRATOR_VAULT_URL."
            ) from None
        raise VaultUnavailable(
            f"Vault redirected the request for {named} in a circle, or from HTTPS to HTTP. "
            "Check `api_addr` on its servers."
        )


def _warn_of_expiry(seconds: int) -> None:
    logger.warning(
        "Vault's token expires in %d s and cannot be renewed beyond that. Set "
        "ORCHESTRATOR_VAULT_TOKEN to a periodic one, from `vault token create -period=24h`.",
        seconds,
    )
