"""Enforces the outbound address rules at connection time, which also covers redirects."""

import asyncio
import os
import socket
from collections.abc import Awaitable, Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from ipaddress import ip_address
from types import ModuleType
from typing import Any, TypeVar

from orchestrator.infra.clients.addresses import AddressRules

T = TypeVar("T")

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


def guard(
    client: Any, transport_for: Callable[["Dialler"], Any], library: ModuleType, rules: AddressRules
) -> None:
    """Makes a client obey the address rules. `library` is httpx or httpx2.

    The transport is replaced afterwards, since a client that is given one ignores proxy settings.
    """
    reviewed, unreviewed = (transport_for(Dialler(library, rules, it)) for it in (True, False))
    client._transport = _DirectTransport(reviewed, unreviewed, library)
    for pattern, proxy in client._mounts.items():
        if proxy is not None:
            client._mounts[pattern] = _ProxyTransport(proxy, library, rules)


def dial_with(transport: Any, dialler: "Dialler") -> Any:
    """Makes one of httpx2's own transports use the dialler, for which it has no public way."""
    transport._pool._network_backend = _Backend(transport._pool._network_backend, dialler)
    return transport


class _Backend:
    def __init__(self, backend: Any, dialler: "Dialler"):
        self._backend = backend
        self._dialler = dialler

    async def connect_tcp(self, host: str, port: int, **options: Any) -> Any:
        seconds = options.pop("timeout")
        return await self._dialler.dial(
            host, port, seconds, lambda to: self._backend.connect_tcp(to, port, None, **options)
        )


class Dialler:
    """Connects to the IP address that it checked, so a second DNS lookup cannot change it."""

    def __init__(self, library: ModuleType, rules: AddressRules, is_reviewed: bool):
        self._is_reviewed = is_reviewed
        self._library = library
        self._rules = rules

    async def dial(
        self, host: str, port: int, seconds: float | None, open_at: Callable[[str], Awaitable[T]]
    ) -> T:
        with self.translating_errors():
            async with asyncio.timeout(seconds):
                *earlier, last = await self._permitted(host, port)
                for address in earlier:
                    with suppress(Exception):
                        async with asyncio.timeout(_SECONDS_BEFORE_NEXT_ADDRESS):
                            return await open_at(address)
                return await open_at(last)

    @contextmanager
    def translating_errors(self) -> Iterator[None]:
        try:
            yield
        except TimeoutError as error:
            raise self._library.ConnectTimeout("") from error
        except ConnectionError as error:  # Its own message may hold the address.
            cause = os.strerror(error.errno) if error.errno else "The connection was lost"
            raise self._library.ConnectError(cause) from error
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


async def is_private_host(host: str, port: int, rules: AddressRules) -> bool:
    """Whether the host has no public address, and its form or the allow list bears that out.

    A lookup does not suffice, since the owner of a public name chooses each answer.
    """
    try:
        addresses = await _resolve(host)
    except (OSError, UnicodeError):
        return False
    if any(ip_address(address).is_global for address in addresses):
        return False
    is_evident = AddressRules().needs_review(host, port)
    return is_evident or not any(
        rules.objection(host, port, address, is_reviewed=False) for address in addresses
    )


async def _resolve(host: str) -> list[str]:
    with suppress(ValueError):
        return [str(ip_address(host))]
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return [str(address[0]) for *_, address in found]
