"""Watches, for one open stream, the resources that its client has subscribed to."""

import asyncio
import logging
from collections.abc import Callable
from functools import partial

from sqlalchemy import select

from orchestrator.domain import clock
from orchestrator.engine.calls import mcp_subscriptions
from orchestrator.engine.calls.mcp_subscriptions import Subscribed
from orchestrator.engine.calls.tables import Call
from orchestrator.engine.commands.mcp_calls import Caller
from orchestrator.engine.commands.mcp_listings import Listings, readers_of, scope_of
from orchestrator.engine.gateway.admit import caller_of
from orchestrator.engine.gateway.decide import reaches_policies
from orchestrator.engine.gateway.decision import Proposal
from orchestrator.engine.gateway.facts.gather import with_facts
from orchestrator.engine.runs.tables import Run
from orchestrator.governance.policy.snapshot import PolicySnapshot
from orchestrator.identity.tables import User
from orchestrator.infra.clients.mcp import Feature, McpServer
from orchestrator.infra.db.database import Database
from orchestrator.registry.credentials.resolver import StaticScope
from orchestrator.registry.tools.catalogue import Catalogue

logger = logging.getLogger(__name__)

_RETRY_SECONDS = 10


class ResourceUpdates:
    def __init__(self, database: Database, listings: Listings, catalogue: Catalogue, session: str):
        self._database = database
        self._listings = listings
        self._catalogue = catalogue
        self._session = session
        self._watches: dict[tuple[Subscribed, McpServer], asyncio.Task[None]] = {}
        self._updated: set[Subscribed] = set()

    async def take(self, caller: Caller, wake: Callable[[], None]) -> list[str]:
        """Watches the subscriptions that are still allowed, and returns the URIs that changed."""
        readers = {tool.key: tool for tool in readers_of(caller, Feature.RESOURCES).values()}
        held: dict[str, Subscribed] = {}
        wanted = set()
        if readers:
            async with self._database.reading() as tx:
                held = await mcp_subscriptions.of_session(tx, self._session)
        if held:
            snapshot, origin = await self._listings.circumstances(caller)
            for each in held.values():
                reader = readers.get(each.reader_name)
                server = reader and snapshot.servers.get(reader.server_name)
                if reader and server and not snapshot.stop_for(caller.chain, reader.id):
                    wanted.add((each, server))
                    if (each, server) not in self._watches:
                        watching = self._watch(each, server, scope_of(origin), wake)
                        self._watches[each, server] = asyncio.create_task(watching)
        for key in self._watches.keys() - wanted:
            self._watches.pop(key).cancel()
        updated, self._updated = self._updated, set()
        updated &= {each for each, _ in wanted}
        return sorted(
            [
                each.public_uri
                for run_id, each in held.items()
                if each in updated and await self._may_still_read(snapshot, run_id)
            ]
        )

    async def _may_still_read(self, snapshot: PolicySnapshot, run_id: str) -> bool:
        """Judges the subscription's read by today's grants and policies. Its approval stands."""
        async with self._database.reading() as tx:
            run = await tx.get(Run, run_id)
            call = await tx.scalar(select(Call).filter_by(run_id=run_id))
            if run is None or call is None:
                return False
            who = await caller_of(tx, run, await tx.get(User, (run.tenant_id, run.owner_id)))
            proposal = Proposal(call.tool_name, call.arguments, who, run.owner_id)
            proposal = await with_facts(tx, snapshot, proposal, run, call)
        tool = reaches_policies(snapshot, proposal)
        return tool is not None and proposal.evaluate_cedar(snapshot.engine, tool).allowed

    def close(self) -> None:
        for task in self._watches.values():
            task.cancel()

    async def _watch(
        self, subscribed: Subscribed, server: McpServer, who: StaticScope, wake: Callable[[], None]
    ) -> None:
        on_update = partial(self._note, subscribed, wake)
        was_failing = False
        while True:
            fault = await self._catalogue.watch(server, who, subscribed.uri, on_update)
            if fault and not was_failing:
                logger.warning("Updates from %r have stopped: %s", subscribed.reader_name, fault)
            await asyncio.sleep(clock.delay(_RETRY_SECONDS))
            if not (fault and was_failing):
                on_update()  # It may have changed in the gap.
            was_failing = fault is not None

    def _note(self, subscribed: Subscribed, wake: Callable[[], None]) -> None:
        self._updated.add(subscribed)
        wake()
