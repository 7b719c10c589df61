"""Routes that list, import and erase memory entries."""

from typing import Annotated

from fastapi import Query

from orchestrator.api import routing
from orchestrator.api.pagination import Listing
from orchestrator.api.routing import Actor
from orchestrator.api.services import ServicesDep
from orchestrator.domain.model import Model
from orchestrator.engine.memory import management
from orchestrator.engine.memory.management import (
    MemoryEntry,
    MemoryFilter,
    MemoryImport,
    MemoryQuery,
)

router = routing.router("memory")


class MemoryImported(Model):
    ids: list[str]
    added: int


class MemoryErased(Model):
    erased: int


@router.get("/memory")
async def list_memory(
    services: ServicesDep, actor: Actor, params: Annotated[MemoryQuery, Query()]
) -> Listing[MemoryEntry]:
    """Newest first. Auditors see all, and others what they and their runs wrote."""
    async with services.database.reading() as tx:
        found = await management.list_entries(tx, actor, params)
    return Listing(items=list(map(management.view, found.items)), next_cursor=found.next_cursor)


@router.post("/memory/import")
async def import_memory(services: ServicesDep, actor: Actor, body: MemoryImport) -> MemoryImported:
    """All of them or none. What is remembered already is not added again."""
    async with services.database.transaction() as tx:
        ids, added = await management.import_entries(tx, actor, body.entries)
        if body.dry_run:
            await tx.rollback()
    return MemoryImported(ids=ids, added=added)


@router.post("/memory/erase")
async def erase_memory(services: ServicesDep, actor: Actor, body: MemoryFilter) -> MemoryErased:
    """Administrators erase anyone's, and others their own."""
    async with services.database.transaction() as tx:
        return MemoryErased(erased=await management.erase(tx, actor, body))


@router.delete("/memory/{id}", status_code=204)
async def erase_memory_entry(services: ServicesDep, actor: Actor, id: str) -> None:
    async with services.database.transaction() as tx:
        await management.erase_one(tx, actor, id)
