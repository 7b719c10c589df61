"""The client's base class, which sends requests, raises errors and pages through lists."""

import copy
import json as jsonlib
import ssl
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, Self, TypeAlias
from urllib.parse import quote

import httpx

from agentic_sdk.errors import BY_STATUS, ApiError, NotFoundError, PlatformError, UnreachableError

Params: TypeAlias = Mapping[str, str | float | None]
"""Query parameters. A value of None is left out."""

CONNECT_SECONDS = 5
LARGEST_PAGE = 1000
_USUAL_LIMITS = httpx.Limits(max_connections=100, max_keepalive_connections=20)
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


class Connection:
    _limits = _USUAL_LIMITS

    def __init__(self, url: str, token: str | None = None, *, timeout: float = 60):
        """`timeout` is how many seconds a request may be silent, in addition to any `wait`."""
        self._http = http_client(url, token, timeout, self._limits)
        self.url = str(self._http.base_url).rstrip("/")
        self._token = token
        self._timeout = timeout

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        await self._http.aclose()

    def _clone(self) -> Self:
        """Returns a copy with its own connections, because connections belong to one event loop."""
        clone = copy.copy(self)
        clone._http = http_client(self.url, self._token, self._timeout, self._limits)
        return clone

    async def get(self, path: str, *, params: Params | None = None) -> Any:
        return await self.request("GET", path, params=params)

    async def post(self, path: str, json: Any = None, *, params: Params | None = None) -> Any:
        return await self.request("POST", path, json=json, params=params)

    async def patch(self, path: str, json: Any) -> Any:
        return await self.request("PATCH", path, json=json)

    async def delete(self, path: str) -> Any:
        return await self.request("DELETE", path)

    async def request(
        self,
        method: str,
        path: str,
        *,
        json: Any = None,
        params: Params | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Any:
        """Returns the response's JSON, or None if it has no body."""
        if not path.startswith("/"):
            raise ValueError(f"A path starts with a slash, as in /api/runs; {path!r} does not.")
        query = without_none(params or {})
        with self._translate_network_errors():
            response = await self._http.request(
                method,
                path,
                params=query or None,
                # httpx's own encoder fails on a lone surrogate.
                content=None if json is None else jsonlib.dumps(json, allow_nan=False),
                headers={"Content-Type": "application/json", **(headers or {})},
                timeout=httpx.Timeout(
                    self._timeout + float(query.get("wait", 0)), connect=CONNECT_SECONDS
                ),
            )
        return self._json_of(response)

    def _json_of(self, response: httpx.Response) -> Any:
        if not response.is_success:
            raise self._api_error(response)
        try:
            return response.json() if response.content else None
        except ValueError:
            raise self._unexpected(response) from None

    async def paginate(
        self,
        path: str,
        *,
        params: Params | None = None,
        limit: int | None = None,
        page_size: int = LARGEST_PAGE,
    ) -> AsyncIterator[Any]:
        """Yields up to `limit` items of a list, fetching pages as they are needed."""
        cursor, left = None, limit
        while left is None or left > 0:
            size = min(left or page_size, page_size)
            page = await self.get(path, params={**(params or {}), "limit": size, "cursor": cursor})
            for item in page["items"]:
                yield item
            if not (cursor := page.get("nextCursor")):
                return
            left = None if left is None else left - len(page["items"])

    async def _list(self, path: str, params: Params, limit: int | None) -> list[Any]:
        return [item async for item in self.paginate(path, params=params, limit=limit)]

    @contextmanager
    def _translate_network_errors(self) -> Iterator[None]:
        try:
            yield
        except httpx.RequestError as error:
            cause = str(error).rstrip(".") or type(error).__name__
            raise UnreachableError(
                f"No answer from {self.url} ({cause}). Check the address, and that it is running.",
                code="unreachable",
            ) from error

    def _api_error(self, response: httpx.Response) -> ApiError:
        status = response.status_code
        with suppress(ValueError):
            match response.json():
                case {"code": str(code), "detail": str(detail)} as problem:
                    kind = BY_STATUS.get(status, ApiError)
                    return kind(detail, code=code, status=status, place=problem.get("place") or ())
        return self._unexpected(response)

    def _unexpected(self, response: httpx.Response) -> ApiError:
        return ApiError(
            f"{self.url} answered HTTP {response.status_code}, and not as an orchestrator does. "
            "Check the address, and any proxy in between.",
            code="unexpected_answer",
            status=response.status_code,
        )


def authorization(token: str | None) -> dict[str, str]:
    if token and not (token.isascii() and token.isprintable() and " " not in token):
        raise PlatformError(
            "The token holds a space or an unusual character. Copy it again.", code="bad_token"
        )
    return {"Authorization": f"Bearer {token}"} if token else {}


def http_client(
    url: str, token: str | None, timeout: float | None, limits: httpx.Limits = _USUAL_LIMITS
) -> httpx.AsyncClient:
    address = _address(url)
    return httpx.AsyncClient(
        base_url=address.copy_with(userinfo=b""),
        headers=authorization(token),
        limits=limits,
        timeout=httpx.Timeout(timeout, connect=CONNECT_SECONDS),
        # A proxy from the environment would see the token, and could not reach loopback anyway.
        trust_env=address.host not in _LOOPBACK,
        # Plain HTTP needs no roots, and a context without any trusts nobody.
        verify=_trusted_roots()
        if address.scheme == "https"
        else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT),
    )


@cache
def _trusted_roots() -> ssl.SSLContext:
    """Caches the root certificates, which load slowly. Each delegation has its own client."""
    return httpx.create_ssl_context()


def without_none(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def path_segment(id: str) -> str:
    """Quotes an id for use in a path. Slashes are refused, as servers decode %2F before routing."""
    if "/" in id or not id.strip("."):
        raise NotFoundError(f"Nothing has the id {id!r}.", code="not_found", status=404)
    return quote(id, safe="", errors="replace")


def _address(url: str) -> httpx.URL:
    with suppress(httpx.InvalidURL):
        address = httpx.URL(url)
        if address.scheme in ("http", "https") and address.host and (address.port or 0) < 2**16:
            return address
    raise PlatformError(
        "The orchestrator's URL must be a full address, such as http://localhost:4000.",
        code="bad_url",
    )
