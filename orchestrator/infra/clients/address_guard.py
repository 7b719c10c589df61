"""Enforces the outbound address rules at connection time, which also covers redirects."""

import asyncio
import socket
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from ipaddress import ip_address
from types import ModuleType
from typing import Any

from orchestrator.infra.clients.addresses import AddressRules

# An unresponsive address must leave time to try the host's other addresses.
_SECONDS_BEFORE_NEXT_ADDRESS = 2.0

_unreviewed: ContextVar[Collection[str]] = ContextVar("unreviewed", default=())


class AddressRefused(OSError):
    """The cause of a ConnectError when a rule refuses. Its message omits the address."""


def find_address_refusal(error: BaseException) -> AddressRefused | None:
    cause: BaseException | None = error
    while cause is not None:
        if isinstance(cause, AddressRefused):
            return cause
        cause = cause.__cause__ or cause.__context__
    return None


@contextmanager
def public_only(urls: Collection[str]) -> Iterator[None]:
    """Within the block, the hosts of these URLs are reached only at public addresses."""
    token = _unreviewed.set(urls)
    try:
        yield
    finally:
        _unreviewed.reset(token)


def endpoint_of(url: Any) -> tuple[str, int]:
    return url.raw_host.decode(), url.port or (443 if url.scheme == "https" else 80)


def _is_reviewed(request: Any, library: ModuleType) -> bool:
    for url in _unreviewed.get():
        with suppress(library.InvalidURL):  # An invalid URL cannot be requested anyway.
            if endpoint_of(library.URL(url)) == endpoint_of(request.url):
                return False
    return True


def guard(client: Any, spare: Any, library: ModuleType, rules: AddressRules) -> None:
    """Makes a client obey the address rules.

    `library` is httpx or httpx2. Neither has a public way to choose how a pool connects. `spare` is
    a second transport, for unreviewed addresses.
    """
    for transport, is_reviewed in ((client._transport, True), (spare, False)):
        pool = transport._pool
        pool._network_backend = _GuardedBackend(pool._network_backend, library, rules, is_reviewed)
    client._transport = _DirectTransport(client._transport, spare, library)
    for pattern, proxy in client._mounts.items():
        if proxy is not None:
            client._mounts[pattern] = _ProxyTransport(proxy, library, rules)


class _GuardedBackend:
    """Connects to the IP address that it checked, so a second DNS lookup cannot change it."""

    def __init__(self, backend: Any, library: ModuleType, rules: AddressRules, is_reviewed: bool):
        self._is_reviewed = is_reviewed
        self._backend = backend
        self._library = library
        self._rules = rules

    async def connect_tcp(self, host: str, port: int, **options: Any) -> Any:
        try:
            async with asyncio.timeout(options.pop("timeout")):
                *earlier, last = await self._permitted(host, port)
                for address in earlier:
                    with suppress(Exception):
                        return await self._backend.connect_tcp(
                            address, port, _SECONDS_BEFORE_NEXT_ADDRESS, **options
                        )
                return await self._backend.connect_tcp(last, port, None, **options)
        except TimeoutError as error:
            raise self._library.ConnectTimeout("") from error
        except (OSError, UnicodeError) as error:
            raise self._library.ConnectError(str(error)) from error

    async def _permitted(self, host: str, port: int) -> list[str]:
        objections = {
            address: self._rules.objection(host, port, address, is_reviewed=self._is_reviewed)
            for address in await _resolve(host)
        }
        if permitted := [address for address, objection in objections.items() if not objection]:
            return permitted
        raise AddressRefused(next(iter(objections.values())))


class _Transport:
    def __init__(self, *inner: Any):
        self._inner = inner

    async def aclose(self) -> None:
        for transport in self._inner:
            await transport.aclose()

    async def __aenter__(self) -> None:
        for transport in self._inner:
            await transport.__aenter__()

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()


class _DirectTransport(_Transport):
    """Keeps two pools, so an unreviewed request cannot reuse a connection that it may not open."""

    def __init__(self, reviewed: Any, unreviewed: Any, library: ModuleType):
        super().__init__(reviewed, unreviewed)
        self._library = library

    async def handle_async_request(self, request: Any) -> Any:
        reviewed, unreviewed = self._inner
        transport = reviewed if _is_reviewed(request, self._library) else unreviewed
        return await transport.handle_async_request(request)


class _ProxyTransport(_Transport):
    """A proxy resolves the name itself, so every address that we resolve must be permitted."""

    def __init__(self, transport: Any, library: ModuleType, rules: AddressRules):
        super().__init__(transport)
        self._transport = transport
        self._library = library
        self._rules = rules

    async def handle_async_request(self, request: Any) -> Any:
        (host, port), is_reviewed = endpoint_of(request.url), _is_reviewed(request, self._library)
        addresses: list[str | None] = [None]
        with suppress(OSError, UnicodeError):
            addresses = [*await _resolve(host)]
        for address in addresses:
            if objection := self._rules.objection(host, port, address, is_reviewed=is_reviewed):
                raise self._library.ConnectError(objection) from AddressRefused(objection)
        return await self._transport.handle_async_request(request)


async def _resolve(host: str) -> list[str]:
    with suppress(ValueError):
        return [str(ip_address(host))]
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return [str(address[0]) for *_, address in found]
