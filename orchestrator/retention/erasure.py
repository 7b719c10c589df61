"""Erasing one user's content. It goes session by session, and is safe to repeat."""

from sqlalchemy import delete, func, select

from orchestrator.audit import trail
from orchestrator.credentials.tables import Credential
from orchestrator.db.database import Database
from orchestrator.domain.errors import Conflict
from orchestrator.domain.model import Model
from orchestrator.domain.people import Principal
from orchestrator.domain.retention import Erased
from orchestrator.memory.tables import Entry
from orchestrator.resources.change import Change
from orchestrator.resources.configuration import Configuration
from orchestrator.retention import content
from orchestrator.runs.tables import Run

_RUNS_NAMED = 5


class Erasure(Model):
    """How many of each were erased."""

    runs: int
    memories: int
    credentials: int


async def erase_user(
    database: Database,
    configuration: Configuration,
    actor: Principal,
    user_id: str,
    owner_id: str | None,
) -> Erasure:
    """With `owner_id`, only of the user whom that account knows by this name."""
    actor.require(to="erase a user's content")
    theirs = {"tenant_id": actor.tenant_id, "user_id": user_id}
    theirs |= {"owner_id": owner_id} if owner_id else {}
    runs = await _erase_sessions(database, actor, theirs)

    async def erase_the_rest(change: Change) -> Erasure:
        keys = select(Credential).filter_by(tenant_id=actor.tenant_id)
        keys = keys.where(Credential.key.endswith(f"/{user_id}", autoescape=True))
        own = [
            key
            for key in await change.tx.scalars(keys)
            if key.spec.user_id == user_id and owner_id in (None, key.spec.account_id)
        ]
        for key in own:
            await configuration.stores["credentials"].delete(change, key)
        gone = delete(Entry).filter_by(**theirs).returning(Entry.id).cte()
        memories = await change.tx.scalar(select(func.count()).select_from(gone)) or 0
        erasure = Erasure(runs=runs, memories=memories, credentials=len(own))
        data = {"userId": user_id, "ownerId": owner_id, **erasure.dump()}
        scope = trail.Scope(actor.tenant_id)
        trail.record(change.tx, scope, trail.EventType.CONFIG_ERASE, actor.id, data)
        return erasure

    erasure, _ = await configuration.change(actor, erase_the_rest)
    return erasure


async def _erase_sessions(database: Database, actor: Principal, theirs: dict[str, str]) -> int:
    roots = select(Run).filter_by(**theirs, parent_run_id=None)
    holding = roots.with_only_columns(Run.conversation, Run.session_id).distinct()
    async with database.reading() as tx:
        _require_ended(list(await tx.scalars(roots.filter_by(finished_at=None).limit(_RUNS_NAMED))))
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
            f"This user has runs that have not ended: {', '.join(live[:_RUNS_NAMED])}. "
            "Cancel them or wait for them, and erase again.",
            code="runs_unfinished",
        )
