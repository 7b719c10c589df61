"""Stores memory entries, and converts them to the form that an agent sees."""

import unicodedata
from collections.abc import Sequence
from typing import Annotated, Self

from pydantic import StringConstraints, model_validator
from sqlalchemy import func, select

from orchestrator.domain.clock import Moment, now
from orchestrator.domain.errors import Conflict
from orchestrator.domain.json import digest
from orchestrator.domain.model import Model, Name
from orchestrator.engine.memory import spaces
from orchestrator.engine.memory.tables import Entry
from orchestrator.infra.db.database import Tx, lock_key
from orchestrator.infra.db.tables import new_id
from orchestrator.registry.memory_settings.tables import MemoryScope
from orchestrator.registry.tools.memory_tools import MAX_CONTENT

MAX_IN_SPACE = 20_000

Content = Annotated[
    str, StringConstraints(strip_whitespace=True, pattern=r"^[^\x00]+$", max_length=MAX_CONTENT)
]


def normalise_entity(name: str) -> str:
    """Normalises an entity's name, so that ACME and Acme are the same entity."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())[:256]


class Fact(Model):
    content: Content | None = None
    entity: Name | None = None
    relation: Name | None = None
    target: Name | None = None

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        is_edge = self.entity and self.relation and self.target
        if not is_edge and (self.relation or self.target or not self.content):
            raise ValueError("give `content`, or all of `entity`, `relation` and `target`")
        return self

    def entry(self, space: str, owner_id: str, user_id: str, run_id: str | None = None) -> Entry:
        edge = [
            name and normalise_entity(name) for name in (self.entity, self.relation, self.target)
        ]
        return Entry(
            id=new_id(),
            space=space,
            owner_id=owner_id,
            user_id=user_id,
            run_id=run_id,
            content=self.content or f"{self.entity} {self.relation} {self.target}",
            entity=edge[0],
            relation=edge[1],
            target=edge[2],
            digest=digest([self.content, *edge]),
            created_at=now(),
        )


async def lock(tx: Tx, tenant_id: str) -> None:
    """Takes the tenant's memory lock, so that writers of several entries cannot deadlock."""
    await tx.lock(lock_key("memory", tenant_id))


async def add(tx: Tx, tenant_id: str, entries: Sequence[Entry]) -> list[str]:
    """Adds the entries and returns their ids. A duplicate gets the id of the existing entry."""
    by_space: dict[str, list[Entry]] = {}
    for entry in entries:
        by_space.setdefault(entry.space, []).append(entry)
    await lock(tx, tenant_id)
    ids: dict[tuple[str, str], str] = {}
    for space, wanted in by_space.items():
        here = (Entry.tenant_id == tenant_id, Entry.space == space)
        twins = select(Entry.digest, Entry.id).where(Entry.digest.in_(e.digest for e in wanted))
        ids |= {(space, known): id for known, id in await tx.execute(twins.where(*here))}
        new = [e for e in wanted if ids.setdefault((space, e.digest), e.id) == e.id]
        held = await tx.scalar(select(func.count()).where(*here)) or 0
        if held + len(new) > MAX_IN_SPACE:
            raise Conflict(
                f"The memory of one {spaces.scope_of(space)} holds {MAX_IN_SPACE:,} entries at "
                "most. Erase some first.",
                code="memory_full",
            )
        for entry in new:
            entry.tenant_id = tenant_id
        tx.add_all(new)
    # Flush now, because the batched write at commit would set the generated column.
    await tx.flush()
    return [ids[entry.space, entry.digest] for entry in entries]


class AgentEntryView(Model):
    """An entry as an agent sees it. It does not reveal whose run wrote a shared entry."""

    id: str
    scope: MemoryScope
    group: str | None
    content: str
    entity: str | None
    relation: str | None
    target: str | None
    created_at: Moment


def agent_view(entry: Entry) -> AgentEntryView:
    return AgentEntryView(
        id=entry.id,
        scope=spaces.scope_of(entry.space),
        group=spaces.name_in(entry.space, "group"),
        content=entry.content,
        entity=entry.entity,
        relation=entry.relation,
        target=entry.target,
        created_at=entry.created_at,
    )
