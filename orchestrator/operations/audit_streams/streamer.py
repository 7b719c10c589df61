"""Sends each audit stream's backlog, one batch at a time, in the background.

The audit chain is the queue: it is never deleted, and its positions commit in order. A stream's
position moves only after the receiver has answered, so a crash repeats a batch and skips none.
A lease keeps workers from sending the same batch. Order does not depend on it.
"""

import asyncio
import logging
import random
from collections.abc import Awaitable, Callable
from datetime import timedelta

import httpx
from sqlalchemy import func, or_, select, update

from orchestrator.domain.clock import delay, now
from orchestrator.domain.errors import Conflict
from orchestrator.infra.db.database import Database, is_outage
from orchestrator.infra.db.prepared import Query
from orchestrator.infra.db.tables import new_id
from orchestrator.infra.keyring import Keyring
from orchestrator.operations.audit_positions import events_after, head_for
from orchestrator.operations.audit_streams.notices import DUE_NOTICES, send_notice
from orchestrator.operations.audit_streams.ocsf import ocsf_event
from orchestrator.operations.audit_streams.sender import TIMEOUT_SECONDS, Outcome, send
from orchestrator.operations.audit_streams.tables import AuditStream

logger = logging.getLogger(__name__)

BATCH = 500
_GROW_AFTER = 20
"""A batch size that was halved is doubled again after this many deliveries."""
_LEASE = timedelta(seconds=TIMEOUT_SECONDS + 10)
_LONGEST_BACKOFF_SECONDS = 60
_REFUSED_SECONDS = 300
_LONGEST_RETRY_AFTER_SECONDS = 3600
_MAX_CONCURRENT = 100

_IS_DUE = (
    AuditStream.position < head_for(AuditStream),
    or_(AuditStream.leased_until.is_(None), AuditStream.leased_until < func.now()),
    or_(AuditStream.next_attempt_at.is_(None), AuditStream.next_attempt_at <= func.now()),
)
_DUE = Query(select(AuditStream.tenant_id, AuditStream.id).where(*_IS_DUE).order_by(func.random()))


class AuditStreamer:
    def __init__(self, database: Database, keyring: Keyring, http: httpx.AsyncClient):
        self._database = database
        self._keyring = keyring
        self._http = http
        self._tasks: dict[tuple[str, str], asyncio.Task[None]] = {}

    async def start_due(self) -> None:
        """Gives each stream a task of its own, so that a slow receiver delays no other."""
        for due, work in ((_DUE, self._catch_up), (DUE_NOTICES, self._send_notice)):
            for tenant_id, id in await self._database.fetch(due):
                if (tenant_id, id) not in self._tasks and len(self._tasks) < _MAX_CONCURRENT:
                    self._tasks[tenant_id, id] = asyncio.create_task(self._run(work, tenant_id, id))

    async def close(self) -> None:
        tasks = list(self._tasks.values())
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _run(
        self, work: Callable[[str, str], Awaitable[None]], tenant_id: str, id: str
    ) -> None:
        try:
            await work(tenant_id, id)
        except Exception as error:
            if not is_outage(error):
                logger.exception("The audit stream %r of %r failed, and will go on", id, tenant_id)
        finally:
            del self._tasks[tenant_id, id]

    async def _send_notice(self, tenant_id: str, event_id: str) -> None:
        await send_notice(self._database, self._keyring, self._http, event_id)

    async def _catch_up(self, tenant_id: str, id: str) -> None:
        size, delivered = BATCH, 0
        while stream := await self._lease(tenant_id, id):
            count, outcome = await self._send(stream, size)
            if outcome.is_too_large and count > 1:
                size, delivered = count // 2, 0
                await self._release(stream, count, None)
                continue
            await self._release(stream, count, outcome)
            # Live events gather until the next round, rather than going one by one.
            if outcome.error or count < size:
                return
            if (delivered := delivered + 1) % _GROW_AFTER == 0:
                size = min(BATCH, size * 2)

    async def _lease(self, tenant_id: str, id: str) -> AuditStream | None:
        due = update(AuditStream).filter_by(tenant_id=tenant_id, id=id).where(*_IS_DUE)
        leasing = due.values(lease_id=new_id(), leased_until=func.now() + _LEASE)
        async with self._database.transaction() as tx:
            stream: AuditStream | None = await tx.scalar(leasing.returning(AuditStream))
            return stream

    async def _send(self, stream: AuditStream, size: int) -> tuple[int, Outcome]:
        try:
            spec = stream.spec.model_copy(update=self._keyring.unseal(stream.secrets))
        except Conflict as problem:
            return 0, Outcome(problem.detail)
        async with self._database.reading() as tx:
            rows = list(await tx.execute(events_after(stream, stream.position + size)))
        if not rows or rows[-1][0].position != stream.position + len(rows):
            return 0, Outcome("Events are missing from the audit chain. See GET /api/audit/chain.")
        events = [ocsf_event(link, event) for link, event in rows]
        return len(events), await send(self._http, spec, events)

    async def _release(self, leased: AuditStream, count: int, outcome: Outcome | None) -> None:
        async with self._database.transaction() as tx:
            row = await tx.get(AuditStream, (leased.tenant_id, leased.id), with_for_update=True)
            if row is None or row.lease_id != leased.lease_id:
                return
            row.lease_id = row.leased_until = None
            # If it was moved back or changed meanwhile, the outcome no longer applies.
            if outcome is None or row.position != leased.position:
                return
            if not outcome.error:
                _record_delivery(row, count, outcome.rejected)
            elif row.updated_at == leased.updated_at:
                _record_failure(row, outcome)


def _record_delivery(row: AuditStream, count: int, rejected: int) -> None:
    first = row.position + 1
    row.position += count
    row.failures, row.next_attempt_at, row.last_delivered_at = 0, None, now()
    if rejected:
        # OTLP does not say which events those were, and forbids repeating the request.
        row.rejected += rejected
        row.rejected_from = min(first, row.rejected_from or first)
        _report(
            row,
            f"The receiver dropped {rejected} of the events from {first} to {row.position}. "
            "Its log says why. Resend them once that is put right.",
        )


def _record_failure(row: AuditStream, outcome: Outcome) -> None:
    assert outcome.error
    backoff = min(2 ** min(row.failures, 10), _LONGEST_BACKOFF_SECONDS)
    seconds = max(
        delay(backoff if outcome.is_transient else _REFUSED_SECONDS) * random.uniform(0.8, 1),
        min(outcome.retry_after, _LONGEST_RETRY_AFTER_SECONDS),
    )
    _report(row, outcome.error)
    row.failures += 1
    row.next_attempt_at = now() + timedelta(seconds=seconds)


def _report(row: AuditStream, error: str) -> None:
    if not row.failures or error != row.last_error:
        logger.warning("The audit stream %r of the tenant %r: %s", row.id, row.tenant_id, error)
    row.last_error, row.last_error_at = error, now()
