"""Full-text, vector and hybrid search over memory entries."""

from collections import defaultdict
from collections.abc import Sequence

from sqlalchemy import ARRAY, REAL, ColumnElement, Select, Text, cast, func, select
from sqlalchemy.dialects.postgresql import TSQUERY
from sqlalchemy.types import UserDefinedType

from orchestrator.engine.memory.tables import Entry
from orchestrator.infra.db.database import Tx

_CANDIDATES = 50
# The usual constant of reciprocal rank fusion, which needs no common scale for the two scores.
_DAMPING = 60


class _Vector(UserDefinedType[object]):
    cache_ok = True

    def get_col_spec(self, **options: object) -> str:
        return "vector"


def within(tenant_id: str, spaces: Sequence[str]) -> Select[Entry]:
    return select(Entry).where(Entry.tenant_id == tenant_id, Entry.space.in_(spaces))


def has_all_words(query: str) -> ColumnElement[bool]:
    return Entry.words.bool_op("@@")(func.plainto_tsquery("english", query))


async def by_words(tx: Tx, entries: Select[Entry], query: str) -> list[Entry]:
    """Matches any of the query's words, since agents search with whole questions."""
    every = cast(func.plainto_tsquery("english", query), Text)
    some = select(cast(func.replace(every, " & ", " | "), TSQUERY)).scalar_subquery()
    best = func.ts_rank(Entry.words, some).desc(), Entry.seq.desc()
    found = entries.where(Entry.words.bool_op("@@")(some)).order_by(*best)
    return list(await tx.scalars(found.limit(_CANDIDATES)))


async def by_meaning(
    tx: Tx, entries: Select[Entry], embedded_by: str, vector: Sequence[float]
) -> list[Entry]:
    """Ranks by cosine distance. The scan is exact, so other tenants cannot crowd out results."""
    asked = select(cast(cast(vector, ARRAY(REAL)), _Vector())).scalar_subquery()
    distance = func.cosine_distance(cast(Entry.embedding, _Vector()), asked)
    comparable = Entry.embedded_by == embedded_by, func.cardinality(Entry.embedding) == len(vector)
    found = entries.where(*comparable).order_by(distance, Entry.seq.desc())
    return list(await tx.scalars(found.limit(_CANDIDATES)))


def fused(*rankings: Sequence[Entry]) -> list[Entry]:
    """Combines rankings by reciprocal rank fusion."""
    scores: defaultdict[str, float] = defaultdict(float)
    for ranking in rankings:
        for rank, entry in enumerate(ranking):
            scores[entry.id] += 1 / (_DAMPING + rank)
    entries = {entry.id: entry for ranking in rankings for entry in ranking}
    return sorted(entries.values(), key=lambda entry: -scores[entry.id])
