"""The configuration rule by which a new or changed total counts the calls already made."""

from collections.abc import AsyncIterator
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, exists, select

from orchestrator.domain.clock import now
from orchestrator.engine.calls.tables import Call
from orchestrator.engine.runs.tables import ReleaseRun, Run
from orchestrator.governance.totals import entries, shares
from orchestrator.governance.totals.shares import Subject
from orchestrator.governance.totals.tables import Total
from orchestrator.infra.db.database import Tx
from orchestrator.infra.resources.change import Change
from orchestrator.infra.resources.resource import in_tenant

_BATCH = 2000
# Longer than a transaction can last, so a call that settled before this has committed.
_RECENT = timedelta(minutes=5)


async def recount_changed_totals(change: Change) -> None:
    """Runs last: the tenant's calls wait from when it takes their lock until the change commits.

    So it counts the older calls, which cannot change any more, before it takes the lock.
    """
    saved = [o.id for o in change.outcomes if o.resource == "totals" and o.action != "unchanged"]
    if not saved or change.check_preemption:  # A dry run needs no entries.
        return
    tx, recently = change.tx, now() - _RECENT
    totals = list(await tx.scalars(in_tenant(Total, change.tenant_id).where(Total.id.in_(saved))))
    stale: dict[str, list[datetime | None]] = {total.id: [] for total in totals}
    for total in totals:
        is_in_use = await entries.has_any(tx, total)
        start = entries.window_start(total.spec, now() - entries.HISTORY)
        async for since in _count(tx, total, Call.settled_at.between(start, recently)):
            if is_in_use:  # Calls are adding to its sums meanwhile.
                stale[total.id].append(since)
            else:
                await entries.resum(tx, total, since, until=recently)
    await tx.lock(entries.tenant_lock(change.tenant_id))
    is_recent = Call.settled_at.is_(None) | (Call.settled_at > recently)
    for total in totals:
        times = [*stale[total.id], *[since async for since in _count(tx, total, is_recent)]]
        times.append(await entries.delete_uncovered(tx, total))
        await entries.resum(tx, total, min([recently, *filter(None, times)]))


async def _count(tx: Tx, total: Total, when: ColumnElement[bool]) -> AsyncIterator[datetime]:
    """Adds the missing entries, oldest first, and yields the earliest time in each batch.

    The ledger does not keep when a call was sent, so it counts from when it settled.
    """
    # A preview is not the agent's own work, so it meets no precondition.
    succeeded = Call.settled_at.is_not(None) & Call.error.is_(None) & ~Run.is_preview
    is_dry_run = exists().where(ReleaseRun.run_id == Run.id, ReleaseRun.rehearsal.is_not(None))
    who = (Run.owner_id, Run.user_id, Run.chain, Run.conversation)
    calls = (
        select(Call.id, Call.settled_at, Call.tool_name, Call.arguments, *who)
        .join(Run, Run.id == Call.run_id)
        .where(Run.tenant_id == total.tenant_id, Call.tool_name.in_(total.spec.tools), when)
        .where(Call.may_have_run if total.spec.is_limit else succeeded, ~is_dry_run)
        .order_by(Call.settled_at)
    )
    async for batch in (await tx.stream(calls)).partitions(_BATCH):
        rows = []
        for call_id, settled_at, tool, arguments, owner_id, user_id, chain, conversation in batch:
            call = Subject(tool, arguments, owner_id, user_id, chain, conversation, call_id=call_id)
            for key, amount in shares.shares_of(total, call).items():
                rows.append(entries.row_of(total, call, key, amount, settled_at or now()))
        if since := await entries.insert_missing(tx, rows):
            yield since
