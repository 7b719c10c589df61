"""Traverses the relations between entities, in both directions."""

from dataclasses import dataclass

from sqlalchemy import Select, or_

from orchestrator.engine.memory.entries import normalise_entity
from orchestrator.engine.memory.tables import Entry
from orchestrator.infra.db.database import Tx

MAX_FOUND = 200


@dataclass(frozen=True)
class Neighbourhood:
    distances: dict[str, int]
    relations: list[Entry]
    facts: list[Entry]
    has_more: bool


async def neighbourhood(tx: Tx, entries: Select[Entry], entity: str, depth: int) -> Neighbourhood:
    """Returns the relations and facts within `depth` of an entity, nearest then newest first."""
    distances = {normalise_entity(entity): 0}
    relations: list[Entry] = []
    entries = entries.order_by(Entry.seq.desc())
    for distance in range(1, depth + 1):
        frontier = [name for name, steps in distances.items() if steps == distance - 1]
        touching = entries.where(
            Entry.target.is_not(None),
            or_(Entry.entity.in_(frontier), Entry.target.in_(frontier)),
            Entry.id.not_in([edge.id for edge in relations]),
        )
        relations += await tx.scalars(touching.limit(MAX_FOUND + 1 - len(relations)))
        for edge in relations[:MAX_FOUND]:
            for end in filter(None, (edge.entity, edge.target)):
                distances.setdefault(end, distance)
    about = entries.where(Entry.target.is_(None), Entry.entity.in_(distances))
    own_first = about.order_by(None).order_by(
        Entry.entity != normalise_entity(entity), Entry.seq.desc()
    )
    facts = list(await tx.scalars(own_first.limit(MAX_FOUND + 1)))
    has_more = max(len(relations), len(facts)) > MAX_FOUND
    return Neighbourhood(distances, relations[:MAX_FOUND], facts[:MAX_FOUND], has_more)
