"""Verifies that a request came from the agent's own orchestrator."""

import asyncio
import json
import os
import time
from collections.abc import Mapping
from ipaddress import IPv6Address, ip_address
from typing import Literal, TypeAlias

from joserfc import jwt
from joserfc.errors import InvalidKeyIdError, JoseError
from joserfc.jwk import KeySet, KeySetSerialization

from agentic_sdk.client.connection import Connection
from agentic_sdk.errors import AuthenticationError
from agentic_sdk.wire import PLATFORM_TOKEN_HEADER

_KEYS_LAST_SECONDS = 300
# This keeps invented key ids from causing a flood of requests to the orchestrator.
_LEAST_SECONDS_BETWEEN_FETCHES = 5


class TrustedPlatform:
    def __init__(
        self,
        url: str,
        *,
        tenant: str = "default",
        agent_id: str | None = None,
        keys: KeySetSerialization | None = None,
    ):
        """Pass `agent_id` if it differs from the agent's name.

        Pass `keys` to avoid fetching them.
        """
        self.url, self.tenant, self.agent_id = url.rstrip("/"), tenant, agent_id
        self._keys = KeySet.import_key_set(keys) if keys else KeySet([])
        self._has_fixed_keys = bool(keys)
        self._fetched_at = float("-inf")
        self._fetching = asyncio.Lock()

    async def verify(self, headers: Mapping[str, str], agent_name: str) -> str:
        """Returns the id of the run's user."""
        token = headers.get(PLATFORM_TOKEN_HEADER, "")
        expected = jwt.JWTClaimsRegistry(
            leeway=30,
            exp={"essential": True},
            sub={"essential": True},
            aud={"essential": True, "value": self.agent_id or agent_name},
            tenant={"essential": True, "value": self.tenant},
        )
        try:
            try:
                signed = jwt.decode(token, await self._fresh(_KEYS_LAST_SECONDS), ["Ed25519"])
            except InvalidKeyIdError:
                keys = await self._fresh(_LEAST_SECONDS_BETWEEN_FETCHES)
                signed = jwt.decode(token, keys, ["Ed25519"])
            expected.validate(signed.claims)
        except (JoseError, ValueError, TypeError) as error:
            raise AuthenticationError(
                f"This agent answers only its orchestrator, and X-Platform-Token does not show "
                f"that ({getattr(error, 'description', None) or 'it is missing or malformed'}).",
                code="unauthenticated",
                status=401,
            ) from None
        return str(signed.claims["sub"])

    async def _fresh(self, seconds: float) -> KeySet:
        async with self._fetching:
            if not self._has_fixed_keys and time.monotonic() - self._fetched_at > seconds:
                async with Connection(self.url, timeout=10) as platform:
                    self._keys = KeySet.import_key_set(await platform.get("/.well-known/jwks.json"))
                self._fetched_at = time.monotonic()
        return self._keys


OnlyFrom: TypeAlias = TrustedPlatform | Literal["anyone"] | None

NO_PLATFORM = (
    "An agent that other machines can reach answers only its orchestrator, and this one has not "
    "been told which that is. Set AGENTIC_PLATFORM_URL for it, or pass `only_from`."
)
_FORWARDED_HEADERS = ("forwarded", "x-forwarded-for", "x-real-ip")


class CallerCheck:
    """Verifies callers. By default it skips only local callers of an agent on loopback."""

    def __init__(self, only_from: OnlyFrom, host: str | None = None):
        """`host` is where the agent listens, if that is known."""
        if not (isinstance(only_from, TrustedPlatform) or only_from in (None, "anyone")):
            raise TypeError('`only_from` is a TrustedPlatform(url), or "anyone".')
        host = host or os.environ.get("AGENTIC_HOST") or "localhost"
        self._is_open = only_from == "anyone"
        self._trusts_loopback = only_from is None and _is_loopback(host)
        self.platform = only_from if isinstance(only_from, TrustedPlatform) else _from_environment()

    @property
    def refuses_all(self) -> bool:
        return not (self._is_open or self._trusts_loopback or self.platform)

    async def user_of(
        self, peer: str | None, headers: Mapping[str, str], agent_name: str
    ) -> str | None:
        """Returns the user's id, or None for an unchecked caller.

        `peer` is None on a Unix socket.
        """
        is_forwarded = any(name in headers for name in _FORWARDED_HEADERS)
        # Starlette's TestClient gives "testclient" as its address.
        is_local = not is_forwarded and (peer in (None, "testclient") or _is_loopback(peer or ""))
        if self._is_open or (self._trusts_loopback and is_local):
            return None
        if self.platform is None:
            raise AuthenticationError(NO_PLATFORM, code="unauthenticated", status=401)
        return await self.platform.verify(headers, agent_name)


def _from_environment() -> TrustedPlatform | None:
    if not (url := os.environ.get("AGENTIC_PLATFORM_URL", "").strip()):
        return None
    try:
        return TrustedPlatform(
            url,
            tenant=os.environ.get("AGENTIC_TENANT") or "default",
            agent_id=os.environ.get("AGENTIC_AGENT_ID"),
            keys=json.loads(os.environ.get("AGENTIC_PLATFORM_KEYS") or "null"),
        )
    except (JoseError, ValueError, TypeError, KeyError):
        raise ValueError(
            "AGENTIC_PLATFORM_KEYS must be the orchestrator's /.well-known/jwks.json, or be unset."
        ) from None


def _is_loopback(host: str) -> bool:
    try:
        address = ip_address(host)
    except ValueError:
        return host == "localhost"
    mapped = address.ipv4_mapped if isinstance(address, IPv6Address) else None
    return (mapped or address).is_loopback
