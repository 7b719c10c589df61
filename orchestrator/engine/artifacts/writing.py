"""One write of an artifact, within the size limit and the user's quota."""

import asyncio
import hashlib
from collections.abc import AsyncIterable, AsyncIterator
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import func, select

from orchestrator.domain.artifacts import Purpose
from orchestrator.domain.clock import now
from orchestrator.domain.errors import Conflict, TooLarge
from orchestrator.engine.artifacts import transitions
from orchestrator.engine.artifacts.errors import UploadStalled
from orchestrator.engine.artifacts.tables import Artifact, Status
from orchestrator.infra.db.database import Database, Tx, lock_key

MIB = 2**20
MAX_UPLOADS = 10_000
STALL_SECONDS = 60
LEASE = timedelta(minutes=10)
"""Far longer than a stall and a store's timeouts, so that a live writer's bytes are not purged."""
_RENEW_AFTER = timedelta(minutes=1)


@dataclass(frozen=True)
class ArtifactLimits:
    max_bytes: int
    quota_bytes: int
    """For each user's uploads. What runs make is bounded by their own limits."""


class Write:
    def __init__(self, database: Database, limits: ArtifactLimits, artifact: Artifact):
        self._database = database
        self._limits = limits
        self._artifact = artifact
        self._size = 0
        self._digest = hashlib.sha256()
        self._reserved = 0
        self._renew_at = now() + _RENEW_AFTER

    async def require_room(self, size: int) -> None:
        self._require_small(size)
        async with self._database.transaction() as tx:
            await self._reserve(tx, size, size)

    async def begin(self, declared_bytes: int) -> None:
        self._require_small(declared_bytes)
        async with self._database.transaction() as tx:
            self._reserved = await self._reserve(tx, declared_bytes, declared_bytes)
            self._artifact.size_bytes, self._artifact.purge_at = self._reserved, now() + LEASE
            tx.add(self._artifact)

    async def measured(self, data: AsyncIterable[bytes]) -> AsyncIterator[bytes]:
        """Passes the data on for as long as it is within the limits."""
        pieces = aiter(data)
        while (piece := await _next_in_time(pieces)) is not None:
            self._size += len(piece)
            self._require_small(self._size)
            if self._size > self._reserved or now() > self._renew_at:
                await self._renew()
            self._digest.update(piece)
            yield piece

    async def finish(self, actor_id: str, lifetime: timedelta | None) -> Artifact:
        async with self._database.transaction() as tx:
            row = await self._lock(tx)
            row.status, row.purge_at = Status.READY, now() + lifetime if lifetime else None
            row.size_bytes, row.sha256 = self._size, self._digest.hexdigest()
            transitions.audit(tx, row, "created", actor_id)
        return row

    async def _renew(self) -> None:
        async with self._database.transaction() as tx:
            if self._size > self._reserved:
                # Doubling keeps the statements few when the length was not declared.
                self._reserved = await self._reserve(tx, self._size, 2 * self._size)
            row = await self._lock(tx)
            row.size_bytes, row.purge_at = self._reserved, now() + LEASE
        self._renew_at = now() + _RENEW_AFTER

    async def _lock(self, tx: Tx) -> Artifact:
        row = await tx.get(Artifact, self._artifact.id, with_for_update=True)
        if row is None or row.status is not Status.WRITING:
            raise Conflict("The file was erased while it was being stored. Send it again.")
        return row

    async def _reserve(self, tx: Tx, needed: int, wanted: int) -> int:
        """Returns how many bytes this write may hold. Uploads under way count with theirs."""
        own = self._artifact
        if own.run_id:
            return wanted
        await tx.lock(lock_key("artifacts", own.tenant_id, own.owner_id, own.user_id))
        others = (
            select(func.count(), func.coalesce(func.sum(Artifact.size_bytes), 0))
            .filter_by(tenant_id=own.tenant_id, owner_id=own.owner_id, user_id=own.user_id)
            .filter_by(purpose=Purpose.INPUT, run_id=None)
            .where(Artifact.status != Status.DELETED, Artifact.id != own.id)
        )
        count, used = (await tx.execute(others)).one()
        free = self._limits.quota_bytes - int(used)
        if count >= MAX_UPLOADS or needed > free:
            raise TooLarge(
                f"A user may keep {MAX_UPLOADS:,} uploads, of {self._limits.quota_bytes // MIB:,} "
                f"MiB in all. This one has {count:,}, of {int(used) / MIB:,.1f} MiB. Delete some, "
                "or ask for a higher ORCHESTRATOR_ARTIFACT_QUOTA_MIB.",
                code="quota_exceeded",
            )
        return min(wanted, free)

    def _require_small(self, size: int) -> None:
        if size > self._limits.max_bytes:
            raise TooLarge(
                f"A file may have {self._limits.max_bytes // MIB:,} MiB. Send a smaller one, or "
                "ask for a higher ORCHESTRATOR_ARTIFACT_MAX_MIB."
            )


async def _next_in_time(pieces: AsyncIterator[bytes]) -> bytes | None:
    try:
        async with asyncio.timeout(STALL_SECONDS):
            return await anext(pieces, None)
    except TimeoutError:
        raise UploadStalled(f"No data came for {STALL_SECONDS} s. Send the file again.") from None
