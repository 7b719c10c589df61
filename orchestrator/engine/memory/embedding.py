"""Computes embeddings lazily, when a search first needs them.

A write therefore never waits for a model, and imports or a new model need no special handling.
"""

import asyncio
from dataclasses import dataclass

from sqlalchemy import Select, bindparam, update

from orchestrator.domain.json import digest
from orchestrator.engine.memory.entries import lock
from orchestrator.engine.memory.model_use import ModelUse
from orchestrator.engine.memory.tables import Entry
from orchestrator.infra.clients.models import ModelSpec

MAX_PER_SEARCH = 500
_BATCH = 64
_ENOUGH_SECONDS = 10
_STORE = update(Entry).where(Entry.id == bindparam("entry"))


@dataclass(frozen=True)
class Meaning:
    vector: list[float]
    embedded_by: str
    is_behind: bool
    """Whether some entries still have no embedding."""


async def meaning_of(
    query: str, tenant_id: str, entries: Select[Entry], model: ModelSpec, use: ModelUse
) -> Meaning:
    """Embeds the query, along with a limited number of entries that lack an embedding."""
    embedded_by = digest([model.address, model.name])[:16]
    lacking = entries.where(Entry.embedded_by.is_distinct_from(embedded_by))
    async with use.database.reading() as tx:
        due = list(await tx.scalars(lacking.order_by(Entry.seq.desc()).limit(MAX_PER_SEARCH + 1)))
    clock = asyncio.get_running_loop().time
    enough, done = clock() + _ENOUGH_SECONDS, 0
    while True:
        batch = due[:MAX_PER_SEARCH][done : done + _BATCH]
        asked, *vectors = await use.embed(model, [query, *(entry.content for entry in batch)])
        if batch:
            rows = [
                {"entry": entry.id, "embedding": vector, "embedded_by": embedded_by}
                for entry, vector in zip(batch, vectors, strict=True)
            ]
            async with use.database.transaction() as tx:
                await lock(tx, tenant_id)
                await (await tx.connection()).execute(_STORE, rows)
        done += len(batch)
        if done >= min(len(due), MAX_PER_SEARCH) or clock() > enough:
            return Meaning(asked, embedded_by, is_behind=done < len(due))
