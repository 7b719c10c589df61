"""Erases one user's content, one session at a time. It is safe to repeat."""

from functools import partial

from sqlalchemy import delete, func, select, union

from orchestrator.domain.errors import Conflict
from orchestrator.domain.model import Model
from orchestrator.domain.principals import Principal
from orchestrator.domain.retention import Erased
from orchestrator.engine.artifacts import transitions as artifacts
from orchestrator.engine.artifacts.tables import Artifact, Status
from orchestrator.engine.memory.tables import Entry
from orchestrator.engine.runs.tables import Run
from orchestrator.identity.user_names import resolve_owners
from orchestrator.infra.audit import trail
from orchestrator.infra.db.database import Database, Tx
from orchestrator.infra.resources.change import Change
from orchestrator.infra.resources.configuration import Configuration
from orchestrator.operations.retention import content
from orchestrator.operations.schedules import erasure as schedules
from orchestrator.registry.connections import transitions as connections
from orchestrator.registry.connections.tables import PendingConsent, ServerConnection
from orchestrator.registry.credentials.tables import Credential

_MAX_RUNS_IN_ERROR = 5


class Erasure(Model):
    """How many of each were erased."""

    runs: int
    memories: int
    credentials: int
    connections: int | None = None
    """Their connections to MCP servers, if they had any."""
    schedules: int | None = None
    """Their schedules, if they had any. These lose their input, and stop."""
    artifacts: int | None = None
    """Their uploads and the files that their runs made, if they had any."""
    other_owners: list[str] | None = None
    """Accounts that have another user of this name, who was left alone."""


async def erase_user(
    database: Database,
    configuration: Configuration,
    actor: Principal,
    user_id: str,
    owner_id: str | None,
) -> Erasure:
    """`owner_id` is the account that `user_id` belongs to."""
    actor.require(to="erase a user's content")
    theirs = {"tenant_id": actor.tenant_id, "user_id": user_id}
    async with database.reading() as tx:
        known = await _owners_using(tx, actor.tenant_id, user_id)
        owners = (
            [owner_id]
            if owner_id
            else await resolve_owners(tx, actor.tenant_id, user_id, known, parameter="ownerId")
        )
    others = sorted(known - set(owners))
    # Schedules go first, so that none starts a run behind the erasure.
    stop = partial(schedules.erase, configuration.stores["schedules"], user_id, owners)
    stopped, _ = await configuration.change(actor, stop)
    files = (
        Artifact.tenant_id == actor.tenant_id,
        Artifact.user_id == user_id,
        Artifact.owner_id.in_(owners),
    )
    async with database.reading() as tx:
        held_files = await tx.scalar(
            select(func.count()).where(*files, Artifact.status == Status.READY)
        )
    runs = await _erase_sessions(database, actor, theirs, owners)

    async def erase_the_rest(change: Change) -> Erasure:
        own = [
            key
            for key in await _credentials_of(change.tx, actor.tenant_id, user_id)
            if key.spec.account_id in owners or not (key.spec.account_id or others)
        ]
        for key in own:
            await configuration.stores["credentials"].delete(change, key)
        entries = delete(Entry).filter_by(**theirs).where(Entry.owner_id.in_(owners))
        gone = entries.returning(Entry.id).cte()
        memories = await change.tx.scalar(select(func.count()).select_from(gone)) or 0
        begun = delete(PendingConsent).filter_by(**theirs)
        await change.tx.execute(begun.where(PendingConsent.account_id.in_(owners)))
        held = ServerConnection.user_id == user_id, ServerConnection.account_id.in_(owners)
        dropped = await connections.drop(change.tx, actor.tenant_id, actor.id, *held)
        await artifacts.delete_where(change.tx, actor.id, *files)
        erasure = Erasure(
            runs=runs,
            memories=memories,
            credentials=len(own),
            connections=dropped or None,
            schedules=stopped or None,
            artifacts=held_files or None,
        )
        data = {"userId": user_id, "ownerId": owner_id, "owners": [*owners], **erasure.dump()}
        scope = trail.Scope(actor.tenant_id)
        trail.record(change.tx, scope, trail.EventType.CONFIG_ERASE, actor.id, data)
        return erasure

    erasure, _ = await configuration.change(actor, erase_the_rest)
    return erasure.model_copy(update={"other_owners": others or None})


async def _owners_using(tx: Tx, tenant_id: str, user_id: str) -> set[str]:
    """Erased runs count too, so that a repeated erasure cannot reach another user of that name."""
    named = union(
        *(
            select(table.owner_id).filter_by(tenant_id=tenant_id, user_id=user_id)
            for table in (Run, Entry, Artifact)
        )
    )
    accounts = (key.spec.account_id for key in await _credentials_of(tx, tenant_id, user_id))
    connected = select(ServerConnection.account_id).filter_by(tenant_id=tenant_id, user_id=user_id)
    return {*await tx.scalars(named), *filter(None, [*accounts, *await tx.scalars(connected)])}


async def _credentials_of(tx: Tx, tenant_id: str, user_id: str) -> list[Credential]:
    keys = select(Credential).filter_by(tenant_id=tenant_id)
    keys = keys.where(Credential.key.endswith(f"/{user_id}", autoescape=True))
    return [key for key in await tx.scalars(keys) if key.spec.user_id == user_id]


async def _erase_sessions(
    database: Database, actor: Principal, theirs: dict[str, str], owners: list[str]
) -> int:
    roots = select(Run).filter_by(**theirs, parent_run_id=None).where(Run.owner_id.in_(owners))
    holding = roots.with_only_columns(Run.conversation, Run.session_id).distinct()
    async with database.reading() as tx:
        _require_ended(
            list(await tx.scalars(roots.filter_by(finished_at=None).limit(_MAX_RUNS_IN_ERROR)))
        )
        sessions = (await tx.execute(holding.where(Run.erased.is_distinct_from(Erased.ALL)))).all()
    erased = 0
    for conversation, session_id in sessions:
        async with database.transaction() as tx:
            await tx.lock(conversation)
            family = await content.runs_of(tx, actor.tenant_id, session_id)
            _require_ended(family)
            if own := [run for run in family if run.session_id == session_id]:
                latest = max(own, key=lambda run: run.number)
                erased += await content.erase(tx, latest, family, Erased.ALL, actor.id)
    return erased


def _require_ended(runs: list[Run]) -> None:
    if live := [run.id for run in runs if not run.finished_at]:
        raise Conflict(
            f"This user has runs that have not ended: {', '.join(live[:_MAX_RUNS_IN_ERROR])}. "
            "Cancel them or wait for them, and erase again.",
            code="runs_unfinished",
        )
