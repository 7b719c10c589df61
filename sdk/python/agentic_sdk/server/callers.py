"""Checking that a request came from the agent's own platform."""

import asyncio
import time
from collections.abc import Mapping

from joserfc import jwt
from joserfc.errors import InvalidKeyIdError, JoseError
from joserfc.jwk import KeySet

from agentic_sdk.client.connection import Connection
from agentic_sdk.errors import AuthenticationError
from agentic_sdk.wire import PLATFORM_TOKEN_HEADER

_KEYS_LAST_SECONDS = 300
# Made-up key ids must not turn into a stream of requests to the platform.
_LEAST_SECONDS_BETWEEN_FETCHES = 5


class TrustedPlatform:
    def __init__(self, url: str, *, tenant: str = "default", agent_id: str | None = None):
        """`agent_id` is needed where it is not the agent's name."""
        self.url, self.tenant, self.agent_id = url.rstrip("/"), tenant, agent_id
        self._keys = KeySet([])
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
                f"This agent answers only its platform, and X-Platform-Token does not show that "
                f"({getattr(error, 'description', None) or 'it is missing or malformed'}).",
                code="unauthenticated",
                status=401,
            ) from None
        return str(signed.claims["sub"])

    async def _fresh(self, seconds: float) -> KeySet:
        async with self._fetching:
            if time.monotonic() - self._fetched_at > seconds:
                async with Connection(self.url, timeout=10) as platform:
                    self._keys = KeySet.import_key_set(await platform.get("/.well-known/jwks.json"))
                self._fetched_at = time.monotonic()
        return self._keys
