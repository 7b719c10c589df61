"""Adds sealed audit events to the hourly totals, in the background.

A tenant's position advances under its row lock, in the same transaction as the totals, so each
event counts once however many processes run.
"""

from collections import defaultdict
from collections.abc import AsyncIterator, Iterator
from datetime import UTC, datetime
from typing import NamedTuple

from sqlalchemy import func, select
from sqlalchemy.dialects.postgresql import insert

from orchestrator.domain.calls import CallError
from orchestrator.domain.runs import Protocol, RunStatus
from orchestrator.domain.usage import unpriced_tokens
from orchestrator.engine.runs.tables import Run, SegmentAttempt
from orchestrator.engine.surfaces.tables import Choice, Kind, Surface
from orchestrator.identity.tables import Tenant
from orchestrator.infra.audit.tables import AuditEvent, AuditLink
from orchestrator.infra.audit.trail import EventType
from orchestrator.infra.db.database import Database, Tx
from orchestrator.operations.overview.tables import AgentHour, Figures, OverviewPosition

_BATCH = 1000
_COUNTED = (EventType.RUN_START, EventType.RUN_FINISH, EventType.TOOL_RESULT)


class _Amount(NamedTuple):
    run_id: str | None
    at: datetime
    figure: str
    size: float = 1


def hour_of(moment: datetime) -> datetime:
    return moment.astimezone(UTC).replace(minute=0, second=0, microsecond=0)


async def count_due(database: Database) -> None:
    """Counts one batch for each tenant in turn, until none has a backlog."""
    head = select(func.max(AuditLink.position)).where(AuditLink.tenant_id == Tenant.id)
    behind = (
        select(Tenant.id)
        .outerjoin(OverviewPosition, OverviewPosition.tenant_id == Tenant.id)
        .where(func.coalesce(OverviewPosition.position, 0) < head.scalar_subquery())
    )
    async with database.reading() as tx:
        tenants = list(await tx.scalars(behind))
    while tenants:
        tenants = [id for id in tenants if await count_batch(database, id)]


async def count_batch(database: Database, tenant_id: str) -> bool:
    """Counts one batch, and returns whether more events are left."""
    async with database.transaction() as tx:
        first = insert(OverviewPosition).values(tenant_id=tenant_id, position=0)
        await tx.execute(first.on_conflict_do_nothing())
        counted = await tx.get_one(OverviewPosition, tenant_id, with_for_update=True)
        head = await tx.scalar(select(func.max(AuditLink.position)).filter_by(tenant_id=tenant_id))
        until = min(head or 0, counted.position + _BATCH)
        if until > counted.position:
            await _add(tx, tenant_id, counted.position + 1, until)
            counted.position = until
        return until < (head or 0)


async def _add(tx: Tx, tenant_id: str, first: int, last: int) -> None:
    query = (
        select(AuditEvent, Run.agent_id, Run.protocol)
        .join(AuditLink, AuditLink.event_id == AuditEvent.id)
        .join(Run, Run.id == AuditEvent.run_id)
        .where(AuditLink.tenant_id == tenant_id, AuditLink.position.between(first, last))
        .where(AuditEvent.type.in_(_COUNTED), ~Run.release.has())
    )
    found = list(await tx.execute(query))
    agents = {event.run_id: agent_id for event, agent_id, _ in found}
    events = [
        event
        for event, _, protocol in found
        if protocol is not Protocol.CALL or event.type == EventType.TOOL_RESULT
    ]
    amounts = [_Amount(e.run_id, e.at, figure) for e in events for figure in _figures_of(e)]
    amounts += [amount async for amount in _tokens(tx, events)]
    amounts += [amount async for amount in _approvals(tx, events)]

    sums: dict[tuple[datetime, str], dict[str, float]]
    sums = defaultdict(lambda: dict.fromkeys(Figures.model_fields, 0))
    for run_id, at, figure, size in amounts:
        sums[hour_of(at), agents[run_id]][figure] += size
    if rows := [
        {"tenant_id": tenant_id, "hour": hour, "agent_id": agent_id, **figures}
        for (hour, agent_id), figures in sums.items()
    ]:
        new = insert(AgentHour)
        added = {f: getattr(AgentHour, f) + new.excluded[f] for f in Figures.model_fields}
        key = ["tenant_id", "hour", "agent_id"]
        await tx.execute(new.on_conflict_do_update(index_elements=key, set_=added), rows)


def _figures_of(event: AuditEvent) -> Iterator[str]:
    if event.type == EventType.RUN_START:
        yield "runs"
    elif event.type == EventType.RUN_FINISH and event.data["status"] == RunStatus.FAILED:
        yield "failed_runs"
    elif event.type == EventType.TOOL_RESULT:
        yield "calls"
        if event.data.get("error") in (CallError.DENIED, CallError.BLOCKED):
            yield "denied_calls"
        elif event.data.get("error") == CallError.REJECTED:
            yield "rejected_calls"


async def _tokens(tx: Tx, events: list[AuditEvent]) -> AsyncIterator[_Amount]:
    """Reads tokens from the segments, because a run's own total includes its children's."""
    ended = [event.run_id for event in events if event.type == EventType.RUN_FINISH]
    for attempt in await tx.scalars(select(SegmentAttempt).where(SegmentAttempt.run_id.in_(ended))):
        for used in attempt.usage:
            sizes = {
                "tokens": used.total_tokens,
                "unpriced_tokens": unpriced_tokens(used),
                "known_cost_usd": used.cost_usd or 0,
            }
            for figure, size in sizes.items():
                yield _Amount(attempt.run_id, attempt.ended_at, figure, size)


async def _approvals(tx: Tx, events: list[AuditEvent]) -> AsyncIterator[_Amount]:
    """Counts an approval at its call's result, which occurs once despite votes and edits."""
    results = [event for event in events if event.type == EventType.TOOL_RESULT]
    query = (
        select(Surface.run_id, func.min(Surface.requested_at), func.max(Surface.settled_at))
        .where(Surface.run_id.in_({event.run_id for event in results}))
        .where(Surface.call_id.in_([event.data["callId"] for event in results]))
        .where(Surface.kind == Kind.TOOL_APPROVAL, Surface.choice == Choice.APPROVED)
        .group_by(Surface.run_id, Surface.call_id)
    )
    for run_id, asked, approved in await tx.execute(query):
        assert approved
        yield _Amount(run_id, approved, "approved_calls")
        yield _Amount(run_id, approved, "approval_seconds", (approved - asked).total_seconds())
