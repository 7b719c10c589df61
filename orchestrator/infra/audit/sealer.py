"""Seals committed audit events into each tenant's hash chain, in the background."""

import logging
from datetime import UTC, datetime

from sqlalchemy import ARRAY, BigInteger, Text, any_, bindparam, delete, func, insert, select, text

from orchestrator.domain.clock import now
from orchestrator.domain.json import JsonObject
from orchestrator.infra.audit.checkpoints import ChainBroken, Checkpoint, Checkpoints
from orchestrator.infra.audit.hashing import link_hash
from orchestrator.infra.audit.tables import AuditEvent, AuditLink, UnsealedEvent
from orchestrator.infra.db.database import Database, Tx
from orchestrator.infra.db.prepared import Query
from orchestrator.infra.keyring import Keyring

logger = logging.getLogger(__name__)

BATCH = 500
# Two-key advisory locks never collide with the one-key locks of `Tx.lock`.
_LOCK = text("select pg_advisory_xact_lock(1, hashtext(:tenant))")
_TRY_LOCK = text("select pg_try_advisory_xact_lock(1, hashtext(:tenant))")
_WITH_BACKLOG = Query(select(UnsealedEvent.tenant_id).distinct())
_IS_TENANTS = UnsealedEvent.tenant_id == bindparam("tenant")
_IDS = bindparam("ids", type_=ARRAY(Text))
_NUMBERS = bindparam("numbers", type_=ARRAY(BigInteger))
_WAITING = (
    select(UnsealedEvent.seq, UnsealedEvent.event_id)
    .where(_IS_TENANTS)
    .order_by(UnsealedEvent.seq)
    .limit(BATCH)
)
_EVENTS = select(AuditEvent.__table__).where(AuditEvent.id == any_(_IDS))
_SEALED = select(AuditLink.event_id).where(AuditLink.event_id == any_(_IDS))
_LINK = insert(AuditLink).from_select(
    ["tenant_id", "sealed_at", "position", "event_id", "hash"],
    select(
        bindparam("tenant", type_=Text),
        bindparam("at", type_=AuditLink.sealed_at.type),
        *map(func.unnest, (_NUMBERS, _IDS, bindparam("hashes", type_=ARRAY(Text)))),
    ),
)
_DEQUEUE = delete(UnsealedEvent).where(_IS_TENANTS, UnsealedEvent.seq == any_(_NUMBERS))


def format_timestamp(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat().replace("+00:00", "Z")


def line_of(event: AuditEvent, position: int, sealed_at: datetime, previous: str) -> JsonObject:
    line = {
        "position": position,
        "id": event.id,
        "type": event.type,
        "tenantId": event.tenant_id,
        "runId": event.run_id,
        "rootRunId": event.root_run_id,
        "actor": event.actor,
        "tool": event.tool,
        "at": format_timestamp(event.at),
        "sealedAt": format_timestamp(sealed_at),
        "data": event.data,
        "previous": previous,
    }
    return line | {"hash": link_hash(line)}


class Sealer:
    def __init__(self, database: Database, keyring: Keyring):
        self._database = database
        self.checkpoints = Checkpoints(keyring)
        self._reported: dict[str, str] = {}

    async def seal_due(self) -> None:
        """Seals one batch for each tenant in turn, until none has a backlog."""
        backlog = True
        while backlog:
            tenants = await self._database.fetch(_WITH_BACKLOG)
            backlog = BATCH in [await self._take_turn(tenant_id) for (tenant_id,) in tenants]

    async def catch_up(self, tenant_id: str) -> None:
        """Returns once every event that had committed is sealed."""
        async with self._database.reading() as tx:
            newest = await tx.scalar(
                select(func.max(UnsealedEvent.seq)).where(UnsealedEvent.tenant_id == tenant_id)
            )
        while newest is not None:
            async with self._database.transaction() as tx:
                await tx.execute(_LOCK, {"tenant": tenant_id})
                taken = await self._seal_batch(tx, tenant_id)
            if len(taken) < BATCH or taken[-1] >= newest:
                return

    async def _take_turn(self, tenant_id: str) -> int:
        try:
            async with self._database.transaction() as tx:
                if not await tx.scalar(_TRY_LOCK, {"tenant": tenant_id}):
                    return 0
                taken = await self._seal_batch(tx, tenant_id)
        except ChainBroken as broken:
            if self._reported.get(tenant_id) != broken.detail:
                logger.error("Sealing has stopped for the tenant %r. %s", tenant_id, broken.detail)
            self._reported[tenant_id] = broken.detail
            return 0
        self._reported.pop(tenant_id, None)
        return len(taken)

    async def _seal_batch(self, tx: Tx, tenant_id: str) -> list[int]:
        """Seals the next batch, and returns the sequence numbers that it removed from the queue."""
        # Extend only a signed head, so that a rewritten chain never gets a signature.
        last = await self.checkpoints.last(tx, tenant_id)
        connection = await tx.connection()
        waiting = (await connection.execute(_WAITING, {"tenant": tenant_id})).all()
        if not waiting:
            return []
        ids = [each.event_id for each in waiting]
        found = (await connection.execute(_EVENTS, {"ids": ids})).mappings()
        events = {row["id"]: AuditEvent(**row) for row in found if row["tenant_id"] == tenant_id}
        if missing := set(ids) - set(events):
            raise ChainBroken(f"the event {min(missing)} was removed before it was sealed")
        # Restoring a dump with triggers enabled queues sealed events again.
        sealed = set(await connection.scalars(_SEALED, {"ids": ids}))
        if fresh := [events[id] for id in ids if id not in sealed]:
            await self._append(tx, last, fresh)
        taken = [each.seq for each in waiting]
        await connection.execute(_DEQUEUE, {"tenant": tenant_id, "numbers": taken})
        return taken

    async def _append(self, tx: Tx, last: Checkpoint, events: list[AuditEvent]) -> None:
        head, latest_at, disorder, sealed_at = last.hash, last.latest_at, last.disorder, now()
        positions, hashes = range(last.position + 1, last.position + len(events) + 1), []
        for position, event in zip(positions, events, strict=True):
            head = line_of(event, position, sealed_at, head)["hash"]
            latest_at = max(latest_at, event.at)
            disorder = max(disorder, latest_at - event.at)
            hashes.append(head)
        links = {"numbers": list(positions), "ids": [it.id for it in events], "hashes": hashes}
        connection = await tx.connection()
        await connection.execute(_LINK, links | {"tenant": last.tenant_id, "at": sealed_at})
        checkpoint = Checkpoint(
            tenant_id=last.tenant_id,
            position=last.position + len(events),
            hash=head,
            sealed_at=sealed_at,
            latest_at=latest_at,
            disorder=disorder,
        )
        self.checkpoints.add(tx, checkpoint)
