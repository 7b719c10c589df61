"""Stops a new user from inheriting a place in approver or allowed-user lists through their id."""

from collections.abc import Mapping
from typing import Any, TypeVar

from sqlalchemy import select

from orchestrator.domain.clock import now
from orchestrator.domain.model import Model
from orchestrator.identity.oidc.accounts import unverified_email_error
from orchestrator.identity.tables import DeletedId, User
from orchestrator.infra.resources.change import Change
from orchestrator.infra.resources.resource import in_tenant
from orchestrator.infra.resources.store import Store
from orchestrator.infra.resources.tables import ResourceRow

M = TypeVar("M", bound=Model)

_NAMING_USERS = ("approvalPolicies", "agents")


async def check_lists_naming_new_users(stores: Mapping[str, Store], change: Change) -> None:
    """A configuration rule that checks the lists which already name a new user's id.

    A list changes only when an id is reused, not when it is deleted, because changing a policy
    reopens its pending approvals.
    """
    created = [o.id for o in change.outcomes if (o.resource, o.action) == ("users", "created")]
    if not created:
        return
    deleted = select(DeletedId.id, DeletedId.alias).order_by(DeletedId.deleted_at)
    deleted = deleted.filter_by(tenant_id=change.tenant_id, resource="users")
    aliases = {row.id: row.alias for row in await change.tx.execute(deleted)}
    stated = {(outcome.resource, outcome.id) for outcome in change.outcomes}
    for id in created:
        user = await change.tx.get_one(User, (change.tenant_id, id))
        is_unverified = user.vouched is not None and not user.vouched.is_id_verified
        if id not in aliases and not is_unverified:
            continue
        for store, row in await _resources_naming(stores, change, id):
            if id not in aliases:
                raise unverified_email_error(id)
            if (store.resource.name, row.id) not in stated:
                before = row.spec
                row.spec, row.updated_at = renamed(before, id, aliases[id]), now()
                await store.resource.saving(change, row, before)
                store.announce(change, row, "updated")
                change.warnings.append(
                    f"The {store.resource.noun} {row.id!r} named a deleted user {id!r}. "
                    "Add the new one to it if they belong there."
                )


async def _resources_naming(
    stores: Mapping[str, Store], change: Change, id: str
) -> list[tuple[Store, ResourceRow]]:
    return [
        (store, row)
        for store in (stores[name] for name in _NAMING_USERS)
        for row in await change.tx.scalars(in_tenant(store.resource.table, change.tenant_id))
        if renamed(row.spec, id, "") != row.spec
    ]


def renamed(model: M, old: str, new: str) -> M:
    """Returns a copy with `old` replaced by `new` in every nested `users` list."""
    fields = {
        name: [new if id == old else id for id in value]
        if name == "users" and value
        else _renamed_value(value, old, new)
        for name, value in model
    }
    changed = {name: value for name, value in fields.items() if value != getattr(model, name)}
    return model.model_copy(update=changed)


def _renamed_value(value: Any, old: str, new: str) -> Any:
    if isinstance(value, list):
        return [_renamed_value(item, old, new) for item in value]
    return renamed(value, old, new) if isinstance(value, Model) else value
