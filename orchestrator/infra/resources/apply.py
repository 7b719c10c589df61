"""Applies a declarative description to a tenant's configuration, atomically."""

import asyncio
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Annotated

from pydantic import Field

from orchestrator.domain.errors import Forbidden, Invalid, Problem
from orchestrator.domain.json import JsonObject
from orchestrator.domain.masking import masked_at
from orchestrator.domain.model import Model, parse_model
from orchestrator.domain.principals import Principal, Role
from orchestrator.infra.resources.change import Change, ItemChange, Outcome
from orchestrator.infra.resources.configuration import Configuration
from orchestrator.infra.resources.differences import changed_fields
from orchestrator.infra.resources.resource import in_tenant
from orchestrator.infra.resources.store import Store
from orchestrator.infra.resources.tables import ResourceRow, Status
from orchestrator.infra.resources.withheld import Withheld

# From this length on, reading whole tables once costs less than looking up each item's names.
_LONG_LIST = 30
_ADDRESS = re.compile(r"https?://[^\s`'\"]+", re.IGNORECASE)


class Application(Model):
    resources: dict[str, Annotated[list[JsonObject], Field(max_length=5000)]]
    dry_run: bool = False
    prune: bool = False
    """Deletes unlisted objects, but only of the resource types that are listed."""
    merge: bool = False
    """An omitted field keeps its value, as in a PATCH, instead of taking its default."""
    diff: bool = Field(False, description="Also lists the fields that change, without secrets.")
    withheld: str | None = Field(
        None,
        pattern=r"^[0-9a-f]{24}$",
        description="In any text, this and eight more hex digits stand for a value that the caller "
        "does not have. The stored value is kept. Only a dry run can do without one.",
    )


class Applied(Model):
    changes: list[Outcome]
    warnings: list[str]
    diff: list[ItemChange] | None = None
    not_compared: list[str] | None = Field(
        None, description="The fields that a dry run took to be unchanged, for lack of a secret."
    )


async def apply(configuration: Configuration, actor: Principal, wanted: Application) -> Applied:
    for name in wanted.resources:
        if name not in configuration.stores:
            with _at("resources", name):
                known = ", ".join(configuration.stores)
                raise Invalid(f"There is no resource {name!r}. There are: {known}.")
    stores = [store for name, store in configuration.stores.items() if name in wanted.resources]
    if wanted.merge and wanted.withheld:
        raise Invalid("With `merge`, leave a field out to keep it. Remove `withheld`.")
    for_auditor = _is_review(actor, stores, wanted)
    if for_auditor:  # It shows what an administrator's `apply` would do.
        actor = replace(actor, roles=actor.roles | {Role.ADMIN})
    withheld = Withheld(wanted.withheld, wanted.dry_run, for_auditor)

    async def write(change: Change) -> dict[Store, dict[str, int]]:
        change.for_auditor, change.contacts_servers = for_auditor, not for_auditor
        # Read the ids first, so that what an urgent change creates meanwhile is not pruned.
        existing = {store: await _ids(change, store) for store in stores if wanted.prune}
        kept = {}
        for store in stores:
            bodies = wanted.resources[store.resource.name]
            tables = _tables_read_by(configuration, store) if len(bodies) >= _LONG_LIST else []
            async with change.names.in_memory(tables):
                kept[store] = await reconcile(change, store, bodies, wanted.merge, withheld)
        if wanted.prune:
            for store in reversed(stores):
                await _prune(change, store, existing[store] - kept[store].keys())
        return kept

    try:
        listed, change = await configuration.change(
            actor, write, dry_run=wanted.dry_run, may_revoke=True, slow=True
        )
    except Problem as problem:
        if for_auditor:
            problem.detail = _without_secrets(problem.detail, withheld)
        raise
    outcomes, warnings = change.outcomes, change.warnings
    if wanted.dry_run:
        outcomes = [outcome.model_copy(update={"token": None}) for outcome in outcomes]
        warnings = [_without_secrets(warning, withheld) for warning in warnings]
    return Applied(
        changes=outcomes,
        warnings=warnings,
        diff=await _diff(configuration, change, listed, withheld) if wanted.diff else None,
        not_compared=change.not_compared or None,
    )


def _is_review(actor: Principal, stores: list[Store], wanted: Application) -> bool:
    """Whether it is an auditor's dry run. Anyone else must be able to write all that is listed."""
    may_review = wanted.dry_run and not wanted.merge and actor.has(Role.AUDITOR)
    try:
        for store in stores:
            store.require_writer(actor)
    except Forbidden:
        if not may_review:
            raise
        return True
    return may_review and not actor.has(Role.DEVELOPER)


def _without_secrets(message: str, withheld: Withheld) -> str:
    unsalted = message.replace(withheld.salt, "")
    return _ADDRESS.sub(lambda found: str(masked_at("url", found[0])), unsalted)


async def _diff(
    configuration: Configuration,
    change: Change,
    listed: dict[Store, dict[str, int]],
    withheld: Withheld,
) -> list[ItemChange]:
    items = []
    for (name, id), (before, after) in change.edits.items():
        store = configuration.stores[name]
        index = listed.get(store, {}).get(id)
        if index is not None or change.actor.is_admin:
            fields = changed_fields(store.resource, before, after, withheld.salt)
            items.append(ItemChange(resource=name, id=id, index=index, fields=fields))
            await asyncio.sleep(0)
    return items


def _tables_read_by(configuration: Configuration, store: Store) -> list[type[ResourceRow]]:
    """Leaves out a table that an urgent change may add to meanwhile."""
    referred = (configuration.stores[name] for name in set(store.resource.references.values()))
    return [each.resource.table for each in (store, *referred) if not each.resource.is_urgent]


async def reconcile(
    change: Change,
    store: Store,
    bodies: list[JsonObject],
    merge: bool,
    withheld: Withheld | None = None,
) -> dict[str, int]:
    """Returns the index of each row's body, by the row's id."""
    resource = store.resource
    kept: dict[str, int] = {}
    for index, body in enumerate(bodies):
        await _give_way(change)
        with _at("resources", resource.name, index):
            given = withheld.with_stand_ins(body) if withheld else body
            spec = await resource.resolve(change, parse_model(resource.spec, given))
            if spec.id:
                row = await store.with_id(change, spec.id)
            else:
                row = await store.with_key(change, resource.key(spec))
            if withheld and withheld.applies:
                stored = store.spec_of(row) if row else None
                spec = withheld.filled(change, resource, spec, stored)
            if row is None:
                row = await store.create(change, spec)
            elif row.id in kept:
                raise Invalid(
                    f"The {resource.noun} {row.id!r} is listed twice: here and at "
                    f"{resource.name}[{kept[row.id]}]. Keep one."
                )
            elif merge and row.status == Status.ACTIVE:
                store.require_writer(change.actor, row)
                await store.patch(change, row.id, body)
            else:
                await store.take_over(change, row, resource.without_exported(row, spec))
            kept[row.id] = index
    return kept


async def _ids(change: Change, store: Store) -> set[str]:
    table = store.resource.table
    query = in_tenant(table, change.tenant_id).with_only_columns(table.id)
    return set(await change.tx.scalars(query))


async def _prune(change: Change, store: Store, unlisted: set[str]) -> None:
    for row in list(await change.tx.scalars(in_tenant(store.resource.table, change.tenant_id))):
        # An administrator's file is the team's. Anyone else's lists their own things.
        if change.actor.is_admin and not store.resource.belongs_in_files(row):
            continue
        # Someone else's request has no effect yet, and waits for an answer.
        is_active = row.status == Status.ACTIVE
        theirs = (change.actor.is_admin and is_active) or row.owner_id == change.actor.id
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
