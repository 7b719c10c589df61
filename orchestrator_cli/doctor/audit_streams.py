"""Checks the audit streams by what their last attempts recorded. It sends no event."""

from sqlalchemy import select

from orchestrator.infra.db.database import Database
from orchestrator.operations.audit_streams.tables import AuditStream
from orchestrator_cli.doctor.findings import Verdict, counted, ok, some_of, wrong


async def check(database: Database) -> Verdict:
    async with database.reading() as tx:
        streams = list(await tx.scalars(select(AuditStream).order_by(AuditStream.seq)))
    if failing := [f"{s.id} ({s.tenant_id})" for s in streams if s.failures or s.rejected]:
        return wrong(
            f"The receiver is failing, or has dropped events, for: {some_of(failing)}.",
            "GET /api/audit-streams/{id}/progress says why, and from where to resend.",
        )
    return ok(f"{counted(len(streams), 'stream')}, and none is failing.")
