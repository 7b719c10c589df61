"""Reports the length of a tenant's audit chain, and whether it is intact."""

from datetime import datetime

from sqlalchemy import func, select

from orchestrator.domain.model import Model
from orchestrator.infra.audit.chain_reader import ChainReader, Span
from orchestrator.infra.audit.checkpoints import ChainBroken, Checkpoints
from orchestrator.infra.audit.tables import AuditCheckpoint, UnsealedEvent
from orchestrator.infra.db.database import Database


class CheckpointView(Model):
    position: int
    hash: str
    sealed_at: datetime
    signature: str


class ChainState(Model):
    """What no signature vouches for is null."""

    intact: bool
    problem: str | None
    length: int | None
    head: str | None
    unsealed: int
    last_checkpoint: CheckpointView | None


async def chain_state(
    database: Database, checkpoints: Checkpoints, tenant_id: str, span: Span
) -> ChainState:
    last = shown = problem = None
    try:
        async with database.reading() as tx:
            waiting = await tx.scalar(
                select(func.count()).where(UnsealedEvent.tenant_id == tenant_id)
            )
            last = await checkpoints.last(tx, tenant_id)
            stored = await tx.get(AuditCheckpoint, (tenant_id, last.position))
        if stored and last.sealed_at:
            shown = CheckpointView(
                position=last.position,
                hash=last.hash,
                sealed_at=last.sealed_at,
                signature=stored.signature,
            )
        async for _ in ChainReader(database, checkpoints, last, span).batches():
            pass
    except ChainBroken as broken:
        problem = broken.detail
    return ChainState(
        intact=problem is None,
        problem=problem,
        length=last.position if last else None,
        head=last.hash if last else None,
        unsealed=waiting or 0,
        last_checkpoint=shown,
    )
