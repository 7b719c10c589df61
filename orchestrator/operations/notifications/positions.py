"""Keeps each webhook's and channel's position in its tenant's audit chain."""

from collections.abc import Collection

from sqlalchemy import ScalarSelect, func, select

from orchestrator.infra.audit.tables import AuditEvent, AuditLink
from orchestrator.infra.db.database import Tx
from orchestrator.operations.notifications.tables import FollowerRow

_BATCH = 2000


def head_for(table: type[FollowerRow]) -> ScalarSelect[int]:
    last = select(func.max(AuditLink.position)).where(AuditLink.tenant_id == table.tenant_id)
    return last.scalar_subquery()


async def start_at_head(tx: Tx, row: FollowerRow) -> None:
    sealed = select(func.max(AuditLink.position)).where(AuditLink.tenant_id == row.tenant_id)
    recorded = select(func.max(AuditEvent.seq)).where(AuditEvent.tenant_id == row.tenant_id)
    row.position, row.after_seq = await tx.scalar(sealed) or 0, await tx.scalar(recorded) or 0


async def take_events(
    tx: Tx, row: FollowerRow, head: int, types: Collection[str], most: int
) -> list[AuditEvent]:
    """Returns the next events of these types, and moves the locked row past them."""
    until = min(head, row.position + _BATCH)
    query = (
        select(AuditLink.position, AuditEvent)
        .join(AuditEvent, AuditEvent.id == AuditLink.event_id)
        .where(AuditLink.tenant_id == row.tenant_id)
        .where(AuditLink.position.between(row.position + 1, until))
        .where(AuditEvent.type.in_(types), AuditEvent.seq > row.after_seq)
        .order_by(AuditLink.position)
    )
    found = list(await tx.execute(query.limit(most)))
    row.position = found[-1].position if len(found) == most else until
    return [event for _, event in found]
