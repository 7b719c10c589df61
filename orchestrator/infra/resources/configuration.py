"""Runs every configuration change: serialised, validated as a whole, and versioned."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any, TypeVar

from sqlalchemy import bindparam, select
from sqlalchemy.dialects.postgresql import insert

from orchestrator.domain.principals import Principal
from orchestrator.infra.db.database import Database, Tx
from orchestrator.infra.db.prepared import Query
from orchestrator.infra.keyring import Keyring
from orchestrator.infra.resources.change import Change, LookupNeeded, Preempted
from orchestrator.infra.resources.queues import Queues, preemption_check
from orchestrator.infra.resources.resource import AnyResource
from orchestrator.infra.resources.store import Store
from orchestrator.infra.resources.tables import ConfigVersion

T = TypeVar("T")

Rule = Callable[[Change], Awaitable[None]]
"""A check across resources that runs after the writes. It raises a Problem to reject them all."""


class _RolledBack(Exception):
    """Ends a dry run's transaction, so that nothing that waits for its commit happens."""


class Configuration:
    def __init__(
        self,
        database: Database,
        keyring: Keyring,
        resources: Sequence[AnyResource],
        rules: Sequence[Rule],
    ):
        """List each resource after those that it refers to."""
        self._database = database
        self._rules = rules
        self._queues = Queues()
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
        may_revoke: bool = False,
        slow: bool = False,
    ) -> tuple[T, Change]:
        """Runs `write` in a transaction, one change at a time for each tenant.

        Urgent changes wait only for each other.

        An administrator's change that `may_revoke` preempts a dry run, which then starts again. A
        real change is never restarted, because it could restore what was revoked meanwhile. Unless
        it is `slow`, a revocation avoids the long-running pool, which may be exhausted.
        """
        preempts, tenant_id = may_revoke and actor.is_admin and not dry_run, actor.tenant_id
        queues = self._queues
        turn = queues.urgent if urgent else queues.preempting if preempts else queues.ordinary
        is_prompt = urgent or (preempts and not slow)
        database = self._database if is_prompt else self._database.long_running
        looked_up: dict[str, Any] = {}
        while True:
            try:
                async with turn(database, tenant_id) as tx:
                    check_preemption = preemption_check(tx, tenant_id) if dry_run else None
                    change = Change(tx, actor, looked_up, check_preemption=check_preemption)
                    result = await write(change)
                    for rule in self._rules:
                        await rule(change)
                    if dry_run:
                        raise _RolledBack
                    await self._raise_version(change)
                return result, change
            except _RolledBack:
                return result, change
            except LookupNeeded as needed:
                looked_up[needed.key] = await needed.fetch()
            except Preempted:
                await queues.wait_for_preempting(database, tenant_id)

    async def _raise_version(self, change: Change) -> None:
        """This runs last, because an urgent change also needs to lock the version row."""
        if change.touched(*(n for n, s in self.stores.items() if s.resource.affects_decisions)):
            await change.tx.flush()
            await change.tx.execute(
                insert(ConfigVersion)
                .values(tenant_id=change.tenant_id, version=1)
                .on_conflict_do_update(
                    index_elements=["tenant_id"], set_={"version": ConfigVersion.version + 1}
                )
            )


_VERSION = Query(select(ConfigVersion.version).filter_by(tenant_id=bindparam("tenant")))


async def config_version(tx: Tx, tenant_id: str) -> int:
    return await tx.assume(_VERSION, tenant=tenant_id) or 0
