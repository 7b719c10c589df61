"""Sends the event that deleted or redirected a stream to the receiver that the stream had.

Otherwise an administrator could switch a stream off unseen. The backlog is not sent with it, since
the change may be meant to keep events from that receiver.
"""

import logging
from datetime import timedelta

import httpx
from sqlalchemy import delete, func, select, update

from orchestrator.domain.errors import Conflict
from orchestrator.infra.audit.tables import AuditEvent, AuditLink
from orchestrator.infra.db.database import Database
from orchestrator.infra.db.prepared import Query
from orchestrator.infra.keyring import Keyring
from orchestrator.operations.audit_streams.ocsf import ocsf_event
from orchestrator.operations.audit_streams.sender import Outcome, send
from orchestrator.operations.audit_streams.tables import Notice

logger = logging.getLogger(__name__)

_RETRY_AFTER = timedelta(minutes=1)
"""It is longer than a request may take, so it also keeps other workers away."""
_MAX_ATTEMPTS = 24 * 60

_IS_DUE = Notice.next_attempt_at <= func.now()
DUE_NOTICES = Query(
    select(Notice.tenant_id, Notice.event_id)
    .join(AuditLink, AuditLink.event_id == Notice.event_id)
    .where(_IS_DUE)
)


async def send_notice(
    database: Database, keyring: Keyring, http: httpx.AsyncClient, event_id: str
) -> None:
    claim = update(Notice).filter_by(event_id=event_id).where(_IS_DUE)
    claim = claim.values(attempts=Notice.attempts + 1, next_attempt_at=func.now() + _RETRY_AFTER)
    sealed = select(AuditLink, AuditEvent).join(AuditEvent, AuditEvent.id == AuditLink.event_id)
    async with database.transaction() as tx:
        if not (notice := await tx.scalar(claim.returning(Notice))):
            return
        link, event = (await tx.execute(sealed.where(AuditEvent.id == event_id))).one()
    try:
        to = notice.spec.model_copy(update=keyring.unseal(notice.secrets))
        outcome = await send(http, to, [ocsf_event(link, event)])
    except Conflict as problem:
        outcome = Outcome(problem.detail, is_transient=True)
    if outcome.is_transient and notice.attempts < _MAX_ATTEMPTS:
        return
    if outcome.error or outcome.rejected:
        logger.warning(
            "The former receiver of the audit stream %r of the tenant %r was not told of the "
            "change. %s",
            notice.spec.name,
            notice.tenant_id,
            outcome.error or "It dropped the event.",
        )
    async with database.transaction() as tx:
        await tx.execute(delete(Notice).filter_by(event_id=event_id))
