"""Keeps the position of each webhook, channel and audit stream in its tenant's audit chain."""

from collections.abc import Collection

from sqlalchemy import ScalarSelect, Select, func, select
from sqlalchemy.orm import Mapped

from orchestrator.infra.audit.tables import AuditEvent, AuditLink
from orchestrator.infra.db.database import Tx
from orchestrator.infra.resources.tables import ResourceRow

_BATCH = 2000


class FollowerRow(ResourceRow):
    """The base for the tables of resources that follow the audit chain."""

    __abstract__ = True

    position: Mapped[int]
    """The last position in the tenant's audit chain that has been processed."""
    after_seq: Mapped[int]
    """Events up to this `seq` predate the row, even if they are sealed later."""


def head_for(table: type[FollowerRow]) -> ScalarSelect[int]:
    last = select(func.max(AuditLink.position)).where(AuditLink.tenant_id == table.tenant_id)
    return last.scalar_subquery()


async def sealed_head(tx: Tx, tenant_id: str) -> int:
    return await tx.scalar(select(func.max(AuditLink.position)).filter_by(tenant_id=tenant_id)) or 0


async def start_at_head(tx: Tx, row: FollowerRow) -> None:
    recorded = select(func.max(AuditEvent.seq)).where(AuditEvent.tenant_id == row.tenant_id)
    row.position = await sealed_head(tx, row.tenant_id)
    row.after_seq = await tx.scalar(recorded) or 0


def events_after(row: FollowerRow, until: int) -> Select[AuditLink, AuditEvent]:
    """Selects the row's next events in the chain's order, up to the position `until`."""
    return (
        select(AuditLink, AuditEvent)
        .join_from(AuditLink, AuditEvent, AuditEvent.id == AuditLink.event_id)
        .where(AuditLink.tenant_id == row.tenant_id, AuditEvent.seq > row.after_seq)
        .where(AuditLink.position.between(row.position + 1, until))
        .order_by(AuditLink.position)
    )


async def take_events(
    tx: Tx, row: FollowerRow, head: int, types: Collection[str], most: int
) -> list[AuditEvent]:
    """Returns the next events of these types, and moves the locked row past them."""
    until = min(head, row.position + _BATCH)
    query = events_after(row, until).where(AuditEvent.type.in_(types))
    found = list(await tx.execute(query.limit(most)))
    row.position = found[-1][0].position if len(found) == most else until
    return [event for _, event in found]
