"""Checks that the public address leads to this deployment's API."""

from contextlib import suppress
from ipaddress import ip_address

import httpx

from orchestrator.domain.json import Json, parse
from orchestrator.infra.clients.mcp.http_responses import describe
from orchestrator.infra.clients.responses import read_body
from orchestrator.infra.keyring import Keyring
from orchestrator_cli.doctor.findings import Verdict, ok, sentence, wrong

REMEDY = (
    "Check that `orchestrator api` runs, that DNS and your proxy lead there, and check "
    "ORCHESTRATOR_PUBLIC_URL."
)
_MAX_BYTES = 65_536


async def check(
    public_url: str | None, http: httpx.AsyncClient, keyring: Keyring | None
) -> Verdict:
    if public_url is None:
        return wrong(
            "It is not set, so links and agents are sent to 127.0.0.1.",
            "Set ORCHESTRATOR_PUBLIC_URL to the address under which people reach the API.",
        )
    base, url = public_url.rstrip("/"), httpx.URL(public_url)
    if url.scheme == "http" and not _is_loopback(url.host):
        return wrong(
            f"{base} has no TLS, so tokens cross the network unencrypted.",
            "Put a proxy with TLS in front of the API, and give its https address in "
            "ORCHESTRATOR_PUBLIC_URL.",
        )
    try:
        status, published = await _get(http, f"{base}/.well-known/jwks.json")
        readiness, problem = await _get(http, f"{base}/readyz")
    except httpx.HTTPError as error:
        return wrong(sentence(describe(error, url)), REMEDY)
    keys = published.get("keys") if isinstance(published, dict) else None
    if not isinstance(keys, list) or not keys:
        return wrong(f"{base} answers HTTP {status}, and not as an orchestrator does.", REMEDY)
    ours = keyring.public_keys()["keys"] if keyring else None
    if isinstance(ours, list) and keys[0] not in ours:
        return wrong(
            f"The orchestrator at {base} has another secret key.",
            "Give every process the same ORCHESTRATOR_SECRET_KEY, and restart those that had "
            "another. If that is a different deployment, correct ORCHESTRATOR_PUBLIC_URL.",
        )
    # A proxy may keep /readyz to itself.
    if readiness >= 500:
        cause = problem.get("detail") if isinstance(problem, dict) else None
        return wrong(
            sentence(f"The API at {base} is not ready: {cause or f'HTTP {readiness}'}"),
            "Read its log, and check that it reaches PostgreSQL and Temporal.",
        )
    return ok(f"{base} leads to the API.")


async def _get(http: httpx.AsyncClient, url: str) -> tuple[int, Json]:
    async with http.stream("GET", url) as response:
        body = await read_body(response, _MAX_BYTES)
    with suppress(ValueError):
        return response.status_code, parse((body or b"").decode())
    return response.status_code, None


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
