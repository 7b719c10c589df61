"""Stores, reads and purges artifacts. Call it outside any transaction."""

import logging
import time
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Sequence
from datetime import UTC, datetime, timedelta

from sqlalchemy import bindparam, delete, select, update

from orchestrator.domain.artifacts import Purpose, media_type_of, safe_filename
from orchestrator.domain.clock import now
from orchestrator.domain.errors import NotFound
from orchestrator.domain.principals import SYSTEM, Origin, Principal, Role, agent_actor
from orchestrator.engine.artifacts import queries, transitions
from orchestrator.engine.artifacts.errors import StorageUnavailable
from orchestrator.engine.artifacts.schemas import ArtifactLink
from orchestrator.engine.artifacts.stores import PostgresStore, Store
from orchestrator.engine.artifacts.tables import Artifact, Status
from orchestrator.engine.artifacts.writing import LEASE, ArtifactLimits, Write
from orchestrator.infra.db.database import Database, is_outage
from orchestrator.infra.db.prepared import Query
from orchestrator.infra.db.tables import new_id
from orchestrator.infra.keyring import Keyring

logger = logging.getLogger(__name__)

LINK_SECONDS = 3600
_LINK_PURPOSE = "artifact link"
_BATCH = 100
_PURGE_AGAIN_AFTER = timedelta(minutes=1)
_DUE = Query(
    select(Artifact.id)
    .where(Artifact.purge_at <= bindparam("now"))
    .order_by(Artifact.purge_at)
    .limit(_BATCH)
)


class Artifacts:
    def __init__(
        self,
        database: Database,
        keyring: Keyring,
        public_url: str,
        limits: ArtifactLimits,
        bucket: Store | None = None,
    ):
        """With a `bucket`, new artifacts go there, and earlier ones stay in PostgreSQL."""
        self._database = database
        self._keyring = keyring
        self._public_url = public_url
        self._limits = limits
        self._stores: list[Store] = [*([bucket] if bucket else []), PostgresStore(database)]

    async def upload(
        self,
        actor: Principal,
        data: AsyncIterable[bytes],
        media_type: str,
        filename: str | None,
        *,
        on_behalf_of: str | None,
        declared_bytes: int,
        lifetime: timedelta | None,
    ) -> Artifact:
        artifact = self._new_upload(actor, on_behalf_of, media_type, filename)
        return await self._write(artifact, data, declared_bytes, actor.id, lifetime)

    async def require_room(self, actor: Principal, size: int, on_behalf_of: str | None) -> None:
        """Raises what an upload of this size would, and holds nothing back for it."""
        write = Write(self._database, self._limits, self._new_upload(actor, on_behalf_of, "", None))
        await write.require_room(size)

    async def save(
        self,
        origin: Origin,
        data: bytes | AsyncIterable[bytes],
        media_type: str,
        filename: str | None = None,
        purpose: Purpose = Purpose.OUTPUT,
        *,
        is_ahead_of_run: bool = False,
    ) -> Artifact:
        """Stores what a run made. Its user can read it at once, so screen it first.

        A file that is saved ahead of its run expires, unless that run starts and names it.
        """
        artifact = self._new(
            origin.tenant_id, origin.owner_id, origin.user_id, media_type, filename
        )
        artifact.purpose = purpose
        artifact.run_id, artifact.root_run_id = origin.run_id, origin.root_run_id
        size, pieces = (len(data), _once(data)) if isinstance(data, bytes) else (0, data)
        lifetime = LEASE if is_ahead_of_run else None
        if purpose is Purpose.OUTPUT:
            async with self._database.reading() as tx:
                lifetime = await queries.output_lifetime(tx, origin)
        return await self._write(artifact, pieces, size, agent_actor(origin.agent_id), lifetime)

    async def find(self, origin: Origin, id: str) -> Artifact:
        async with self._database.reading() as tx:
            return await queries.own(tx, origin, id)

    async def find_in_session(self, origin: Origin, id: str) -> Artifact:
        async with self._database.reading() as tx:
            return await queries.made_in_session(tx, origin, id)

    def stream(
        self, artifact: Artifact, start: int = 0, end: int | None = None
    ) -> AsyncGenerator[bytes]:
        end = artifact.size_bytes if end is None else min(end, artifact.size_bytes)
        return self._store_of(artifact).read(artifact, start, end)

    async def read(self, artifact: Artifact, start: int = 0, end: int | None = None) -> bytes:
        return b"".join([block async for block in self.stream(artifact, start, end)])

    async def delete(self, actor: Principal, id: str, user_id: str | None) -> None:
        async with self._database.transaction() as tx:
            artifact = await queries.get(tx, actor, id, user_id)
            if artifact.owner_id != actor.id:
                actor.require(to="delete someone else's file")
            await transitions.delete_where(tx, actor.id, Artifact.id == id)
        await self._purge(id)

    async def discard(self, origin: Origin, ids: Sequence[str]) -> None:
        """Deletes what a failed attempt of the run saved."""
        async with self._database.transaction() as tx:
            made = Artifact.run_id == origin.run_id, Artifact.id.in_(ids)
            await transitions.delete_where(tx, SYSTEM, *made)

    def link(self, artifact: Artifact) -> str:
        return self.expiring_link(artifact).url

    def expiring_link(self, artifact: Artifact) -> ArtifactLink:
        until = int(time.time()) + LINK_SECONDS
        claim = f"{artifact.id}.{until}"
        token = f"{claim}.{self._keyring.mac(claim, purpose=_LINK_PURPOSE)}"
        return ArtifactLink(
            url=f"{self._public_url}/api/artifact-downloads/{token}",
            expires_at=datetime.fromtimestamp(until, UTC),
        )

    async def linked(self, token: str) -> Artifact:
        claim, _, mac = token.rpartition(".")
        id, _, until = claim.partition(".")
        if self._keyring.is_mac(mac, claim, purpose=_LINK_PURPOSE) and int(until) > time.time():
            async with self._database.reading() as tx:
                if found := await tx.scalar(queries.available().where(Artifact.id == id)):
                    return found
        raise NotFound("This link is wrong or has expired, or its file was deleted.")

    async def purge(self) -> None:
        """Removes the bytes of deleted and expired artifacts, and of writes that a crash ended."""
        while due := await self._database.fetch(_DUE, now=now()):
            for (id,) in due:
                await self._purge(id)

    async def _purge(self, id: str) -> None:
        is_due = Artifact.id == id, Artifact.purge_at <= now()
        async with self._database.transaction() as tx:
            await transitions.delete_where(tx, SYSTEM, *is_due, Artifact.status == Status.READY)
            claim = update(Artifact).where(*is_due)
            claim = claim.values(status=Status.DELETED, purge_at=now() + _PURGE_AGAIN_AFTER)
            artifact = await tx.scalar(claim.returning(Artifact))
        if artifact is None:
            return
        try:
            await self._store_of(artifact).remove(artifact)
        except StorageUnavailable as error:
            logger.warning("The artifact %s will be removed later. %s", id, error.detail)
            return
        async with self._database.transaction() as tx:
            await tx.execute(delete(Artifact).filter_by(id=id))

    def _new_upload(
        self, actor: Principal, on_behalf_of: str | None, label: str, filename: str | None
    ) -> Artifact:
        actor.require(Role.USER, Role.SERVICE, Role.DEVELOPER, to="upload files")
        if on_behalf_of:
            actor.require(Role.SERVICE, to="act on behalf of someone")
        return self._new(actor.tenant_id, actor.id, on_behalf_of, label, filename)

    def _new(
        self, tenant_id: str, owner_id: str, user_id: str | None, label: str, filename: str | None
    ) -> Artifact:
        filename = safe_filename(filename)
        return Artifact(
            id=new_id(),
            tenant_id=tenant_id,
            owner_id=owner_id,
            user_id=user_id or owner_id,
            purpose=Purpose.INPUT,
            status=Status.WRITING,
            store=self._stores[0].name,
            media_type=media_type_of(label, filename),
            filename=filename,
            sha256="",
            created_at=now(),
        )

    async def _write(
        self,
        artifact: Artifact,
        data: AsyncIterable[bytes],
        declared_bytes: int,
        actor_id: str,
        lifetime: timedelta | None,
    ) -> Artifact:
        write = Write(self._database, self._limits, artifact)
        await write.begin(declared_bytes)
        try:
            await self._store_of(artifact).write(artifact, write.measured(data))
            return await write.finish(actor_id, lifetime)
        except Exception as error:
            # After a cancellation or an outage, the row's lease runs out and has the same effect.
            if not is_outage(error):
                await self._abandon(artifact.id)
            raise

    async def _abandon(self, id: str) -> None:
        async with self._database.transaction() as tx:
            ended = {"status": Status.DELETED, "purge_at": now(), "filename": None}
            await tx.execute(update(Artifact).filter_by(id=id).values(**ended))
        await self._purge(id)

    def _store_of(self, artifact: Artifact) -> Store:
        for store in self._stores:
            if store.name == artifact.store:
                return store
        raise StorageUnavailable(
            f"This file is in {artifact.store}, which this server is not set up to use. "
            "An operator must set ORCHESTRATOR_S3_BUCKET to it."
        )


async def _once(data: bytes) -> AsyncIterator[bytes]:
    yield data
