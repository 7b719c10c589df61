"""Opens outbound WebSockets, under the same address rules as HTTP requests."""

from typing import TYPE_CHECKING
from urllib.request import getproxies, proxy_bypass

import httpx

from orchestrator.infra.clients.http import dialler

if TYPE_CHECKING:
    from websockets.asyncio.client import ClientConnection

_OPEN_SECONDS = 10


async def open_websocket(url: str) -> "ClientConnection":
    from websockets.asyncio.client import connect

    parts = httpx.URL(url)
    is_secure = parts.scheme == "wss"
    host, port = parts.raw_host.decode(), parts.port or (443 if is_secure else 80)
    proxy = None if proxy_bypass(host) else getproxies().get("https" if is_secure else "http")

    async def open_at(address: str) -> "ClientConnection":
        if proxy:
            return await connect(url, proxy=proxy, close_timeout=1)
        return await connect(url, host=address, port=port, proxy=None, close_timeout=1)

    return await dialler().dial(host, port, _OPEN_SECONDS, open_at)
