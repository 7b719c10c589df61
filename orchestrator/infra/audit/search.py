"""Searches audit events."""

from datetime import datetime
from typing import Literal

from pydantic import Field
from sqlalchemy import and_, or_, select

from orchestrator.domain.clock import Moment
from orchestrator.domain.json import JsonObject
from orchestrator.domain.model import Model
from orchestrator.infra.audit.tables import AuditEvent
from orchestrator.infra.audit.trail import EventType
from orchestrator.infra.db.database import Tx
from orchestrator.infra.db.paging import Page, Paging, page


class AuditQuery(Paging):
    run_id: str | None = None
    """A root run's events include those of the runs that it delegated to."""
    actor: str | None = None
    tool: str | None = None
    type: EventType | None = None
    since: Moment | None = Field(None, alias="from")
    to: Moment | None = None
    order: Literal["asc", "desc"] = "asc"


class EventView(Model):
    id: str
    type: str
    dimension: int
    run_id: str | None
    actor: str
    at: datetime
    data: JsonObject


def view(event: AuditEvent) -> EventView:
    return EventView(
        id=event.id,
        type=event.type,
        dimension=EventType(event.type).dimension,
        run_id=event.run_id,
        actor=event.actor,
        at=event.at,
        data=event.data,
    )


async def search(tx: Tx, tenant_id: str, wanted: AuditQuery) -> Page[AuditEvent]:
    query = select(AuditEvent).where(AuditEvent.tenant_id == tenant_id)
    if wanted.run_id:
        in_child = and_(
            AuditEvent.run_id == wanted.run_id, AuditEvent.run_id != AuditEvent.root_run_id
        )
        query = query.where(or_(AuditEvent.root_run_id == wanted.run_id, in_child))
    if wanted.actor:
        query = query.where(AuditEvent.actor == wanted.actor)
    if wanted.tool:
        query = query.where(AuditEvent.tool == wanted.tool)
    if wanted.type:
        query = query.where(AuditEvent.type == wanted.type)
    if wanted.since:
        query = query.where(AuditEvent.at >= wanted.since)
    if wanted.to:
        query = query.where(AuditEvent.at < wanted.to)
    return await page(tx, query, AuditEvent.seq, wanted, newest_first=wanted.order == "desc")
