"""Addresses and tokens for Vertex AI, which serves both Gemini and Claude."""

import asyncio
import json
import time

from google.auth import crypt, jwt

from orchestrator.infra.clients.models.spec import VERTEX_ADDRESS, ModelFault, ModelSpec

_SCOPE = "https://www.googleapis.com/auth/cloud-platform"
_LIFETIME_SECONDS = 3600


def place_of(spec: ModelSpec) -> dict[str, str]:
    found = VERTEX_ADDRESS.fullmatch(spec.address.rstrip("/"))
    assert found
    return found.groupdict()


async def service_account_token(spec: ModelSpec, key: str) -> str | None:
    """Returns a bearer token if the key is a service account's JSON file, and otherwise None.

    Google accepts a token that the account signs itself. So no address in the file is contacted,
    and a file that would fetch an identity from this machine is refused.
    """
    if not key.lstrip().startswith("{"):
        return None
    try:
        return await asyncio.to_thread(_sign, key)
    except (ValueError, KeyError, TypeError):
        remedy = f"Set {spec.key_name} to an API key, or to a service account's JSON key file."
        raise ModelFault(spec, f"has a key that cannot be read. {remedy}") from None


def _sign(key: str) -> str:
    account, now = json.loads(key), int(time.time())
    email = account["client_email"]
    claims = {"iss": email, "sub": email, "scope": _SCOPE}
    signer = crypt.RSASigner.from_service_account_info(account)  # type: ignore[no-untyped-call]
    token: bytes = jwt.encode(signer, claims | {"iat": now, "exp": now + _LIFETIME_SECONDS})  # type: ignore[no-untyped-call]
    return token.decode()
