"""Fetches access tokens, and caches them only in this process's memory.

Concurrent calls share one fetch. A token that is refused is replaced once.
"""

import asyncio
import base64
import re
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TypeVar
from urllib.parse import quote_plus, urlencode

import httpx

from orchestrator.domain.calls import NotSent, ResultLost, ResultTooLarge
from orchestrator.domain.json import Json, digest, parse
from orchestrator.infra.clients.mcp.transport import Delivery
from orchestrator.infra.templates import Template
from orchestrator.registry.connections.access import ConnectionAccess
from orchestrator.registry.credentials.resolver import CredentialScope
from orchestrator.registry.credentials.secrets import Secrets
from orchestrator.registry.tools.http.auth import Auth, ClientCredentials, TokenPlace
from orchestrator.registry.tools.http.rendering import RenderError, Request, render
from orchestrator.registry.tools.http.sending import HttpResponse, send

T = TypeVar("T")

MAX_TOKENS = 10_000
FETCH_SECONDS = 10.0
DEFAULT_LIFETIME_SECONDS = 3000
_MAX_RESPONSE_BYTES = 2**20
_TOKEN = re.compile(r"[!-~]([ -~]{0,16382}[!-~])?")


class TokenRefused(NotSent):
    """A fresh token was refused too, so fetching another will not help."""


@dataclass(frozen=True, repr=False)
class Token:
    value: str
    place: TokenPlace
    good_until: float

    def applied_to(self, request: Request) -> Request:
        in_header = self.place.location == "header"
        pattern = self.place.format or ("Bearer {token}" if in_header else "{token}")
        field = {self.place.name: pattern.replace("{token}", self.value).strip()}
        if in_header:
            return request.with_headers(field)
        joint = "&" if "?" in request.url else "?"
        return replace(request, url=request.url + joint + urlencode(field))


@dataclass(frozen=True)
class _NoToken:
    cause: str
    retry_after: float = 0


class Tokens:
    def __init__(self, client: httpx.AsyncClient, connections: ConnectionAccess):
        self.connections = connections
        """The tokens that people consented to, which are stored."""
        self._client = client
        self._fetches: dict[str, asyncio.Task[Token | _NoToken]] = {}
        """Ordered from least recently used. A failed fetch holds its cause."""

    async def using(
        self,
        auth: Auth,
        who: CredentialScope,
        secrets: Secrets,
        attempt: Callable[[Token], Awaitable[T]],
    ) -> T:
        """Calls `attempt` with a token. It reports a refusal by raising NotSent with the status."""
        # Credentials are read every time, so a token does not outlive the credential behind it.
        request = await _token_request(auth, secrets)
        key = digest([who.tenant_id, who.owner_id, who.user_id, auth.dump(), vars(request)])
        for _ in range(2):
            fetch = self._fetch_for(key, auth, request)
            token = await asyncio.shield(fetch)
            if isinstance(token, _NoToken):
                cause = f"no token could be fetched: {token.cause}"
                raise NotSent(cause, retry_after=token.retry_after)
            secrets.scrubber.remember(token.value)
            try:
                return await attempt(token)
            except NotSent as refusal:
                if refusal.status not in auth.refresh_on:
                    raise
                cause = str(refusal)
            # A concurrent call may have replaced it already.
            if self._fetches.get(key) is fetch:
                del self._fetches[key]
        raise TokenRefused(f"A new token was refused too: {cause}")

    def _fetch_for(self, key: str, auth: Auth, request: Request) -> asyncio.Task[Token | _NoToken]:
        fetch = self._fetches.pop(key, None)
        if fetch is None or _needs_refetch(fetch):
            fetch = asyncio.create_task(self._fetch(auth, request))
        self._fetches[key] = fetch
        if len(self._fetches) > MAX_TOKENS:
            del self._fetches[next(iter(self._fetches))]
        return fetch

    async def _fetch(self, auth: Auth, request: Request) -> Token | _NoToken:
        started = time.monotonic()
        try:
            answer = await send(
                self._client, request, Delivery(), FETCH_SECONDS, _MAX_RESPONSE_BYTES
            )
        except (NotSent, ResultLost) as fault:
            return _NoToken(str(fault))
        except ResultTooLarge:
            return _NoToken("the token endpoint's answer is larger than 1 MiB")
        token = _token_in(answer, auth, started)
        return _NoToken(token, answer.retry_after) if isinstance(token, str) else token


def _needs_refetch(fetch: asyncio.Task[Token | _NoToken]) -> bool:
    if not fetch.done():
        return False
    token = None if fetch.cancelled() or fetch.exception() else fetch.result()
    return not isinstance(token, Token) or token.good_until <= time.monotonic()


async def _token_request(auth: Auth, secrets: Secrets) -> Request:
    values = await secrets.values(auth.paths)
    try:
        request = render(auth.request, values)
    except RenderError as unfit:
        raise NotSent(f"no token could be fetched: {unfit}") from None
    if isinstance(auth, ClientCredentials) and auth.creds_location == "basic_header":
        # RFC 6749, 2.3.1: each half is form-encoded first.
        halves = (Template(half).text(values) for half in (auth.client_id, auth.client_secret))
        basic = base64.b64encode(":".join(map(quote_plus, halves)).encode()).decode()
        request = request.with_headers({"authorization": f"Basic {basic}"})
    return replace(request, headers={"accept": "application/json, */*;q=0.5", **request.headers})


def _token_in(answer: HttpResponse, auth: Auth, started: float) -> Token | str:
    """Returns the token or an error.

    The error never quotes the response, which may hold tokens that the scrubber does not know.
    """
    if not 200 <= answer.status < 300:
        return f"the token endpoint answered with {answer.status_line}; check `auth`"
    extract, document = auth.extract, None
    with suppress(ValueError):
        document = parse(answer.text)
    is_text = extract.response_format == "text"
    value = answer.text.strip() if is_text else _at(extract.token_path, document)
    if not isinstance(value, str) or not _TOKEN.fullmatch(value):
        where = "" if is_text else f" at {extract.token_path}"
        return f"the token endpoint's answer has no usable token{where}; check `auth`"
    stated = re.fullmatch(r"\d{1,12}(\.\d*)?", str(_at(extract.expires_path or "$", document)))
    lifetime = float(stated[0]) if stated else DEFAULT_LIFETIME_SECONDS
    # Expire it a little early, so that it does not expire in transit.
    seconds = auth.cache_ttl or lifetime - min(30, lifetime / 10)
    return Token(value, auth.apply, started + seconds)


def _at(json_path: str, document: Json) -> Json:
    steps = ".".join(["answer", *re.findall(r"[\w-]+", json_path)])
    return Template("{{" + steps + "}}").value({"answer": document})
