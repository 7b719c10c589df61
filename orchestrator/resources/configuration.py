"""The one way that configuration changes: in order, checked as a whole, and versioned."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any, TypeVar

from sqlalchemy import bindparam, select, update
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
        self.stores = {resource.name: Store(resource, keyring) for resource in resources}
        for store in self.stores.values():
            for field, name in store.resource.references.items():
                self.stores[name].dependents.append((store, field))

    async def change(
        self, actor: Principal, write: Callable[[Change], Awaitable[T]], *, dry_run: bool = False
    ) -> tuple[T, Change]:
        looked_up: dict[str, Any] = {}
        while True:
            try:
                async with self._database.transaction() as tx:
                    change = Change(tx, actor, looked_up)
                    result = await self._write(change, write)
                    if dry_run:
                        await tx.rollback()
                return result, change
            except LookupNeeded as needed:
                looked_up[needed.key] = await needed.fetch()

    async def _write(self, change: Change, write: Callable[[Change], Awaitable[T]]) -> T:
        # The version's row lock puts a tenant's changes in single file.
        await change.tx.execute(
            insert(ConfigVersion)
            .values(tenant_id=change.tenant_id, version=0)
            .on_conflict_do_update(
                index_elements=["tenant_id"], set_={"tenant_id": change.tenant_id}
            )
        )
        result = await write(change)
        for rule in self._rules:
            await rule(change)
        if change.touched(*(n for n, s in self.stores.items() if s.resource.affects_decisions)):
            await change.tx.execute(
                update(ConfigVersion)
                .where(ConfigVersion.tenant_id == change.tenant_id)
                .values(version=ConfigVersion.version + 1)
            )
        return result


_VERSION = select(ConfigVersion.version).filter_by(tenant_id=bindparam("tenant"))


async def config_version(tx: Tx, tenant_id: str) -> int:
    return await tx.scalar(_VERSION, {"tenant": tenant_id}) or 0
