"""Creates all outbound HTTP clients. They use httpx, except where a library requires httpx2."""

import logging
import ssl
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from http.cookiejar import CookieJar, DefaultCookiePolicy

import httpx
import httpx2

from orchestrator.infra.clients.address_guard import (
    Dialler,
    dial_with,
    endpoint_of,
    guard,
    is_private_host,
)
from orchestrator.infra.clients.addresses import AddressRules
from orchestrator.infra.clients.responses import ACCEPT_ENCODING

CONNECT_SECONDS = 5.0
# For proxies and models. httpx scans its whole idle pool on every request, so it is kept small.
IDLE_CONNECTIONS = 16
# uvicorn and Node close idle connections after 5 s. Stay below, so as not to reuse a closing one.
IDLE_SECONDS = 3.0

_rules = AddressRules()


def set_address_rules(rules: AddressRules) -> None:
    """Sets the address rules for every client that this process creates from now on."""
    global _rules
    _rules = rules


def origin_of(url: str) -> str:
    """Returns the URL's origin, or an empty string if httpx finds no host in it."""
    try:
        address = httpx.URL(url)
        return f"{address.scheme}://{address.netloc.decode()}" if address.host else ""
    except (httpx.InvalidURL, ValueError):
        return ""


def needs_review(url: str) -> bool:
    try:
        return _rules.needs_review(*endpoint_of(httpx.URL(url)))
    except httpx.InvalidURL:
        return True


async def is_private(url: httpx.URL) -> bool:
    return await is_private_host(*endpoint_of(url), _rules)


def dialler() -> Dialler:
    """Connects under the address rules, for protocols that have a client of their own."""
    return Dialler(httpx, _rules, is_reviewed=True)


@cache
def _tls() -> ssl.SSLContext:
    return httpx.create_ssl_context()


def _no_cookies() -> CookieJar:
    """Many users share a client, so one response's cookies must not reach the next request."""
    return CookieJar(DefaultCookiePolicy(allowed_domains=[]))


def http_client(
    headers: Mapping[str, str] | None = None, *, is_public_only: bool = False
) -> httpx.AsyncClient:
    """The client has no read timeout or size limit, so callers must apply their own."""
    from orchestrator.infra.clients.aiohttp_transport import AiohttpTransport  # Slow to load.

    limits = httpx.Limits(max_keepalive_connections=IDLE_CONNECTIONS, keepalive_expiry=IDLE_SECONDS)
    client = httpx.AsyncClient(
        headers={"accept-encoding": ACCEPT_ENCODING, **(headers or {})},
        verify=_tls(),
        cookies=_no_cookies(),
        timeout=httpx.Timeout(None, connect=CONNECT_SECONDS),
        limits=limits,
    )
    rules = replace(_rules, is_public_only=is_public_only)
    guard(client, lambda dialler: AiohttpTransport(dialler, _tls(), IDLE_SECONDS), httpx, rules)
    return client


def _log_origin_only(record: logging.LogRecord) -> bool:
    """Both libraries log each request's URL, which may hold a key in its path or query."""
    if isinstance(record.args, tuple):
        record.args = tuple(
            f"{arg.scheme}://{arg.netloc.decode()}"
            if isinstance(arg, httpx.URL | httpx2.URL)
            else arg
            for arg in record.args
        )
    return True


logging.getLogger("httpx").addFilter(_log_origin_only)
logging.getLogger("httpx2").addFilter(_log_origin_only)


def model_http_client() -> httpx2.AsyncClient:
    """Creates the client for model providers, because Pydantic AI requires httpx2."""
    limits = httpx2.Limits(
        max_keepalive_connections=IDLE_CONNECTIONS, keepalive_expiry=IDLE_SECONDS
    )
    client = httpx2.AsyncClient(
        verify=_tls(),
        cookies=_no_cookies(),
        timeout=httpx2.Timeout(None, connect=CONNECT_SECONDS),
        limits=limits,
    )

    def transport_for(dialler: Dialler) -> object:
        return dial_with(httpx2.AsyncHTTPTransport(verify=_tls(), limits=limits), dialler)

    guard(client, transport_for, httpx2, _rules)
    return client
