"""Where the bytes of artifacts are kept: the interface, and the store in PostgreSQL."""

from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator
from typing import Any, Protocol

from sqlalchemy import bindparam, delete, insert, select

from orchestrator.engine.artifacts.errors import no_such_artifact
from orchestrator.engine.artifacts.tables import Artifact, ArtifactBlock
from orchestrator.infra.db.database import Database
from orchestrator.infra.db.prepared import Query

BLOCK_BYTES = 2**20
"""Stored blocks are found by their offset, so this cannot change."""

_KEY: dict[str, Any] = {name: bindparam(name) for name in ("artifact_id", "position")}
_ADD_BLOCK = Query(
    insert(ArtifactBlock).values(**_KEY, data=bindparam("data")).returning(ArtifactBlock.position)
)
_BLOCK = Query(select(ArtifactBlock.data).filter_by(**_KEY))


class Store(Protocol):
    name: str

    async def write(self, artifact: Artifact, data: AsyncIterable[bytes]) -> None: ...

    def read(self, artifact: Artifact, start: int, end: int) -> AsyncGenerator[bytes]: ...

    async def remove(self, artifact: Artifact) -> None:
        """Also removes what an unfinished write left. It is safe to repeat."""


async def in_blocks(data: AsyncIterable[bytes], size: int) -> AsyncIterator[bytearray]:
    """Yields blocks of this size and then the rest, if any. The next block empties the last."""
    block = bytearray()
    async for piece in data:
        rest = memoryview(piece)
        while rest:
            room = size - len(block)
            block += rest[:room]
            rest = rest[room:]
            if len(block) == size:
                yield block
                block.clear()
    if block:
        yield block


class PostgresStore:
    """Each block is a statement of its own, so a slow client holds no connection."""

    name = "postgres"

    def __init__(self, database: Database):
        self._database = database

    async def write(self, artifact: Artifact, data: AsyncIterable[bytes]) -> None:
        position = 0
        async for block in in_blocks(data, BLOCK_BYTES):
            row = {"artifact_id": artifact.id, "position": position, "data": bytes(block)}
            await self._database.fetch(_ADD_BLOCK, **row)
            position += 1

    async def read(self, artifact: Artifact, start: int, end: int) -> AsyncGenerator[bytes]:
        while start < end:
            position, skipped = divmod(start, BLOCK_BYTES)
            rows = await self._database.fetch(_BLOCK, artifact_id=artifact.id, position=position)
            if not rows:
                raise no_such_artifact(artifact.id)
            yield rows[0][0][skipped : skipped + end - start]
            start += BLOCK_BYTES - skipped

    async def remove(self, artifact: Artifact) -> None:
        async with self._database.long_running.transaction() as tx:
            await tx.execute(delete(ArtifactBlock).filter_by(artifact_id=artifact.id))
