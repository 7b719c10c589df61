"""Fetches and caches identity providers' endpoints and keys, and verifies their tokens."""

import asyncio
import time
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import httpx
from joserfc import jws, jwt
from joserfc.errors import InvalidKeyIdError, JoseError
from joserfc.jwk import KeySet
from pydantic import BaseModel, ValidationError

from orchestrator.domain import json
from orchestrator.domain.errors import Unauthenticated, Unreachable
from orchestrator.identity.oidc.spec import SecureUrl
from orchestrator.infra.clients.address_guard import find_address_refusal
from orchestrator.infra.clients.responses import read_body

Claims = dict[str, Any]

TIMEOUT_SECONDS = 10
MAX_RESPONSE_BYTES = 2**20
CACHE_SECONDS = 600
# Anyone can send a token, so refetches after an unknown key or a failure are rate-limited.
REFETCH_PAUSE_SECONDS = 5
CLOCK_SKEW_SECONDS = 30

_SIGNATURES = jws.JWSRegistry(
    algorithms=[
        *(f"{family}{bits}" for family in ("RS", "PS", "ES") for bits in (256, 384, 512)),
        *("Ed25519", "EdDSA"),
    ],
    strict_check_header=False,
)
_MALFORMED = (JoseError, ValueError, TypeError, KeyError, AttributeError, RecursionError)


class Endpoints(BaseModel):
    issuer: str
    jwks_uri: SecureUrl
    authorization_endpoint: SecureUrl | None = None
    token_endpoint: SecureUrl | None = None
    userinfo_endpoint: SecureUrl | None = None
    token_endpoint_auth_methods_supported: list[str] = ["client_secret_basic"]


@dataclass
class _CachedIssuer:
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    published: tuple[Endpoints, KeySet] | None = None
    stale_at: float = 0
    paused_until: float = 0
    failure: str = ""


def provider_error(why: str) -> Unreachable:
    return Unreachable(
        f"The identity provider {why}. Try again, or tell an administrator.",
        code="identity_provider_failed",
    )


def unverified_claims(token: str) -> Claims:
    try:
        signed = jws.extract_compact(token.encode(), registry=_SIGNATURES)
        claims = json.parse(signed.payload)
    except _MALFORMED:
        claims = None
    if not isinstance(claims, dict):
        raise Unauthenticated("That token is not a well-formed JWT. Send it whole.")
    return claims


class Issuers:
    def __init__(self, http: httpx.AsyncClient):
        self._http = http
        self._known: defaultdict[str, _CachedIssuer] = defaultdict(_CachedIssuer)

    async def endpoints(self, issuer: str) -> Endpoints:
        return (await self._published(issuer))[0]

    async def verified(self, token: str, issuer: str, audience: str) -> Claims:
        expected = jwt.JWTClaimsRegistry(
            leeway=CLOCK_SKEW_SECONDS,
            iss={"essential": True, "value": issuer},
            aud={"essential": True, "value": audience},
            sub={"essential": True},
            iat={"essential": True},
            exp={"essential": True},
        )
        try:
            try:
                _, keys = await self._published(issuer)
                claims = jwt.decode(token, keys, registry=_SIGNATURES).claims
            except InvalidKeyIdError:
                _, keys = await self._published(issuer, for_new_key=True)
                claims = jwt.decode(token, keys, registry=_SIGNATURES).claims
        except _MALFORMED:
            raise Unauthenticated(f"That token is not signed by a key of {issuer}.") from None
        try:
            expected.validate(claims)
        except JoseError as error:
            raise Unauthenticated(
                f"That token is not valid: {error.description}. Get another from {issuer}."
            ) from None
        return claims

    async def ask(self, method: str, url: str, what: str, **options: Any) -> Claims:
        try:
            async with (
                asyncio.timeout(TIMEOUT_SECONDS),
                self._http.stream(method, url, **options) as response,
            ):
                if (body := await read_body(response, MAX_RESPONSE_BYTES)) is None:
                    raise provider_error(f"sent more than 1 MiB for {what}")
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError, TimeoutError) as error:
            if refusal := find_address_refusal(error):
                raise provider_error(f"may not be reached: {refusal}") from None
            raise provider_error(f"did not answer the request for {what}") from None
        try:
            answer = json.parse(body)
        except ValueError:
            answer = None
        match answer:
            case dict() if response.status_code == 200:
                return answer
            case {"error": str(code)}:
                raise provider_error(f"answered {code[:64]!r} to the request for {what}")
        raise provider_error(f"answered {response.status_code}, and not with {what}")

    async def _published(self, issuer: str, for_new_key: bool = False) -> tuple[Endpoints, KeySet]:
        known = self._known[issuer]
        if known.published and time.monotonic() < known.stale_at and not for_new_key:
            return known.published
        async with known.lock:
            is_wanted = for_new_key or time.monotonic() >= known.stale_at
            if is_wanted and time.monotonic() >= known.paused_until:
                try:
                    known.published, known.failure = await self._fetch(issuer), ""
                    known.stale_at = time.monotonic() + CACHE_SECONDS
                except Unreachable as error:
                    known.failure = error.detail
                if for_new_key or known.failure:
                    known.paused_until = time.monotonic() + REFETCH_PAUSE_SECONDS
            if known.published is None or time.monotonic() >= known.stale_at:
                raise Unreachable(known.failure, code="identity_provider_failed")
            return known.published

    async def _fetch(self, issuer: str) -> tuple[Endpoints, KeySet]:
        address = f"{issuer.rstrip('/')}/.well-known/openid-configuration"
        try:
            endpoints = Endpoints.model_validate(await self.ask("GET", address, "its endpoints"))
        except ValidationError as error:
            raise provider_error(f"publishes no usable `{error.errors()[0]['loc'][0]}`") from None
        if endpoints.issuer != issuer:
            raise provider_error(
                f"calls itself {endpoints.issuer[:200]!r}, which `issuer` must match"
            )
        published: Any = await self.ask("GET", endpoints.jwks_uri, "its keys")
        try:
            return endpoints, KeySet.import_key_set(published)
        except _MALFORMED:
            raise provider_error("publishes no usable key") from None
