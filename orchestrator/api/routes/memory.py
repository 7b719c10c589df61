"""Routes that list, import and erase memory entries."""

from typing import Annotated

from fastapi import Query

from orchestrator.api import entry
from orchestrator.api.entry import Actor
from orchestrator.api.lists import Listing
from orchestrator.api.services import Use
from orchestrator.domain.model import Model
from orchestrator.engine.memory import curation
from orchestrator.engine.memory.curation import MemoryEntry, MemoryFilter, MemoryImport, MemoryQuery

router = entry.router("memory")


class MemoryImported(Model):
    ids: list[str]
    added: int


class MemoryErased(Model):
    erased: int


@router.get("/memory")
async def list_memory(
    use: Use, actor: Actor, wanted: Annotated[MemoryQuery, Query()]
) -> Listing[MemoryEntry]:
    """Newest first. Auditors see all, and others what they and their runs wrote."""
    async with use.database.reading() as tx:
        found = await curation.listed(tx, actor, wanted)
    return Listing(items=list(map(curation.view, found.items)), next_cursor=found.next_cursor)


@router.post("/memory/import")
async def import_memory(use: Use, actor: Actor, body: MemoryImport) -> MemoryImported:
    """All of them or none. What is remembered already is not added again."""
    async with use.database.transaction() as tx:
        ids, added = await curation.bring_in(tx, actor, body.entries)
        if body.dry_run:
            await tx.rollback()
    return MemoryImported(ids=ids, added=added)


@router.post("/memory/erase")
async def erase_memory(use: Use, actor: Actor, body: MemoryFilter) -> MemoryErased:
    """Administrators erase anyone's, and others their own."""
    async with use.database.transaction() as tx:
        return MemoryErased(erased=await curation.erase(tx, actor, body))


@router.delete("/memory/{id}", status_code=204)
async def erase_memory_entry(use: Use, actor: Actor, id: str) -> None:
    async with use.database.transaction() as tx:
        await curation.erase_one(tx, actor, id)
