"""Finds an AG-UI thread's session, and that session's runs, surfaces and messages."""

from dataclasses import dataclass

from sqlalchemy import Select, bindparam, select
from sqlalchemy.orm import undefer

from orchestrator.api.agui.tables import Position, Thread
from orchestrator.domain.clock import now
from orchestrator.domain.json import Json, digest
from orchestrator.domain.principals import Principal
from orchestrator.domain.runs import RunStatus
from orchestrator.engine.calls.tables import Call
from orchestrator.engine.runs.tables import FlowRun, Run, Session, TranscriptEntry, Turn
from orchestrator.engine.surfaces.tables import Kind, Surface, SurfaceStatus
from orchestrator.infra.db.database import Database, Tx, lock_key
from orchestrator.infra.db.prepared import Query
from orchestrator.infra.db.tables import new_id

# Every request runs these, and building a statement costs more than running it.
_IN_SESSION: dict[str, object] = {
    "tenant_id": bindparam("tenant"),
    "session_id": bindparam("session"),
}
_RUNS = select(Run).filter_by(**_IN_SESSION)
_SESSION = select(Session).filter_by(tenant_id=bindparam("tenant"), id=bindparam("session"))
_RUNS_IN_OWN_SESSION = Query(
    _SESSION.with_only_columns(Session.runs).filter_by(
        owner_id=bindparam("user"),
        user_id=bindparam("user"),
        agent_id=bindparam("agent"),
        is_private=False,
    )
)
_RUN_ID = Query(_RUNS.filter_by(number=bindparam("number")).with_only_columns(Run.id))
_STARTED_BY = _RUNS.filter_by(input_id=bindparam("message")).options(undefer(Run.input))
_PENDING = (
    select(Surface, Run.lineage, FlowRun.assignment, Call.declared_id)
    .join(Run, Run.id == Surface.run_id)
    .outerjoin(Run.flow)
    .outerjoin(Call, Call.id == Surface.call_id)
    .where(Surface.root_run_id.in_(_RUNS.with_only_columns(Run.id).correlate(None)))
    .where(Surface.status == SurfaceStatus.PENDING)
    .order_by(Surface.seq)
)
_MESSAGE_IDS = select(TranscriptEntry.id).filter_by(**_IN_SESSION)
_BEGUN = _RUNS.filter_by(finished_at=None).where(Run.status != RunStatus.QUEUED)
_STATES = _SESSION.with_only_columns(Session.state, Turn.run_id, Turn.state).outerjoin_from(
    Session, Turn, Turn.run_id.in_(_BEGUN.with_only_columns(Run.id))
)


@dataclass(frozen=True)
class PendingSurface:
    """A surface that waits for an answer, and how it appears to the client."""

    surface: Surface
    path: list[str]
    """The run ids from the root run down to the run that asks."""
    tool_call_id: str | None
    """Set only if the client has seen the call or has to run it."""
    is_seen: bool


async def find_or_add(
    tx: Tx, actor: Principal, agent_id: str, thread_id: str
) -> tuple[Thread, bool]:
    """Returns the thread, and whether it is new and has no session to look up yet."""
    key = digest([actor.tenant_id, actor.id, agent_id, thread_id])
    await tx.guard(lock_key(key))
    if thread := await tx.get(Thread, key):
        return thread, False
    thread = Thread(
        key=key,
        tenant_id=actor.tenant_id,
        session_id=new_id(),
        position=Position(run_number=1),
        is_streaming=False,
        created_at=now(),
    )
    own = {"tenant": actor.tenant_id, "session": thread_id, "user": actor.id, "agent": agent_id}
    if session := await tx.rows(_RUNS_IN_OWN_SESSION, **own):
        thread.session_id = thread_id
        thread.position = await _current_position(tx, thread, session[0][0])
    tx.add(thread)
    return thread, not session


async def _current_position(tx: Tx, thread: Thread, runs: int) -> Position:
    """Returns the start of the live run, or else the end of the last run."""
    if live := await tx.scalar(runs_of(thread).filter_by(finished_at=None).order_by(Run.number)):
        return Position(run_number=live.number)
    last = (await tx.scalars(runs_of(thread).filter_by(number=runs))).one()
    return Position(run_number=last.number, after=last.last_event - 1, told_end=True)


async def run_id(database: Database, thread: Thread, number: int) -> str | None:
    found = await database.fetch(_RUN_ID, number=number, **_session_of(thread))
    return found[0][0] if found else None


def runs_of(thread: Thread) -> Select[Run]:
    return select(Run).filter_by(tenant_id=thread.tenant_id, session_id=thread.session_id)


def surfaces_of(thread: Thread) -> Select[Surface]:
    roots = runs_of(thread).with_only_columns(Run.id).correlate(None)
    return select(Surface).where(Surface.root_run_id.in_(roots))


async def pending(tx: Tx, thread: Thread) -> list[PendingSurface]:
    found = []
    for surface, lineage, part, declared_id in await tx.execute(_PENDING, _session_of(thread)):
        call_id = declared_id or (surface.question.tool_call_id if surface.question else None)
        is_relayed = part and part.audience == surface.root_run_id and part.shows != "phases"
        is_seen = bool(is_relayed or not lineage)
        named = call_id if is_seen or surface.kind is Kind.CLIENT_TOOL else None
        found.append(PendingSurface(surface, [*lineage, surface.run_id], named, is_seen))
    return found


async def message_ids(tx: Tx, thread: Thread) -> set[str]:
    return set(await tx.scalars(_MESSAGE_IDS, _session_of(thread)))


async def run_started_by(tx: Tx, thread: Thread, message_id: str | None) -> Run | None:
    return await tx.scalar(_STARTED_BY, {**_session_of(thread), "message": message_id})


async def state(tx: Tx, thread: Thread) -> Json:
    """Returns the agent's state: the live run's, or else the session's."""
    for stored, live_run_id, live in await tx.execute(_STATES, _session_of(thread)):
        return live if live_run_id else stored
    return None


def _session_of(thread: Thread) -> dict[str, str]:
    return {"tenant": thread.tenant_id, "session": thread.session_id}
