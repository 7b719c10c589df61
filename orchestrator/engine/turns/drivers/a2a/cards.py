"""Fetches and caches agent cards, which say where and how to call an A2A agent."""

import asyncio
import time
from collections.abc import Mapping

import httpx

from orchestrator.domain.json import Json, JsonObject
from orchestrator.domain.segments import AgentFault
from orchestrator.engine.runs.tables import Run
from orchestrator.engine.turns.drivers.a2a import errors, wire
from orchestrator.engine.turns.drivers.a2a.client import (
    LOOKUP_SECONDS,
    A2aClient,
    Endpoint,
    open_response,
    read_json,
)
from orchestrator.engine.turns.drivers.metadata import GOVERNANCE

_PATHS = ("/.well-known/agent-card.json", "/.well-known/agent.json")
_OWN_MACHINE = ("localhost", "0.0.0.0", "::")
_CACHE_SECONDS = 30
_MAX_CARD_BYTES = 1024 * 1024


class _Interface(wire.WireModel):
    url: str
    protocol_binding: str | None = None
    transport: str | None = None
    protocol_version: str | None = None
    tenant: str | None = None


class _Card(wire.WireModel):
    supported_interfaces: list[_Interface] | None = None
    capabilities: JsonObject | None = None
    # A2A 0.3 uses these fields instead.
    url: str | None = None
    preferred_transport: str | None = None
    additional_interfaces: list[_Interface] | None = None


class AgentCards:
    def __init__(self, http: httpx.AsyncClient):
        self._http = http
        self._cache: dict[tuple[str, str, str], tuple[float, Endpoint]] = {}

    async def client_for(self, run: Run, a2a_url: str, headers: Mapping[str, str]) -> A2aClient:
        """Returns a client for the agent.

        Cards are cached per agent, because one URL may give each caller a card with its own
        `tenant`.
        """
        now, key = time.monotonic(), (run.tenant_id, run.agent_id, a2a_url)
        self._cache = {each: kept for each, kept in self._cache.items() if kept[0] > now}
        if (kept := self._cache.get(key)) is None:
            kept = self._cache[key] = now + _CACHE_SECONDS, await self.look_up(a2a_url, headers)
        return A2aClient(self._http, kept[1], headers)

    async def look_up(self, a2a_url: str, headers: Mapping[str, str]) -> Endpoint:
        base = httpx.URL(a2a_url)
        try:
            async with asyncio.timeout(LOOKUP_SECONDS):
                card = wire.read(_Card, await self._fetch(base, headers), "its card")
        except TimeoutError:
            raise errors.ConnectionLost("did not send its card in time") from None
        return _endpoint(base, card)

    async def _fetch(self, base: httpx.URL, headers: Mapping[str, str]) -> Json:
        for path in _PATHS:
            url = base.copy_with(path=base.path.rstrip("/").removesuffix(path) + path)
            async with open_response(self._http, url, headers) as response:
                if response.status_code != 404:
                    return await read_json(response, _MAX_CARD_BYTES)
        raise AgentFault(
            "agent_error",
            f"The agent has no card at {' or '.join(_PATHS)}. "
            "Set a2aUrl to the address under which its card lies.",
        )


def _endpoint(base: httpx.URL, card: _Card) -> Endpoint:
    main = [_Interface(url=card.url, transport=card.preferred_transport)] if card.url else []
    extensions = (card.capabilities or {}).get("extensions")
    is_governed = isinstance(extensions, list) and any(
        isinstance(each, dict) and each.get("uri") == GOVERNANCE for each in extensions
    )
    offered = [
        Endpoint(
            url=_resolved(base, each.url),
            is_legacy=not card.supported_interfaces or (each.protocol_version or "1")[0] == "0",
            streams=(card.capabilities or {}).get("streaming") is True,
            tenant=each.tenant,
            is_governed=is_governed,
        )
        for each in card.supported_interfaces or [*main, *(card.additional_interfaces or ())]
        if (each.protocol_binding or each.transport or "JSONRPC").upper() == "JSONRPC"
    ]
    if not offered:
        raise AgentFault("agent_error", "The agent's card offers no JSONRPC interface. Add one.")
    same_origin = [each for each in offered if _origin(each.url) == _origin(base)]
    if not same_origin:
        raise AgentFault(
            "agent_error",
            f"The agent's card points to {_origin(offered[0].url)}, but its a2aUrl is at "
            f"{_origin(base)}. Tokens and headers go to no other origin: correct one of the two.",
        )
    return min(same_origin, key=lambda each: each.is_legacy)


def _resolved(base: httpx.URL, url: str) -> httpx.URL:
    try:
        given = base.join(url)
    except (httpx.InvalidURL, ValueError):
        raise errors.malformed("its card holds an address that is not valid") from None
    if given.host not in _OWN_MACHINE or _origin(given) == _origin(base):
        return given
    # Frameworks write `http://localhost:8000` unless told otherwise, wherever the agent runs.
    folder = base.path.partition("/.well-known/")[0].rstrip("/")
    is_under = f"{given.path}/".startswith(f"{folder}/")
    return base.copy_with(path=given.path if is_under else folder + given.path)


def _origin(url: httpx.URL) -> str:
    return f"{url.scheme}://{url.netloc.decode()}"
