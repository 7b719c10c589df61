"""Undoes the configuration that a release made for its version, unless it is promoted.

The version needs those rights during the release in order to be evaluated.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace

from sqlalchemy import select

from orchestrator.domain.json import JsonObject
from orchestrator.identity.tenants import system_in
from orchestrator.infra.resources.change import Change
from orchestrator.infra.resources.resource import in_tenant
from orchestrator.infra.resources.store import Store
from orchestrator.infra.resources.tables import ResourceRow
from orchestrator.registry.agents.tables import Agent
from orchestrator.releases.pipeline import queries
from orchestrator.releases.pipeline.tables import Provision, Release, ReleaseStatus

# New tools and skills stay. They do nothing until an agent is given them, and another agent may be
# using them by then.
_DELETED = ("grants", "delegates", "skillAssignments")
_RESTORED = ("grants", "tools", "skills")
# Policies written since the release began were validated against the new schema.
_NOT_RESTORED = "inputSchema"

Snapshot = Mapping[tuple[str, str], JsonObject]


async def snapshot(change: Change, stores: Mapping[str, Store], kinds: Collection[str]) -> Snapshot:
    return {
        (kind, row.id): row.spec.dump()
        for kind in _RESTORED
        if kind in kinds
        for row in await change.tx.scalars(in_tenant(stores[kind].resource.table, change.tenant_id))
    }


async def provisions_in(
    change: Change, stores: Mapping[str, Store], before: Snapshot
) -> list[Provision]:
    """Returns the changes made so far that must be undone if the release fails."""
    provisions = []
    for outcome in change.outcomes:
        kind, id = outcome.resource, outcome.id
        is_new = kind in _DELETED and outcome.action in ("created", "approved")
        is_changed = outcome.action == "updated" and (kind, id) in before
        if (is_new or is_changed) and (row := await _row(change, stores[kind], id)):
            old, asked = before.get((kind, id), {}), row.spec.dump() | (row.requested_change or {})
            keys = [k for k in old | asked if old.get(k) != asked.get(k) and k != _NOT_RESTORED]
            changes = None if is_new else {key: (old.get(key), asked.get(key)) for key in keys}
            provisions.append(
                Provision(resource=kind, id=id, created_at=row.created_at, changes=changes)
            )
    return provisions


@dataclass(frozen=True)
class Withdrawal:
    stores: Callable[[], Mapping[str, Store]]

    async def after_failure(self, change: Change) -> None:
        if ids := [outcome.id for outcome in change.outcomes if outcome.resource == "releases"]:
            ended = select(Release).where(Release.id.in_(ids), Release.finished_at.is_not(None))
            for release in list(await change.tx.scalars(ended)):
                if release.status is not ReleaseStatus.PROMOTED:
                    await self._withdraw(change, release)

    async def before_change(self, change: Change, agent: Agent) -> None:
        """Changing the agent fails its release.

        Withdrawing first lets the change request the same rights itself.
        """
        if release := await queries.in_progress(change.tx, agent):
            await self._withdraw(change, release)

    async def _withdraw(self, change: Change, release: Release) -> None:
        by_system = replace(change, actor=system_in(change.tenant_id), warnings=[])
        provisions, release.provisions = release.provisions, []
        for provision in reversed(provisions):
            store = self.stores()[provision.resource]
            row = await _row(change, store, provision.id)
            if row is None or row.created_at != provision.created_at:
                continue
            if provision.changes is None:
                await store.delete(by_system, row)
            else:
                await store.patch(by_system, row.id, _restoring(row, provision))


def _restoring(row: ResourceRow, provision: Provision) -> JsonObject:
    """Returns the patch that undoes a provision. A field that was changed again is left alone."""
    current, changes = row.spec.dump(), provision.changes or {}
    fields = {key: old for key, (old, asked) in changes.items() if current.get(key) == asked}
    is_own_request = (row.requested_change or {}).keys() <= changes.keys()
    return fields | ({"requestedChange": None} if is_own_request else {})


async def _row(change: Change, store: Store, id: str) -> ResourceRow | None:
    row: ResourceRow | None = await change.tx.get(store.resource.table, (change.tenant_id, id))
    return row
