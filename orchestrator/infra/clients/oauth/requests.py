"""Sends requests to discovered addresses, within limits and without following redirects."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl

import httpx

from orchestrator.domain import json
from orchestrator.domain.json import JsonObject
from orchestrator.infra.clients.address_guard import find_address_refusal, public_only
from orchestrator.infra.clients.http import http_client, needs_review
from orchestrator.infra.clients.oauth.errors import OAuthError, ProviderUnavailable
from orchestrator.infra.clients.oauth.models import Reach
from orchestrator.infra.clients.responses import read_body, retry_after

REQUEST_SECONDS = 10.0
MAX_RESPONSE_BYTES = 2**20
MAX_URL_LENGTH = 2048


@dataclass(frozen=True)
class Answer:
    status: int
    body: JsonObject = field(repr=False)
    """Without null and empty members. It is empty if the response is not an object or a form."""

    @property
    def is_success(self) -> bool:
        return httpx.codes.is_success(self.status)


def check_address(url: str, reach: Reach, what: str) -> None:
    """Refuses what the URL itself shows. Where a name leads is checked on connecting."""
    try:
        parsed = httpx.URL(url)
        is_valid = parsed.scheme in ("http", "https") and bool(parsed.host)
    except (httpx.InvalidURL, UnicodeError):
        is_valid = False
    if not is_valid or parsed.userinfo or len(url) > MAX_URL_LENGTH:
        raise OAuthError(f"The address of {what} is not a valid URL. Tell the server's operator.")
    if reach != "any" and parsed.scheme != "https":
        raise OAuthError(f"The address of {what} is not HTTPS. Tell the server's operator.")
    if reach == "public" and needs_review(url):
        raise _not_permitted(what)


def _not_permitted(what: str) -> OAuthError:
    return OAuthError(
        f"The address of {what} is not permitted. A public server may name only public addresses, "
        "unless ORCHESTRATOR_OUTBOUND_ALLOW lists them. Check that setting and "
        "ORCHESTRATOR_OUTBOUND_DENY."
    )


@asynccontextmanager
async def stream(method: str, url: str, what: str, **options: Any) -> AsyncIterator[httpx.Response]:
    try:
        async with (
            asyncio.timeout(REQUEST_SECONDS),
            http_client({"accept": "application/json"}) as client,
            client.stream(method, url, **options) as response,
        ):
            yield response
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError, TimeoutError) as error:
        if find_address_refusal(error):
            raise _not_permitted(what) from None
        raise ProviderUnavailable(
            f"There was no answer from {what} ({type(error).__name__}). Try again later."
        ) from None


async def send(method: str, url: str, reach: Reach, what: str, **options: Any) -> Answer:
    """`what` names the address in errors, as in "the provider's token endpoint"."""
    check_address(url, reach, what)
    with public_only([url] if reach == "public" else []):
        async with stream(method, url, what, **options) as response:
            status = response.status_code
            if response.is_server_error or status in (408, 429):
                raise ProviderUnavailable(
                    f"The answer from {what} was HTTP {status}. Try again later.",
                    retry_after=retry_after(response.headers),
                )
            content = await read_body(response, MAX_RESPONSE_BYTES)
    if content is None:
        raise OAuthError(f"The answer from {what} is larger than 1 MiB. Tell its operator.")
    body = _parse(content, response.headers.get("content-type", ""))
    return Answer(status, {name: value for name, value in body.items() if value not in (None, "")})


def _parse(content: bytes, content_type: str) -> JsonObject:
    with suppress(ValueError):
        if isinstance(parsed := json.parse(content), dict):
            return parsed
    if content_type.lower().startswith("application/x-www-form-urlencoded"):  # As GitHub's may be.
        with suppress(ValueError):
            return dict(parse_qsl(content.decode(), max_num_fields=100))
    return {}
