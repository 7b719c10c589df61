"""Lists, imports and erases memory entries for the HTTP API."""

from collections.abc import Sequence
from typing import TypeVar

from pydantic import Field
from sqlalchemy import ColumnElement, delete, func, select

from orchestrator.domain.errors import Invalid, NotFound, Problem
from orchestrator.domain.json import JsonObject
from orchestrator.domain.model import Id, Model, Name
from orchestrator.domain.principals import Principal, Role
from orchestrator.engine.memory import entries, search, spaces
from orchestrator.engine.memory.entries import AgentEntryView, Content, Fact
from orchestrator.engine.memory.tables import Entry
from orchestrator.identity.user_names import resolve_owners
from orchestrator.infra.audit import trail
from orchestrator.infra.db.database import Tx
from orchestrator.infra.db.paging import Page, Paging, page
from orchestrator.registry.agents.resources import agent_id_of
from orchestrator.registry.agents.tables import Agent
from orchestrator.registry.memory_settings.tables import MemoryScope


class MemoryFilter(Model):
    scope: MemoryScope | None = None
    user_id: Name | None = None
    owner_id: Id | None = None
    """The account that knows the user by that name: their own, or a service's."""
    agent_id: Id | None = None
    group: Id | None = None


class MemoryQuery(MemoryFilter, Paging):
    q: Content | None = None


class NewMemory(Fact):
    scope: MemoryScope = "user"
    user_id: Name | None = None
    owner_id: Id | None = None
    agent_id: Id | None = None
    group: Id | None = None


class MemoryImport(Model):
    entries: list[NewMemory] = Field(min_length=1, max_length=1000)
    dry_run: bool = False


class MemoryEntry(AgentEntryView):
    agent_id: str | None
    owner_id: str
    user_id: str
    run_id: str | None


def view(entry: Entry) -> MemoryEntry:
    return MemoryEntry(
        **dict(entries.agent_view(entry)),
        agent_id=spaces.name_in(entry.space, "agent"),
        owner_id=entry.owner_id,
        user_id=entry.user_id,
        run_id=entry.run_id,
    )


F = TypeVar("F", bound=MemoryFilter)


async def _with_agent_id(tx: Tx, actor: Principal, wanted: F) -> F:
    if not wanted.agent_id:
        return wanted
    agent_id = await agent_id_of(tx, actor.tenant_id, wanted.agent_id)
    return wanted.model_copy(update={"agent_id": agent_id})


async def list_entries(tx: Tx, reader: Principal, wanted: MemoryQuery) -> Page[Entry]:
    wanted = await _with_agent_id(tx, reader, wanted)
    query = select(Entry).where(
        *_owned_by(reader, everyones=reader.can_read_all), *_matching(wanted)
    )
    if wanted.q:
        query = query.where(search.has_all_words(wanted.q))
    return await page(tx, query, Entry.seq, wanted, newest_first=True)


async def import_entries(
    tx: Tx, actor: Principal, given: Sequence[NewMemory]
) -> tuple[list[str], int]:
    """Imports entries. Returns their ids in order, and the number that were new."""
    named = Agent.id.in_({new.agent_id for new in given if new.agent_id})
    agents = set(
        await tx.scalars(select(Agent.id).where(Agent.tenant_id == actor.tenant_id, named))
    )
    rows = []
    for number, new in enumerate(given):
        try:
            if new.agent_id and new.agent_id not in agents:
                raise Invalid(f"There is no agent with the id {new.agent_id!r}. Create it first.")
            rows.append(_new_entry(actor, new))
        except Problem as problem:
            detail = f"`entries.{number}`: {problem.detail}"
            raise type(problem)(detail, place=["entries", number]) from None
    ids = await entries.add(tx, actor.tenant_id, rows)
    added = sum(row.id == id for row, id in zip(rows, ids, strict=True))
    _audit(tx, actor, {"id": "entries", "action": "imported", "count": added})
    return ids, added


async def erase(tx: Tx, actor: Principal, wanted: MemoryFilter) -> int:
    wanted = await _with_agent_id(tx, actor, wanted)
    if not (conditions := _matching(wanted)):
        raise Invalid("Say what to erase: give `scope`, `userId`, `agentId` or `group`.")
    if wanted.user_id and not wanted.owner_id and actor.is_admin:
        using = select(Entry.owner_id).filter_by(tenant_id=actor.tenant_id, user_id=wanted.user_id)
        known = set(await tx.scalars(using.distinct()))
        meant = await resolve_owners(
            tx, actor.tenant_id, wanted.user_id, known, parameter="ownerId"
        )
        conditions.append(Entry.owner_id.in_(meant))
    count = await _delete(tx, actor, *conditions)
    kinds: JsonObject = {"scope": wanted.scope, "agentId": wanted.agent_id, "group": wanted.group}
    _audit(tx, actor, {"id": "entries", "action": "erased", "count": count, **kinds})
    return count


async def erase_one(tx: Tx, actor: Principal, id: str) -> None:
    if not await _delete(tx, actor, Entry.id == id):
        raise NotFound(f"You have no memory entry with the id {id!r}.")
    _audit(tx, actor, {"id": id, "action": "erased", "count": 1})


def _new_entry(actor: Principal, new: NewMemory) -> Entry:
    """Builds the row for an imported entry, after checking that the actor may write its scope."""
    if bool(new.agent_id) != (new.scope == "agent") or bool(new.group) != (new.scope == "group"):
        raise Invalid(
            "The scope `agent` needs `agentId`, and `group` needs `group`. No other does."
        )
    user_id = new.user_id or new.owner_id or actor.id
    owner_id = new.owner_id or (user_id if actor.is_admin else actor.id)
    if new.scope != "user" or owner_id != actor.id:
        actor.require(to="import into any memory but your own")
    if user_id != actor.id:
        actor.require(Role.SERVICE, to="import for another `userId`")
    space = {
        "user": spaces.of_user(owner_id, user_id),
        "agent": spaces.of_agent(new.agent_id or ""),
        "group": spaces.of_group(new.group or ""),
        "tenant": spaces.TENANT,
    }[new.scope]
    return new.entry(space, owner_id, user_id)


def _owned_by(person: Principal, *, everyones: bool) -> list[ColumnElement[bool]]:
    own = [] if everyones else [Entry.owner_id == person.id]
    return [Entry.tenant_id == person.tenant_id, *own]


def _matching(wanted: MemoryFilter) -> list[ColumnElement[bool]]:
    conditions = (
        (wanted.scope, Entry.space.startswith(f"{wanted.scope}:")),
        (wanted.user_id, Entry.user_id == wanted.user_id),
        (wanted.owner_id, Entry.owner_id == wanted.owner_id),
        (wanted.agent_id, Entry.space == spaces.of_agent(wanted.agent_id or "")),
        (wanted.group, Entry.space == spaces.of_group(wanted.group or "")),
    )
    return [condition for given, condition in conditions if given]


async def _delete(tx: Tx, actor: Principal, *conditions: ColumnElement[bool]) -> int:
    await entries.lock(tx, actor.tenant_id)
    gone = delete(Entry).where(*_owned_by(actor, everyones=actor.is_admin), *conditions)
    return await tx.scalar(select(func.count()).select_from(gone.returning(Entry.id).cte())) or 0


def _audit(tx: Tx, actor: Principal, data: JsonObject) -> None:
    if data["count"]:
        trail.record_change(tx, actor.tenant_id, actor.id, {"resource": "memory", **data})
