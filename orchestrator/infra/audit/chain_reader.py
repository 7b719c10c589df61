"""Reads a range of the audit chain, and checks it against the stored events and checkpoints."""

from collections.abc import AsyncIterator, Sequence
from datetime import datetime
from typing import Any

from pydantic import Field, model_validator
from sqlalchemy import ColumnElement, Text, and_, cast, exists, func, select

from orchestrator.domain.clock import Moment
from orchestrator.domain.json import JsonObject
from orchestrator.domain.model import Model
from orchestrator.infra.audit.checkpoints import ChainBroken, Checkpoint, Checkpoints
from orchestrator.infra.audit.hashing import salted_digest
from orchestrator.infra.audit.sealer import BATCH, line_of
from orchestrator.infra.audit.tables import (
    AuditArguments,
    AuditCheckpoint,
    AuditEvent,
    AuditLink,
    UnsealedEvent,
)
from orchestrator.infra.db.database import Database

_ARGUMENT_BYTES_AT_ONCE = 4 * 2**20


class Span(Model):
    since: Moment | None = Field(None, alias="from")
    to: Moment | None = None

    @model_validator(mode="after")
    def _in_order(self) -> "Span":
        if self.since and self.to and self.since > self.to:
            raise ValueError("`from` lies after `to`; swap them")
        return self

    def holds(self, moment: datetime) -> bool:
        return (not self.since or self.since <= moment) and (not self.to or moment < self.to)


class ChainReader:
    """Reads from one signed checkpoint to another. Its output is not verified until it ends."""

    def __init__(self, database: Database, checkpoints: Checkpoints, last: Checkpoint, span: Span):
        self._database = database
        self._checkpoints = checkpoints
        self._last = last
        self._span = span
        self._tenant_id = last.tenant_id

    async def batches(self) -> AsyncIterator[list[JsonObject]]:
        """Yields the shortest contiguous range that holds the span's events. Raises ChainBroken."""
        start, end, wanted = await self._plan()
        position, head = start.position, start.hash
        while position < end.position:
            through = min(position + BATCH, end.position)
            lines, sizes = [], []
            for link, event, checkpointed, size in await self._rows(position, through):
                if link.position != position + 1:
                    break
                position += 1
                line = line_of(event, position, link.sealed_at, head)
                head = line["hash"]
                if link.hash != head or checkpointed not in (None, head):
                    raise ChainBroken(f"position {position} does not match its hash or checkpoint")
                if position in wanted:
                    lines.append(line)
                    sizes.append(size or 0)
                elif self._span.holds(event.at):
                    raise ChainBroken(f"position {position} changed while it was being read")
            if position != through:
                raise ChainBroken(f"position {position + 1} was removed")
            for group in _grouped(lines, sizes):
                yield await self._with_arguments(group)
        if head != end.hash:
            raise ChainBroken(f"it was rewritten at or before position {end.position}")
        await self._require_no_stray()

    def _in_span(self) -> list[ColumnElement[bool]]:
        conditions = [AuditEvent.tenant_id == self._tenant_id]
        if self._span.since:
            conditions.append(AuditEvent.at >= self._span.since)
        if self._span.to:
            conditions.append(AuditEvent.at < self._span.to)
        return conditions

    async def _plan(self) -> tuple[Checkpoint, Checkpoint, range]:
        start, end = Checkpoint(tenant_id=self._tenant_id), self._last
        if not (self._span.since or self._span.to):
            return start, end, range(1, end.position + 1)
        async with self._database.reading() as tx:
            if self._span.since:
                start = await self._checkpoints.before(tx, self._last, self._span.since)
            if self._span.to:
                end = await self._checkpoints.past(tx, self._last, self._span.to)
            # A subquery is a lookup by key for each row. Given a join, and no statistics for the
            # tenant yet, PostgreSQL compares every link with every event.
            is_in_span = select(and_(*self._in_span())).where(AuditEvent.id == AuditLink.event_id)
            bounds = (
                select(func.min(AuditLink.position), func.max(AuditLink.position))
                .where(is_in_span.scalar_subquery(), AuditLink.tenant_id == self._tenant_id)
                .where(AuditLink.position.between(start.position + 1, end.position))
            )
            first, final = (await tx.execute(bounds)).one()
        return start, end, range(first, final + 1) if first else range(0)

    async def _rows(self, after: int, through: int) -> Sequence[Any]:
        def here(table: type[AuditLink | AuditCheckpoint]) -> ColumnElement[bool]:
            return and_(
                table.tenant_id == self._tenant_id, table.position.between(after + 1, through)
            )

        size = select(func.octet_length(cast(AuditArguments.arguments, Text))).where(
            AuditArguments.event_id == AuditLink.event_id
        )
        query = (
            select(AuditLink, AuditEvent, AuditCheckpoint.hash, size.scalar_subquery())
            .select_from(AuditLink)
            .join(AuditEvent, AuditEvent.id == AuditLink.event_id)
            .outerjoin(
                AuditCheckpoint,
                and_(here(AuditCheckpoint), AuditCheckpoint.position == AuditLink.position),
            )
            .where(here(AuditLink))
            .order_by(AuditLink.position)
        )
        async with self._database.reading() as tx:
            rows = (await tx.execute(query)).all()
        return [row for row in rows if row.AuditEvent.tenant_id == self._tenant_id]

    async def _with_arguments(self, lines: list[JsonObject]) -> list[JsonObject]:
        calls = {line["id"]: line for line in lines if "argumentDigest" in line["data"]}
        query = select(AuditArguments).where(AuditArguments.event_id.in_(calls))
        async with self._database.reading() as tx:
            for kept in await tx.scalars(query) if calls else ():
                line = calls[kept.event_id]
                if salted_digest(kept.salt, kept.arguments) != line["data"]["argumentDigest"]:
                    raise ChainBroken(f"the arguments at position {line['position']} were changed")
                facts = None if kept.facts is None else salted_digest(kept.salt, kept.facts)
                if facts != line["data"].get("factsDigest"):
                    raise ChainBroken(f"the facts at position {line['position']} were changed")
                line |= {"salt": kept.salt, "arguments": kept.arguments}
        return lines

    async def _require_no_stray(self) -> None:
        # A subquery, not a join, for the same reason as in `_plan`.
        chain = select(AuditLink.tenant_id).where(AuditLink.event_id == AuditEvent.id)
        unlinked = chain.scalar_subquery().is_distinct_from(self._tenant_id)
        queued = exists().where(
            UnsealedEvent.tenant_id == self._tenant_id,
            UnsealedEvent.seq == AuditEvent.seq,
            UnsealedEvent.event_id == AuditEvent.id,
        )
        strays = select(func.min(AuditEvent.id)).where(*self._in_span(), unlinked, ~queued)
        async with self._database.reading() as tx:
            if stray := await tx.scalar(strays):
                raise ChainBroken(f"the event {stray} is neither in it nor waiting for it")


def _grouped(lines: list[JsonObject], sizes: list[int]) -> list[list[JsonObject]]:
    groups: list[list[JsonObject]] = []
    room = 0
    for line, size in zip(lines, sizes, strict=True):
        if room <= 0:
            groups.append([])
            room = _ARGUMENT_BYTES_AT_ONCE
        groups[-1].append(line)
        room -= size
    return groups
