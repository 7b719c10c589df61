"""The one way that configuration changes: in order, checked as a whole, and versioned."""

import asyncio
import hashlib
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from sqlalchemy import bindparam, select
from sqlalchemy.dialects.postgresql import insert

from orchestrator.db.database import Database, Tx
from orchestrator.domain.people import Principal
from orchestrator.keyring import Keyring
from orchestrator.resources.change import Change, LookupNeeded
from orchestrator.resources.resource import AnyResource
from orchestrator.resources.store import Store
from orchestrator.resources.tables import ConfigVersion

T = TypeVar("T")

Rule = Callable[[Change], Awaitable[None]]
"""Runs after the writes, for what spans resources. It raises a Problem to refuse them all."""


class Configuration:
    def __init__(
        self,
        database: Database,
        keyring: Keyring,
        resources: Sequence[AnyResource],
        rules: Sequence[Rule],
    ):
        """A resource is listed after those that it refers to."""
        self._database = database
        self._rules = rules
        self._queues: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self.stores = {resource.name: Store(resource, keyring) for resource in resources}
        for store in self.stores.values():
            for field, name in store.resource.references.items():
                self.stores[name].dependents.append((store, field))

    async def change(
        self,
        actor: Principal,
        write: Callable[[Change], Awaitable[T]],
        *,
        dry_run: bool = False,
        urgent: bool = False,
    ) -> tuple[T, Change]:
        """A tenant's changes take turns. Urgent ones wait only for each other."""
        queue = f"{'urgent' if urgent else 'ordinary'} changes of {actor.tenant_id}"
        # Deleting a user rewrites all their runs, and other changes wait for their turn behind it.
        database = self._database if urgent else self._database.long_running
        looked_up: dict[str, Any] = {}
        while True:
            try:
                async with self._turn_in(queue, database) as tx:
                    change = Change(tx, actor, looked_up)
                    result = await write(change)
                    for rule in self._rules:
                        await rule(change)
                    await (tx.rollback() if dry_run else self._raise_version(change))
                return result, change
            except LookupNeeded as needed:
                looked_up[needed.key] = await needed.fetch()

    @asynccontextmanager
    async def _turn_in(self, queue: str, database: Database) -> AsyncIterator[Tx]:
        # Waiting in the process first keeps a long queue from using up the pool's connections.
        async with (
            self._queues.setdefault(queue, asyncio.Lock()),
            database.transaction() as tx,
        ):
            await tx.lock(int.from_bytes(hashlib.sha256(queue.encode()).digest()[:8], signed=True))
            yield tx

    async def _raise_version(self, change: Change) -> None:
        """Comes last, because an urgent change needs the version's row too."""
        if change.touched(*(n for n, s in self.stores.items() if s.resource.affects_decisions)):
            await change.tx.flush()
            await change.tx.execute(
                insert(ConfigVersion)
                .values(tenant_id=change.tenant_id, version=1)
                .on_conflict_do_update(
                    index_elements=["tenant_id"], set_={"version": ConfigVersion.version + 1}
                )
            )


_VERSION = select(ConfigVersion.version).filter_by(tenant_id=bindparam("tenant"))


async def config_version(tx: Tx, tenant_id: str) -> int:
    return await tx.scalar(_VERSION, {"tenant": tenant_id}) or 0
