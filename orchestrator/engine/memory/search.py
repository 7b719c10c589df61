"""Full-text, vector and hybrid search over memory entries.

Embeddings are computed when a search first needs them. A write therefore never waits for a model,
and imports or a new model need no special handling.
"""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import (
    ARRAY,
    REAL,
    ColumnElement,
    Select,
    Text,
    bindparam,
    cast,
    func,
    select,
    update,
)
from sqlalchemy.dialects.postgresql import TSQUERY
from sqlalchemy.types import UserDefinedType

from orchestrator.domain.json import digest
from orchestrator.engine.memory.entries import lock
from orchestrator.engine.memory.metered_models import MeteredModels
from orchestrator.engine.memory.tables import Entry
from orchestrator.infra.clients.models import ModelSpec
from orchestrator.infra.db.database import Tx

_CANDIDATES = 50
# The usual constant of reciprocal rank fusion, which needs no common scale for the two scores.
_DAMPING = 60
MAX_PER_SEARCH = 500
_BATCH = 64
_TIME_BUDGET_SECONDS = 10
_STORE = update(Entry).where(Entry.id == bindparam("entry"))


class _Vector(UserDefinedType[object]):
    cache_ok = True

    def get_col_spec(self, **options: object) -> str:
        return "vector"


def entries_in(tenant_id: str, spaces: Sequence[str]) -> Select[Entry]:
    return select(Entry).where(Entry.tenant_id == tenant_id, Entry.space.in_(spaces))


def has_all_words(query: str) -> ColumnElement[bool]:
    return Entry.words.bool_op("@@")(func.plainto_tsquery("english", query))


async def full_text_search(tx: Tx, entries: Select[Entry], query: str) -> list[Entry]:
    """Matches any of the query's words, since agents search with whole questions."""
    every = cast(func.plainto_tsquery("english", query), Text)
    some = select(cast(func.replace(every, " & ", " | "), TSQUERY)).scalar_subquery()
    best = func.ts_rank(Entry.words, some).desc(), Entry.seq.desc()
    found = entries.where(Entry.words.bool_op("@@")(some)).order_by(*best)
    return list(await tx.scalars(found.limit(_CANDIDATES)))


async def vector_search(
    tx: Tx, entries: Select[Entry], embedded_by: str, vector: Sequence[float]
) -> list[Entry]:
    """Ranks by cosine distance. The scan is exact, so other tenants cannot crowd out results."""
    asked = select(cast(cast(vector, ARRAY(REAL)), _Vector())).scalar_subquery()
    distance = func.cosine_distance(cast(Entry.embedding, _Vector()), asked)
    comparable = Entry.embedded_by == embedded_by, func.cardinality(Entry.embedding) == len(vector)
    found = entries.where(*comparable).order_by(distance, Entry.seq.desc())
    return list(await tx.scalars(found.limit(_CANDIDATES)))


def fuse_rankings(*rankings: Sequence[Entry]) -> list[Entry]:
    """Combines rankings by reciprocal rank fusion."""
    scores: defaultdict[str, float] = defaultdict(float)
    for ranking in rankings:
        for rank, entry in enumerate(ranking):
            scores[entry.id] += 1 / (_DAMPING + rank)
    entries = {entry.id: entry for ranking in rankings for entry in ranking}
    return sorted(entries.values(), key=lambda entry: -scores[entry.id])


@dataclass(frozen=True)
class QueryEmbedding:
    vector: list[float]
    embedded_by: str
    has_backlog: bool
    """Whether some entries still have no embedding."""


async def embed_query(
    query: str, tenant_id: str, entries: Select[Entry], model: ModelSpec, use: MeteredModels
) -> QueryEmbedding:
    """Embeds the query, along with a limited number of entries that lack an embedding."""
    embedded_by = digest([model.address, model.name])[:16]
    lacking = entries.where(Entry.embedded_by.is_distinct_from(embedded_by))
    async with use.database.reading() as tx:
        due = list(await tx.scalars(lacking.order_by(Entry.seq.desc()).limit(MAX_PER_SEARCH + 1)))
    clock = asyncio.get_running_loop().time
    enough, done = clock() + _TIME_BUDGET_SECONDS, 0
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
            return QueryEmbedding(asked, embedded_by, has_backlog=done < len(due))
