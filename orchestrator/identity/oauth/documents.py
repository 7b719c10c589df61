"""Fetches client ID metadata documents: a client's id is the HTTPS URL of its metadata."""

import asyncio
import json
import re
import time
from collections import OrderedDict
from urllib.parse import unquote

import httpx

from orchestrator.identity.oauth import addresses
from orchestrator.identity.oauth.clients import Client, invalid_metadata, read_metadata
from orchestrator.identity.oauth.errors import InvalidClient
from orchestrator.infra.clients.responses import read_body

MAX_BYTES = 16 * 1024
TIMEOUT_SECONDS = 5
MAX_CACHED = 500
MAX_CACHE_SECONDS = 3600
DEFAULT_CACHE_SECONDS = 300
# Looking up a slow name holds a thread that tool calls need too.
MAX_FETCHES = 4


def is_document_url(client_id: str) -> bool:
    return "://" in client_id


class ClientDocuments:
    def __init__(self, http: httpx.AsyncClient):
        """`http` must reach only public addresses."""
        self._http = http
        self._cache: OrderedDict[str, tuple[float, Client]] = OrderedDict()
        self._fetches = asyncio.Semaphore(MAX_FETCHES)

    async def get(self, url: str) -> Client:
        host = _host_of(url)
        until, client = self._cache.get(url, (0, None))
        if client is None or until <= time.monotonic():
            body, seconds = await self._fetch(url)
            client = _read(url, host, body)
            self._cache[url] = time.monotonic() + seconds, client
        self._cache.move_to_end(url)
        if len(self._cache) > MAX_CACHED:
            self._cache.popitem(last=False)
        return client

    async def _fetch(self, url: str) -> tuple[bytes, int]:
        # One message for every failure, so that a stranger learns nothing about our network.
        refusal = InvalidClient(
            "The client's metadata document could not be read. Its address must be public, and "
            f"answer with 200 and at most {MAX_BYTES // 1024} KiB within {TIMEOUT_SECONDS} s."
        )
        headers = {"Accept": "application/json"}
        try:
            async with (
                asyncio.timeout(TIMEOUT_SECONDS),
                self._fetches,
                self._http.stream("GET", url, headers=headers, follow_redirects=False) as response,
            ):
                if response.status_code != 200:
                    raise refusal
                if (body := await read_body(response, MAX_BYTES)) is None:
                    raise refusal
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError, TimeoutError):
            raise refusal from None
        return body, _cache_seconds(response.headers.get("cache-control", "").lower())


def _host_of(url: str) -> str:
    parts = addresses.parse_uri(url)
    segments = set(unquote(parts.path).split("/")) - {""} if parts else set()
    if parts and parts.scheme == "https" and segments and segments.isdisjoint({".", ".."}):
        return parts.netloc.lower()
    raise InvalidClient(
        "A `client_id` that is a URL must use HTTPS and have a path, with no dot segments, "
        "fragment or user name."
    )


def _read(url: str, host: str, body: bytes) -> Client:
    try:
        document = json.loads(body)
    except (ValueError, RecursionError):
        document = None
    if not isinstance(document, dict) or document.get("client_id") != url:
        raise invalid_metadata("The document must be a JSON object whose `client_id` is its URL.")
    # ChatGPT prefers one method, and lists the others that it can use.
    others = document.get("token_endpoint_auth_methods_supported")
    is_public = document.get("token_endpoint_auth_method") in (None, "none")
    if not (is_public or (isinstance(others, list) and "none" in others)):
        raise invalid_metadata("The document must allow the `token_endpoint_auth_method` none.")
    if "client_secret" in document:
        raise invalid_metadata("A public document must not hold a `client_secret`.")
    name, uris = read_metadata(document)
    return Client(url, name, uris, host=host)


def _cache_seconds(cache_control: str) -> int:
    if re.search(r"no-(store|cache)", cache_control):
        return 0
    max_age = re.search(r"max-age=(\d{1,10})", cache_control)
    return min(int(max_age[1]), MAX_CACHE_SECONDS) if max_age else DEFAULT_CACHE_SECONDS
