"""Finds and locks runs and sessions.

One lock covers a session, its runs, their children and all their calls and surfaces. It is held
only briefly, and with a single lock there is no lock order to get wrong.
"""

from typing import TypeVarTuple

from sqlalchemy import (
    ColumnElement,
    Select,
    and_,
    any_,
    bindparam,
    exists,
    func,
    or_,
    select,
    text,
    true,
)
from sqlalchemy.orm import contains_eager, joinedload, undefer_group

from orchestrator.domain.clock import now
from orchestrator.domain.errors import Conflict, NotFound
from orchestrator.domain.principals import Principal
from orchestrator.domain.runs import RunStatus
from orchestrator.engine.runs.tables import FlowRun, IdempotencyKey, Run, Session, Turn
from orchestrator.infra.db.database import Tx
from orchestrator.infra.db.prepared import Query
from orchestrator.infra.db.tables import Table
from orchestrator.infra.resources.change import Change
from orchestrator.registry.agents.tables import Agent

Rows = TypeVarTuple("Rows")

_TAKE_LOCK = select(func.pg_advisory_xact_lock(Run.conversation)).where(Run.id == bindparam("id"))


def with_lock(query: Select[*Rows], *also: type[Table]) -> Select[*Rows]:
    """Makes the query take the lock of the run bound as `id`, and read in the same statement."""
    locked = _TAKE_LOCK.correlate(None).scalar_subquery().is_not(None)
    return (
        query.join(Run.turn)
        .options(contains_eager(Run.turn))
        .where(Run.id == bindparam("id"), locked)
        # Without row locks, it would read the rows as they were before the lock was granted.
        .with_for_update(key_share=True, of=[Run, Turn, *also])
        .execution_options(populate_existing=True)
    )


_LOCKED_RUN = with_lock(select(Run))
# The status is spelled out, so that a prepared statement's plan can use the partial index.
_RUNNING = (
    select(Run.tenant_id, func.count())
    .where(text("status = 'running'"), ~Run.runs_in_caller)
    .group_by(Run.tenant_id)
)
_IS_BUSY = Query(
    select(exists().where(Run.conversation == bindparam("key"), Run.finished_at.is_(None))),
    usually=False,
)
WITH_PROGRESS = joinedload(Run.flow).undefer(FlowRun.progress)


async def lock(tx: Tx, run_id: str) -> Run:
    if tx.is_optimistic:
        run = await tx.get_one(Run, run_id)
        await tx.guard(run.conversation)
        return run
    return (await tx.scalars(_LOCKED_RUN, {"id": run_id})).one()


async def lock_if_exists(tx: Tx, run_id: str) -> None:
    await tx.execute(_TAKE_LOCK, {"id": run_id})


async def is_busy(tx: Tx, conversation: int) -> bool:
    return bool(await tx.assume(_IS_BUSY, key=conversation))


async def live(tx: Tx, conversation: int) -> list[Run]:
    """Returns the running tree and the runs queued behind it, oldest first."""
    query = select(Run).where(Run.conversation == conversation, Run.finished_at.is_(None))
    return list(await tx.scalars(query.order_by(Run.seq)))


async def live_tree(tx: Tx, run: Run) -> list[Run]:
    return [r for r in await live(tx, run.conversation) if r.root_run_id == run.root_run_id]


async def live_descendants(tx: Tx, run: Run) -> list[Run]:
    return [r for r in await live(tx, run.conversation) if run.id in r.lineage]


async def ancestors(tx: Tx, run: Run) -> list[Run]:
    return [await tx.get_one(Run, run_id) for run_id in run.lineage]


async def count_running(tx: Tx) -> dict[str, int]:
    return {row[0]: row[1] for row in await tx.execute(_RUNNING)}


def in_subtree(run: Run) -> ColumnElement[bool]:
    """Returns a filter for the run and all its descendants."""
    beneath = and_(
        Run.root_run_id == run.root_run_id,
        Run.parent_run_id.is_not(None),
        any_(Run.lineage) == run.id,
    )
    return or_(Run.id == run.id, beneath)


async def in_subtrees_with_retried(tx: Tx, run: Run) -> ColumnElement[bool]:
    """Returns a filter for the run, the runs that it retries, and all their descendants."""
    return or_(in_subtree(run), *[in_subtree(await tx.get_one(Run, id)) for id in run.retried])


def ids_in_tree(root_run_id: str) -> list[Select[str]]:
    """Returns queries for the runs of a tree, and of the trees that it retries."""
    ids = func.unnest(func.array_append(Run.retried, Run.id))
    roots: Select[str] = select(ids).where(Run.id == root_run_id).correlate(None)
    beneath = select(Run.id).where(Run.root_run_id.in_(roots), Run.parent_run_id.is_not(None))
    return [roots, beneath]


def readable_by(reader: Principal) -> ColumnElement[bool]:
    """A preview runs with the requester's rights, but its result is for the approvers."""
    return true() if reader.can_read_all else and_(Run.owner_id == reader.id, ~Run.is_preview)


def visible_runs(reader: Principal) -> Select[Run]:
    return select(Run).where(Run.tenant_id == reader.tenant_id, readable_by(reader))


def visible_sessions(reader: Principal) -> Select[Session]:
    query = select(Session).where(Session.tenant_id == reader.tenant_id)
    return query if reader.can_read_all else query.where(Session.owner_id == reader.id)


async def get(tx: Tx, reader: Principal, run_id: str) -> Run:
    query = select(Run).where(Run.id == run_id).options(undefer_group("content"))
    return require_visible(await tx.scalar(query), reader, run_id)


def require_visible(run: Run | None, reader: Principal, run_id: str) -> Run:
    if run is None or not may_read(reader, run):
        raise no_such_run(run_id)
    return run


def may_read(reader: Principal, run: Run) -> bool:
    is_own = run.owner_id == reader.id and not run.is_preview
    return run.tenant_id == reader.tenant_id and (reader.can_read_all or is_own)


def no_such_run(run_id: str) -> NotFound:
    return NotFound(f"You have no run with the id {run_id!r}.")


async def get_session(tx: Tx, reader: Principal, session_id: str) -> Session:
    query = visible_sessions(reader).where(Session.id == session_id)
    if not reader.can_read_all:
        first = select(Run).filter_by(tenant_id=reader.tenant_id, session_id=session_id, number=1)
        query = query.where(~first.where(Run.is_preview).exists())
    if (session := await tx.scalar(query)) is None:
        raise NotFound(f"You have no session with the id {session_id!r}.")
    return session


async def find_idempotency_key(tx: Tx, key: str) -> IdempotencyKey | None:
    return await tx.find(IdempotencyKey, key=key)


def add_idempotency_key(tx: Tx, run: Run, key: str, request_digest: str | None = None) -> None:
    tx.add(IdempotencyKey(run_id=run.id, key=key, request_digest=request_digest))


def set_status(tx: Tx, run: Run, status: RunStatus) -> None:
    if run.status != status:
        run.status = status
        rests = status in (RunStatus.PAUSED, RunStatus.AWAITING_INPUT)
        if rests != bool(run.resting_since):
            run.rested_before = (
                run.waited_seconds() if run.resting_since else run.rested_before or 0
            )
            run.resting_since = now() if rests else None
        if run.is_stored:
            tx.notify(status_topic(run.id))


def status_topic(run_id: str) -> str:
    return f"status:{run_id}"


def _first_live_run(tenant_id: str, agent_ids: list[str]) -> Select[Run]:
    live = select(Run).filter_by(tenant_id=tenant_id, finished_at=None)
    return live.where(Run.agent_id.in_(agent_ids)).limit(1)


async def has_live_runs(tx: Tx, agent: Agent) -> bool:
    return await tx.scalar(_first_live_run(agent.tenant_id, [agent.id])) is not None


async def forbid_deleting_agents_in_use(change: Change) -> None:
    """A live run keeps its agent's old address but uses its current grants, so both must remain."""
    deleted = change.deleted("agents")
    if deleted and (run := await change.tx.scalar(_first_live_run(change.tenant_id, deleted))):
        raise Conflict(
            f"The agent {run.agent_id!r} has runs that have not ended, such as {run.id}. "
            "Cancel them first.",
            code="agent_in_use",
        )
