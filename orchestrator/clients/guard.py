"""Holds HTTP clients to the address rules where they connect, so redirects are held too."""

import asyncio
import socket
from contextlib import suppress
from ipaddress import ip_address
from types import ModuleType
from typing import Any

from orchestrator.clients.addresses import AddressRules

# An address that swallows packets must leave time for the host's others.
_SECONDS_BEFORE_NEXT_ADDRESS = 2.0


class AddressRefused(OSError):
    """The cause of a ConnectError. Its text does not quote the address."""


def refusal_behind(error: BaseException) -> AddressRefused | None:
    cause: BaseException | None = error
    while cause is not None:
        if isinstance(cause, AddressRefused):
            return cause
        cause = cause.__cause__ or cause.__context__
    return None


def guard(client: Any, library: ModuleType, rules: AddressRules) -> None:
    """`library` is httpx or httpx2. Neither has a public way to choose how a pool connects."""
    pool = client._transport._pool
    pool._network_backend = _Dialler(pool._network_backend, library, rules)
    for pattern, proxy in client._mounts.items():
        if proxy is not None:
            client._mounts[pattern] = _Proxied(proxy, library, rules)


class _Dialler:
    """Connects to the very address that it judged, so a second lookup cannot change it."""

    def __init__(self, backend: Any, library: ModuleType, rules: AddressRules):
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
        objections = {a: self._rules.objection(host, port, a) for a in await _resolve(host)}
        if permitted := [address for address, objection in objections.items() if not objection]:
            return permitted
        raise AddressRefused(next(iter(objections.values())))


class _Proxied:
    """A proxy looks the name up itself, so every address that it has here must be permitted."""

    def __init__(self, transport: Any, library: ModuleType, rules: AddressRules):
        self._transport = transport
        self._library = library
        self._rules = rules

    async def handle_async_request(self, request: Any) -> Any:
        host = request.url.raw_host.decode()
        port = request.url.port or (443 if request.url.scheme == "https" else 80)
        addresses: list[str | None] = [None]
        with suppress(OSError, UnicodeError):
            addresses = [*await _resolve(host)]
        for address in addresses:
            if objection := self._rules.objection(host, port, address):
                raise self._library.ConnectError(objection) from AddressRefused(objection)
        return await self._transport.handle_async_request(request)

    async def aclose(self) -> None:
        await self._transport.aclose()

    async def __aenter__(self) -> None:
        await self._transport.__aenter__()

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()


async def _resolve(host: str) -> list[str]:
    with suppress(ValueError):
        return [str(ip_address(host))]
    found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return [str(address[0]) for *_, address in found]
