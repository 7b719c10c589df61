"""Implements the `memory_*` tools. The gateway has already validated their arguments."""

from dataclasses import dataclass

from orchestrator.domain.json import JsonObject
from orchestrator.domain.model import Id, Model, Name, parse_model
from orchestrator.engine.memory import entries, graph, search, spaces
from orchestrator.engine.memory.entries import Content, Fact, agent_view
from orchestrator.engine.memory.metered_models import MeteredModels
from orchestrator.engine.memory.spaces import MemoryAccess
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
class MemoryTools:
    """Runs the memory tools for one run. Each is idempotent, and raises a Problem for the agent."""

    database: Database
    access: MemoryAccess
    models: MeteredModels

    async def run(self, tool: str, arguments: JsonObject) -> JsonObject:
        match tool:
            case "memory_store" | "memory_relate":
                return await self._store(parse_model(_Store, arguments))
            case "memory_search":
                return await self._search(parse_model(_Search, arguments))
            case "memory_neighbours":
                return await self._neighbours(parse_model(_Neighbours, arguments))
            case "memory_forget":
                return await self._forget(parse_model(_Forget, arguments))
        raise LookupError(tool)

    async def _store(self, arguments: _Store) -> JsonObject:
        run, space = self.access.run, self.access.space_to_write(arguments.scope, arguments.group)
        entry = arguments.entry(space, run.owner_id, run.user_id, run.id)
        async with self.database.transaction() as tx:
            (id,) = await entries.add(tx, run.tenant_id, [entry])
        return {"id": id}

    async def _search(self, arguments: _Search) -> JsonObject:
        run = self.access.run
        wanted = [s for s in self.access.readable if arguments.scope in (None, spaces.scope_of(s))]
        reachable = search.entries_in(run.tenant_id, wanted)
        embedded, note = None, {}
        if model := self.access.settings.of(run.agent_id).embedding_model:
            try:
                embedded = await search.embed_query(
                    arguments.query, run.tenant_id, reachable, model, self.models
                )
            except ModelFault as fault:
                note = {"note": f"Searched by words alone. {fault.message}"}
        if embedded and embedded.has_backlog:
            note = {"note": "Some older entries were searched by words alone, for now."}
        async with self.database.reading() as tx:
            found = await search.full_text_search(tx, reachable, arguments.query)
            if embedded:
                near = await search.vector_search(
                    tx, reachable, embedded.embedded_by, embedded.vector
                )
                found = search.fuse_rankings(found, near)
            return {"entries": _shown(found[: arguments.limit]), **note}

    async def _neighbours(self, arguments: _Neighbours) -> JsonObject:
        reachable = search.entries_in(self.access.run.tenant_id, self.access.readable)
        async with self.database.reading() as tx:
            found = await graph.neighbourhood(tx, reachable, arguments.entity, arguments.depth)
        return {
            "entities": [{"name": name, "distance": n} for name, n in found.distances.items()],
            "relations": _shown(found.relations),
            "facts": _shown(found.facts),
            "hasMore": found.has_more,
        }

    async def _forget(self, arguments: _Forget) -> JsonObject:
        reachable = search.entries_in(self.access.run.tenant_id, self.access.readable)
        async with self.database.transaction() as tx:
            entry = await tx.scalar(reachable.filter_by(id=arguments.id).with_for_update())
            if entry:
                self.access.require_write(spaces.scope_of(entry.space))
                await tx.delete(entry)
        return {"found": entry is not None}


def _shown(found: list[Entry]) -> list[JsonObject]:
    return [agent_view(entry).dump() for entry in found]
