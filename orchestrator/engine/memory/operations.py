"""Implements the `memory_*` tools. The gateway has already validated their arguments."""

from dataclasses import dataclass

from orchestrator.domain.json import JsonObject
from orchestrator.domain.model import Id, Model, Name, parsed
from orchestrator.engine.memory import embedding, entries, graph, search, spaces
from orchestrator.engine.memory.entries import Content, Fact, recalled
from orchestrator.engine.memory.model_use import ModelUse
from orchestrator.engine.memory.spaces import Reach
from orchestrator.engine.memory.tables import Entry
from orchestrator.infra.clients.models import ModelFault
from orchestrator.infra.db.database import Database
from orchestrator.registry.memory_settings.tables import MemoryScope


class _Store(Fact):
    scope: MemoryScope
    group: Id | None = None


class _Search(Model):
    query: Content
    scope: MemoryScope | None = None
    limit: int = 10


class _Neighbours(Model):
    entity: Name
    depth: int = 1


class _Forget(Model):
    id: Id


@dataclass(frozen=True)
class Operations:
    """Runs the memory tools for one run. Each is idempotent, and raises a Problem for the agent."""

    database: Database
    reach: Reach
    models: ModelUse

    async def run(self, tool: str, arguments: JsonObject) -> JsonObject:
        match tool:
            case "memory_store" | "memory_relate":
                return await self._store(parsed(_Store, arguments))
            case "memory_search":
                return await self._search(parsed(_Search, arguments))
            case "memory_neighbours":
                return await self._neighbours(parsed(_Neighbours, arguments))
            case "memory_forget":
                return await self._forget(parsed(_Forget, arguments))
        raise LookupError(tool)

    async def _store(self, asked: _Store) -> JsonObject:
        run, space = self.reach.run, self.reach.to_write(asked.scope, asked.group)
        entry = asked.entry(space, run.owner_id, run.user_id, run.id)
        async with self.database.transaction() as tx:
            (id,) = await entries.add(tx, run.tenant_id, [entry])
        return {"id": id}

    async def _search(self, asked: _Search) -> JsonObject:
        run = self.reach.run
        wanted = [s for s in self.reach.readable if asked.scope in (None, spaces.scope_of(s))]
        reachable = search.within(run.tenant_id, wanted)
        meaning, note = None, {}
        if model := self.reach.settings.of(run.agent_id).embedding_model:
            try:
                meaning = await embedding.meaning_of(
                    asked.query, run.tenant_id, reachable, model, self.models
                )
            except ModelFault as fault:
                note = {"note": f"Searched by words alone. {fault.message}"}
        if meaning and meaning.is_behind:
            note = {"note": "Some older entries were searched by words alone, for now."}
        async with self.database.reading() as tx:
            found = await search.by_words(tx, reachable, asked.query)
            if meaning:
                near = await search.by_meaning(tx, reachable, meaning.embedded_by, meaning.vector)
                found = search.fused(found, near)
            return {"entries": _shown(found[: asked.limit]), **note}

    async def _neighbours(self, asked: _Neighbours) -> JsonObject:
        reachable = search.within(self.reach.run.tenant_id, self.reach.readable)
        async with self.database.reading() as tx:
            found = await graph.around(tx, reachable, asked.entity, asked.depth)
        return {
            "entities": [{"name": name, "distance": n} for name, n in found.distances.items()],
            "relations": _shown(found.relations),
            "facts": _shown(found.facts),
            "hasMore": found.is_cut_short,
        }

    async def _forget(self, asked: _Forget) -> JsonObject:
        reachable = search.within(self.reach.run.tenant_id, self.reach.readable)
        async with self.database.transaction() as tx:
            entry = await tx.scalar(reachable.filter_by(id=asked.id).with_for_update())
            if entry:
                self.reach.require_write(spaces.scope_of(entry.space))
                await tx.delete(entry)
        return {"found": entry is not None}


def _shown(found: list[Entry]) -> list[JsonObject]:
    return [recalled(entry).dump() for entry in found]
