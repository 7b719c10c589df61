"""Applies a declarative description to a tenant's configuration, atomically."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from pydantic import Field

from orchestrator.domain.errors import Invalid, Problem
from orchestrator.domain.json import JsonObject
from orchestrator.domain.model import Model, parse_model
from orchestrator.domain.principals import SYSTEM, Principal
from orchestrator.infra.resources.change import Change, Outcome
from orchestrator.infra.resources.configuration import Configuration
from orchestrator.infra.resources.resource import in_tenant
from orchestrator.infra.resources.store import Store
from orchestrator.infra.resources.tables import ResourceRow, Status

# From this length on, reading whole tables once costs less than looking up each item's names.
_LONG_LIST = 30


class Application(Model):
    resources: dict[str, Annotated[list[JsonObject], Field(max_length=5000)]]
    dry_run: bool = False
    prune: bool = False
    """Deletes unlisted objects, but only of the resource types that are listed."""
    merge: bool = False
    """An omitted field keeps its value, as in a PATCH, instead of taking its default."""


class Applied(Model):
    changes: list[Outcome]
    warnings: list[str]


async def apply(configuration: Configuration, actor: Principal, wanted: Application) -> Applied:
    for name in wanted.resources:
        if name not in configuration.stores:
            with _at("resources", name):
                known = ", ".join(configuration.stores)
                raise Invalid(f"There is no resource {name!r}. There are: {known}.")
    stores = [store for name, store in configuration.stores.items() if name in wanted.resources]
    for store in stores:
        store.require_writer(actor)

    async def write(change: Change) -> None:
        # Read the ids first, so that an emergency stop created meanwhile is not pruned.
        existing = {store: await _ids(change, store) for store in stores if wanted.prune}
        kept = {}
        for store in stores:
            bodies = wanted.resources[store.resource.name]
            tables = _tables_read_by(configuration, store) if len(bodies) >= _LONG_LIST else []
            async with change.names.in_memory(tables):
                kept[store] = await reconcile(change, store, bodies, wanted.merge)
        if wanted.prune:
            for store in reversed(stores):
                await _prune(change, store, existing[store] - kept[store])

    _, change = await configuration.change(
        actor, write, dry_run=wanted.dry_run, may_revoke=True, slow=True
    )
    outcomes = change.outcomes
    if wanted.dry_run:
        outcomes = [outcome.model_copy(update={"token": None}) for outcome in outcomes]
    return Applied(changes=outcomes, warnings=change.warnings)


def _tables_read_by(configuration: Configuration, store: Store) -> list[type[ResourceRow]]:
    """Leaves out a table that an urgent change may add to meanwhile."""
    referred = (configuration.stores[name] for name in set(store.resource.references.values()))
    return [each.resource.table for each in (store, *referred) if not each.resource.is_urgent]


async def reconcile(
    change: Change, store: Store, bodies: list[JsonObject], merge: bool
) -> set[str]:
    resource = store.resource
    kept: set[str] = set()
    for index, body in enumerate(bodies):
        await _give_way(change)
        with _at("resources", resource.name, index):
            spec = await resource.resolve(change, parse_model(resource.spec, body))
            if spec.id:
                row = await store.with_id(change, spec.id)
            else:
                row = await store.with_key(change, resource.key(spec))
            if row is None:
                row = await store.create(change, spec)
            elif row.id in kept:
                raise Invalid(f"The {resource.noun} {row.id!r} is listed twice. Keep one.")
            elif merge and row.status == Status.ACTIVE:
                store.require_writer(change.actor, row)
                await store.patch(change, row.id, body)
            else:
                await store.take_over(change, row, spec)
            kept.add(row.id)
    return kept


async def _ids(change: Change, store: Store) -> set[str]:
    table = store.resource.table
    query = in_tenant(table, change.tenant_id).with_only_columns(table.id)
    return set(await change.tx.scalars(query))


async def _prune(change: Change, store: Store, unlisted: set[str]) -> None:
    for row in list(await change.tx.scalars(in_tenant(store.resource.table, change.tenant_id))):
        if row.owner_id == SYSTEM:  # No file lists the users that company sign-in creates.
            continue
        theirs = change.actor.is_admin or row.owner_id == change.actor.id
        if theirs and row.id in unlisted and not store.resource.is_permanent(row):
            await _give_way(change)
            await store.delete(change, row)


async def _give_way(change: Change) -> None:
    await asyncio.sleep(0)  # Unchanged items need no query, and would hold up other requests.
    if change.check_preemption:
        await change.check_preemption()


@contextmanager
def _at(*place: str | int) -> Iterator[None]:
    """Adds the location in the body to any Problem, so that a client can report the line."""
    try:
        yield
    except Problem as problem:
        problem.place = (*place, *problem.place)
        raise
