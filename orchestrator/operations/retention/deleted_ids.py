"""Keeps a deleted user's or agent's data away from whoever reuses the id.

Runs, memory and spending outlive their account or agent, and refer to it by id. On deletion they
move to a reserved alias, where administrators can still read and erase them.
"""

import secrets
from collections.abc import Mapping
from functools import partial

from sqlalchemy import ColumnElement, delete, exists, func, select, update

from orchestrator.domain.clock import now
from orchestrator.domain.errors import Invalid
from orchestrator.engine.gateway.tables import StandingApproval
from orchestrator.engine.memory import entries, spaces
from orchestrator.engine.memory.tables import Entry
from orchestrator.engine.runs import erasure
from orchestrator.engine.runs.tables import Run, Session
from orchestrator.engine.surfaces import inbox
from orchestrator.engine.surfaces.tables import Surface, SurfaceStatus, Vote
from orchestrator.governance.budgets import payers, totals
from orchestrator.identity.tables import DeletedId
from orchestrator.identity.tenants import system_in
from orchestrator.infra.db.database import Database, Tx
from orchestrator.infra.db.tables import Table
from orchestrator.infra.resources.change import Change
from orchestrator.infra.resources.configuration import Configuration
from orchestrator.infra.resources.resource import in_tenant
from orchestrator.infra.resources.store import Store
from orchestrator.operations.notifications.push import erasure as push_configs
from orchestrator.operations.retention.user_lists import renamed
from orchestrator.registry.agents.tables import Agent
from orchestrator.registry.credentials.tables import Credential

_PREFIX = "deleted:"


async def detach_deleted(stores: Mapping[str, Store], change: Change) -> None:
    """A configuration rule that moves the data of deleted users and agents to aliases."""
    for outcome in change.outcomes:
        if outcome.action != "created" or not outcome.id.startswith(_PREFIX):
            continue
        if await change.tx.get(DeletedId, (change.tenant_id, outcome.id)):
            raise Invalid(f"{outcome.id!r} holds what a deleted id left. Choose another id.")
    for resource in ("users", "agents"):
        for id in change.deleted(resource):
            deleted = DeletedId(
                tenant_id=change.tenant_id,
                alias=f"{_PREFIX}{id[:100]}:{secrets.token_hex(6)}",
                resource=resource,
                id=id,
                deleted_at=now(),
                is_detached=False,
            )
            change.tx.add(deleted)
            await _detach(stores, change, deleted)


async def detach_migrated(database: Database, configuration: Configuration) -> None:
    """Handles the deletions that a migration found in the audit trail. Run it before serving."""
    due = select(DeletedId).filter_by(is_detached=False).order_by(DeletedId.deleted_at)

    async def detach_all(stores: Mapping[str, Store], change: Change) -> None:
        for deleted in list(await change.tx.scalars(due.filter_by(tenant_id=change.tenant_id))):
            await _detach(stores, change, deleted)

    async with database.reading() as tx:
        tenants = set(await tx.scalars(due.with_only_columns(DeletedId.tenant_id)))
    for tenant_id in tenants:
        await configuration.change(system_in(tenant_id), partial(detach_all, configuration.stores))


async def _detach(stores: Mapping[str, Store], change: Change, deleted: DeletedId) -> None:
    """Moves only data from before the deletion, because the id may have been reused since."""
    if deleted.resource == "users":
        await _delete_credentials(change, stores["credentials"], deleted)
        await _detach_user(change.tx, deleted)
    else:
        await _detach_agent(change.tx, deleted)
    deleted.is_detached = True


async def _delete_credentials(change: Change, store: Store, user: DeletedId) -> None:
    acted_for = select(Run.user_id).filter_by(tenant_id=user.tenant_id, owner_id=user.id).distinct()
    names = {user.id, *await change.tx.scalars(acted_for)}
    stored = in_tenant(Credential, user.tenant_id).where(Credential.updated_at <= user.deleted_at)
    for credential in list(await change.tx.scalars(stored)):
        spec = credential.spec
        if spec.account_id == user.id or (spec.account_id is None and spec.user_id in names):
            await store.delete(change, credential)


async def _detach_user(tx: Tx, user: DeletedId) -> None:
    own = (Run.tenant_id == user.tenant_id, Run.owner_id == user.id)
    live = select(Run.conversation).where(*own, Run.finished_at.is_(None)).distinct()
    for conversation in sorted(await tx.scalars(live)):
        await tx.lock(conversation)
    await _rename_in_surfaces(tx, user)
    await _delete_threads(tx, user, Session.owner_id == user.id)
    await erasure.delete_idempotency_keys(tx, *own, Run.created_at <= user.deleted_at)
    await push_configs.erase(tx, *own, Run.created_at <= user.deleted_at)
    await _move_memory(tx, user, spaces.of_user(user.id, ""), spaces.of_user(user.alias, ""))
    await totals.reassign(
        tx,
        user.tenant_id,
        user.deleted_at.date(),
        payers.of_user(user.id, user.id),
        payers.of_user(user.alias, user.id),
    )
    old, new = (payers.of_user(owner_id, "") for owner_id in (user.id, user.alias))
    await totals.reassign(tx, user.tenant_id, user.deleted_at.date(), old, new, is_prefix=True)
    importers = in_tenant(Agent, user.tenant_id).where(Agent.awaited.is_not(None))
    for agent in await tx.scalars(importers.where(Agent.created_at <= user.deleted_at)):
        if agent.awaited and agent.awaited.by == user.id:
            agent.awaited = agent.awaited.model_copy(update={"by": user.alias})
    # Tables are found by column, so that a new table with an `owner_id` cannot be missed.
    for table in Table.metadata.tables.values():
        if "owner_id" in table.c:
            theirs = update(table).filter_by(tenant_id=user.tenant_id, owner_id=user.id)
            earlier = theirs.where(table.c.created_at <= user.deleted_at)
            await tx.execute(earlier.values(owner_id=user.alias))


async def _rename_in_surfaces(tx: Tx, user: DeletedId) -> None:
    old, new = f"user:{user.id}", f"user:{user.alias}"
    earlier = (Surface.tenant_id == user.tenant_id, Surface.requested_at <= user.deleted_at)
    pending = select(Surface).where(*earlier, Surface.status == SurfaceStatus.PENDING)
    for surface in list(await tx.scalars(pending)):
        requirements = [renamed(each, user.id, user.alias) for each in surface.requirements]
        if requirements != surface.requirements:
            surface.requirements = requirements
            surface.asked = inbox.answerer_terms(surface)
    seen = update(Surface).where(*earlier, Surface.audience.op("@>", is_comparison=True)([old]))
    await tx.execute(seen.values(audience=func.array_replace(Surface.audience, old, new)))
    cast = update(Vote).where(Vote.user_id == user.id, Vote.at <= user.deleted_at)
    on_these = cast.where(Vote.surface_id.in_(select(Surface.id).where(*earlier)))
    await tx.execute(on_these.values(user_id=user.alias))


async def _detach_agent(tx: Tx, agent: DeletedId) -> None:
    went_on = exists().where(
        Run.tenant_id == Session.tenant_id,
        Run.session_id == Session.id,
        Run.created_at > agent.deleted_at,
    )
    its = (Session.agent_id == agent.id, ~went_on)
    await _delete_threads(tx, agent, *its)
    sessions = update(Session).where(Session.tenant_id == agent.tenant_id, *its)
    await tx.execute(sessions.values(agent_id=agent.alias))
    through_it = select(Surface.id).where(
        Surface.tenant_id == agent.tenant_id,
        Surface.created_at <= agent.deleted_at,
        Surface.chain.op("@>", is_comparison=True)([agent.id]),
    )
    await tx.execute(delete(StandingApproval).where(StandingApproval.id.in_(through_it)))
    await _move_memory(tx, agent, spaces.of_agent(agent.id), spaces.of_agent(agent.alias))
    old, new = (payers.of_agent(id) for id in (agent.id, agent.alias))
    await totals.reassign(tx, agent.tenant_id, agent.deleted_at.date(), old, new)


async def _move_memory(tx: Tx, deleted: DeletedId, old: str, new: str) -> None:
    """A space name that ends in a slash matches all the spaces of an account."""
    await entries.lock(tx, deleted.tenant_id)
    within = Entry.space.startswith(old, autoescape=True) if old[-1] == "/" else Entry.space == old
    earlier = update(Entry).where(
        Entry.tenant_id == deleted.tenant_id, Entry.created_at <= deleted.deleted_at, within
    )
    await tx.execute(earlier.values(space=func.concat(new, func.substr(Entry.space, len(old) + 1))))


async def _delete_threads(tx: Tx, deleted: DeletedId, *of_sessions: ColumnElement[bool]) -> None:
    """Deletes AG-UI threads, which would lead a reused account or agent id to the old sessions."""
    threads, exchanges = (Table.metadata.tables[n] for n in ("agui_threads", "agui_exchanges"))
    sessions = select(Session.id).where(
        Session.tenant_id == deleted.tenant_id, Session.created_at <= deleted.deleted_at
    )
    theirs = (
        threads.c.tenant_id == deleted.tenant_id,
        threads.c.session_id.in_(sessions.where(*of_sessions)),
    )
    keys = select(threads.c.key).where(*theirs)
    await tx.execute(delete(exchanges).where(exchanges.c.thread_key.in_(keys)))
    await tx.execute(delete(threads).where(*theirs))
