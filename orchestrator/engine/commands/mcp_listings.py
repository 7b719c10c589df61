"""Lists the resources and prompts that a caller of `/mcp` is granted, and routes a read of one.

A listing reads no content and is no call. It is made with the caller's own credentials, and obeys
grants, emergency stops and the guardrails on results.
"""

import asyncio
import time
from collections import OrderedDict
from dataclasses import dataclass, field, replace
from functools import cached_property

from sqlalchemy import Text, cast, select

from orchestrator.domain.calls import CallError, NotSent
from orchestrator.domain.guardrails import Stage
from orchestrator.domain.json import Json, JsonObject, compact
from orchestrator.domain.principals import Origin
from orchestrator.engine.calls import mcp_subscriptions
from orchestrator.engine.calls.tables import Call, CallResult, McpCall
from orchestrator.engine.commands.mcp_calls import Caller
from orchestrator.engine.commands.mcp_names import Namespace, Offer
from orchestrator.engine.runs.tables import Run
from orchestrator.governance.guardrails import screener, texts
from orchestrator.governance.guardrails.resources import applicable_guardrails
from orchestrator.governance.guardrails.screener import Screener
from orchestrator.governance.policy.snapshot import PolicyCache, PolicySnapshot
from orchestrator.identity import keys
from orchestrator.infra.audit import trail
from orchestrator.infra.clients.mcp import Catalog, Feature
from orchestrator.infra.db.database import Database
from orchestrator.registry.credentials.resolver import StaticScope
from orchestrator.registry.tools.catalogue import Catalogue
from orchestrator.registry.tools.readers import feature_of
from orchestrator.registry.tools.tables import Tool

LIST_SECONDS = 15
FRESH_SECONDS = 30
LINKING_CALLS = 200
"""A link can be read while the result that held it is among this many of the caller's latest."""
_REMEMBERED_BYTES = 64 * 2**20
_OVERHEAD_BYTES = 2000
NOT_FOUND, AMBIGUOUS = "not_found", "ambiguous_name"


class Unroutable(Exception):
    def __init__(self, code: str, message: str):
        super().__init__(message)
        self.code = code


@dataclass(frozen=True)
class Listing:
    """What one server offers to one caller."""

    entries: dict[Catalog, list[Json]] = field(default_factory=dict)
    problem: str | None = None
    """Why it cannot be listed. `entries` are then the last known, which only route reads."""
    code: str = CallError.TOOL_UNAVAILABLE
    made_at: float = field(default_factory=time.monotonic)

    @cached_property
    def size(self) -> int:
        return _OVERHEAD_BYTES + len(compact(list(self.entries.values())))

    @cached_property
    def offer(self) -> Offer:
        listed = [*self._names(Catalog.RESOURCES), *self._names(Catalog.PROMPTS)]
        return Offer(listed, self._names(Catalog.TEMPLATES))

    def _names(self, catalog: Catalog) -> list[str]:
        names = (e.get(catalog.key) for e in self.entries.get(catalog, ()) if isinstance(e, dict))
        return [name for name in names if isinstance(name, str)]


@dataclass(frozen=True)
class Route:
    reader: Tool
    name: str
    """The server's own name for it."""
    prefix: str
    """What the caller put before that."""


def readers_of(caller: Caller, feature: Feature) -> dict[str, Tool]:
    return {tool.server_name: tool for tool in caller.readers if feature_of(tool) is feature}


def namespace_of(feature: Feature, listings: dict[str, Listing]) -> Namespace:
    return Namespace(feature, {server: listing.offer for server, listing in listings.items()})


def scope_of(origin: Origin) -> StaticScope:
    return StaticScope(origin.tenant_id, origin.agent_id, origin.user_id, origin.owner_id)


class Listings:
    def __init__(
        self,
        database: Database,
        policy_cache: PolicyCache,
        catalogue: Catalogue,
        screener: Screener,
    ):
        self._database = database
        self._policy_cache = policy_cache
        self._catalogue = catalogue
        self._screener = screener
        self._known: OrderedDict[tuple[str, str], tuple[int, Listing]] = OrderedDict()
        """Keyed by caller and reader, so that nobody gets what was listed for another."""
        self._known_bytes = 0

    async def of(self, caller: Caller, feature: Feature, *, max_age: float) -> dict[str, Listing]:
        """Returns each granted server's listing. One that is younger than `max_age` is reused."""
        if not (readers := readers_of(caller, feature)):
            return {}
        snapshot, origin = await self.circumstances(caller)

        async def listing_of(reader: Tool) -> Listing:
            version, known = self._known.get((caller.id, reader.id), (None, Listing()))
            if version == snapshot.version and time.monotonic() - known.made_at < max_age:
                return known
            listing = await self._list(snapshot, origin, reader, feature)
            if listing.problem:
                listing = replace(listing, entries=known.entries)
            self._remember((caller.id, reader.id), snapshot.version, listing)
            return listing

        listings = await asyncio.gather(*map(listing_of, readers.values()))
        return dict(zip(readers, listings, strict=True))

    async def circumstances(self, caller: Caller) -> tuple[PolicySnapshot, Origin]:
        """Returns the configuration, and whom the caller acts for. A key has no run to name."""
        async with self._database.reading() as tx:
            snapshot = await self._policy_cache.current(tx, caller.tenant_id)
            if caller.key_digest is None:
                return snapshot, (await tx.get_one(Run, caller.id)).origin
            user = (await keys.require_valid(tx, caller.key_digest)).user_id
            return snapshot, Origin(caller.tenant_id, "", "", user, user, caller.chain)

    async def subscribe(self, caller: Caller, session: str, route: Route, run_id: str) -> None:
        """Subscribes to a resource. `run_id` has just read it, which proves that the caller may."""
        snapshot, origin = await self.circumstances(caller)
        server = snapshot.servers.get(name := route.reader.server_name)
        answer = server and await self._catalogue.takes_subscriptions(server, scope_of(origin))
        if answer is not True:
            cause = answer or "it does not announce changes to its resources"
            message = f"The MCP server {name!r} takes no subscription: {cause}."
            raise Unroutable(CallError.TOOL_UNAVAILABLE, message)
        async with self._database.transaction() as tx:
            await mcp_subscriptions.add(
                tx, session, route.prefix + route.name, run_id, route.prefix
            )

    async def unsubscribe(self, session: str, uri: str) -> None:
        async with self._database.transaction() as tx:
            await mcp_subscriptions.remove(tx, session, uri)

    def _remember(self, key: tuple[str, str], version: int, listing: Listing) -> None:
        if earlier := self._known.pop(key, None):
            self._known_bytes -= earlier[1].size
        self._known[key] = version, listing
        self._known_bytes += listing.size
        while self._known_bytes > _REMEMBERED_BYTES:
            _, (_, oldest) = self._known.popitem(last=False)
            self._known_bytes -= oldest.size

    async def _list(
        self, snapshot: PolicySnapshot, origin: Origin, reader: Tool, feature: Feature
    ) -> Listing:
        failed = f"The MCP server {reader.server_name!r} did not list its {feature.value}"
        if stop := snapshot.stop_for(origin.chain, reader.id):
            problem = f"{failed}: the emergency stop {stop.id!r} is in force."
            return Listing(problem=problem, code=CallError.DENIED)
        if (server := snapshot.servers.get(reader.server_name)) is None:
            return Listing(problem=f"{failed}: it is not registered.")
        entries = await self._catalogue.entries(server, feature, scope_of(origin), LIST_SECONDS)
        if isinstance(entries, NotSent):
            return Listing(problem=f"{failed}: {entries}")
        guardrails = applicable_guardrails(
            snapshot.guardrails, Stage.RESULTS, origin.chain, reader.key
        )
        if not guardrails:
            return Listing(entries)
        content = texts.content_texts(list(entries.values()))
        screened = await self._screener.screen(
            guardrails, Stage.RESULTS, origin, content, reader.key
        )
        if screened.hits:
            scope = trail.Scope(origin.tenant_id, origin.run_id or None, origin.root_run_id or None)
            async with self._database.transaction() as tx:
                screener.audit(tx, scope, screened.hits, reader.key)
        # Nobody can be asked about a listing, so what needs a review is withheld too.
        if hit := next((hit for hit in screened.hits if hit.action in ("block", "ask")), None):
            problem = f"{failed}: the guardrail {hit.guardrail!r} withholds the list."
            return Listing(problem=problem, code=CallError.BLOCKED)
        changes = screened.redactions
        return Listing({c: texts.replace_content_texts(e, changes) for c, e in entries.items()})

    async def route(self, caller: Caller, feature: Feature, name: str) -> Route:
        """Finds the one server that offered the name to this caller, or raises Unroutable."""
        readers = readers_of(caller, feature)
        links = await self._links(caller) if readers and feature is Feature.RESOURCES else set()
        for max_age in (FRESH_SECONDS, 0):
            listings = await self.of(caller, feature, max_age=max_age)
            names = namespace_of(feature, listings)
            readings = names.readings(name)
            if owners := [r for r in readings if r in links or r[1] in names.offers[r[0]]]:
                break
        if len(owners) > 1:
            choices = " or ".join(names.prefix(server) + own for server, own in owners)
            raise Unroutable(AMBIGUOUS, f"Several servers offer that. Ask for {choices}.")
        for server, own in owners:
            return Route(readers[server], own, name.removesuffix(own))
        if failed := [listings[server] for server, _ in readings if listings[server].problem]:
            raise Unroutable(failed[0].code, " ".join(str(each.problem) for each in failed))
        raise Unroutable(
            NOT_FOUND,
            f"No server whose {feature.value} are granted to this agent offers that. Use one "
            "that is listed, or ask an administrator for the grant.",
        )

    async def _links(self, caller: Caller) -> set[tuple[str, str]]:
        """Returns the links in the caller's latest results, each as its server and its URI."""
        latest = select(McpCall.run_id).filter_by(caller_id=caller.id)
        latest = latest.order_by(McpCall.made_at.desc()).limit(LINKING_CALLS)
        query = select(Call.tool_name, CallResult.result).join(CallResult)
        query = query.where(
            Call.run_id.in_(latest), cast(CallResult.result, Text).contains('"resource_link"')
        )
        async with self._database.reading() as tx:
            tools = (await self._policy_cache.current(tx, caller.tenant_id)).tools
            results = (await tx.execute(query)).all()
        return {
            (tools[name].server_name, block["uri"])
            for name, result in results
            for block in result.content
            if name in tools and _is_link(block)
        }


def _is_link(block: JsonObject) -> bool:
    return block.get("type") == "resource_link" and isinstance(block.get("uri"), str)
