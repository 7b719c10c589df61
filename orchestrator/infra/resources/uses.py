"""Finds the configuration that names an object, so that its deletion can be weighed first."""

import re
from collections.abc import AsyncIterator, Iterable

from sqlalchemy import Text, cast, or_

from orchestrator.domain.model import Model
from orchestrator.domain.principals import Principal
from orchestrator.infra.db.database import Tx
from orchestrator.infra.resources.resource import AnyResource, in_tenant
from orchestrator.infra.resources.store import Store
from orchestrator.infra.resources.tables import ResourceRow

MAX_LISTED = 100
_NEVER_ESCAPED = re.compile(r"[\w .@:-]+", re.ASCII)


class Use(Model):
    resource: str
    noun: str
    id: str
    name: str
    deleted_with_it: bool


class Uses(Model):
    items: list[Use]
    """At most 100, beginning with those that would be left naming something that is gone."""
    others: int
    """How many more there are, including those that the caller may not read."""


def can_be_used(target: AnyResource, stores: Iterable[Store]) -> bool:
    return any(
        target.name in (*store.resource.references.values(), *store.resource.mentions.values())
        for store in stores
    )


async def uses_of(
    tx: Tx, reader: Principal, stores: Iterable[Store], target: AnyResource, row: ResourceRow
) -> Uses:
    listed: list[Use] = []
    total = 0
    for resource in (store.resource for store in stores):
        uses = {use.id: use async for use in _uses_in(tx, resource, target, row)}
        total += len(uses)
        if uses and reader.has(*resource.readers):
            visible = in_tenant(resource.table, row.tenant_id).where(resource.visible_to(reader))
            ids = set(await tx.scalars(visible.with_only_columns(resource.table.id)))
            listed += (use for id, use in uses.items() if id in ids)
    items = sorted(listed, key=lambda use: use.deleted_with_it)[:MAX_LISTED]
    return Uses(items=items, others=total - len(items))


async def _uses_in(
    tx: Tx, resource: AnyResource, target: AnyResource, row: ResourceRow
) -> AsyncIterator[Use]:
    table, names = resource.table, {row.id, row.key}
    rows = in_tenant(table, row.tenant_id).order_by(table.seq)

    def use(user: ResourceRow, is_deleted: bool) -> Use:
        name = getattr(user.spec, "name", user.id)
        return Use(
            resource=resource.name,
            noun=resource.noun,
            id=user.id,
            name=name,
            deleted_with_it=is_deleted,
        )

    if target.name in resource.mentions.values():
        candidates = rows
        if all(map(_NEVER_ESCAPED.fullmatch, names)):  # Spares parsing the other specs.
            text = cast(table.spec, Text)
            candidates = rows.where(or_(*(text.contains(n, autoescape=True) for n in names)))
        for user in await tx.scalars(candidates):
            if not names.isdisjoint(resource.mentioned(user, target.name)):
                yield use(user, is_deleted=False)
    for field, name in resource.references.items():
        if name == target.name:
            for user in await tx.scalars(rows.filter_by(**{field: row.id})):
                yield use(user, is_deleted=True)
