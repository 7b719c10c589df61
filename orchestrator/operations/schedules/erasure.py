"""Erases the input of a user's schedules, which stops them."""

from orchestrator.domain.clock import now
from orchestrator.infra.resources.change import Change
from orchestrator.infra.resources.resource import in_tenant
from orchestrator.infra.resources.store import Store
from orchestrator.operations.schedules import access
from orchestrator.operations.schedules.tables import Schedule


async def erase(store: Store, user_id: str, owners: list[str], change: Change) -> int:
    theirs = in_tenant(Schedule, change.tenant_id).where(Schedule.owner_id.in_(owners))
    found = await change.tx.scalars(theirs.filter_by(is_erased=False).with_for_update())
    # A service's schedules are its own, and do not belong to the users that it acts for.
    rows = [row for row in found if row.spec.user_id == user_id]
    for row in rows:
        row.spec = row.spec.model_copy(update={"input": "(erased)"})
        row.is_erased, row.next_at, row.last_skip, row.updated_at = True, None, None, now()
        row.stopped_because = await access.why_stopped(change.tx, row)
        store.announce(change, row, "updated")
    return len(rows)
