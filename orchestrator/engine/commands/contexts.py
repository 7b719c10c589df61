"""Which session a run joins, and which history it reads beside that session's own."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import select

from orchestrator.domain.errors import Conflict, NotFound
from orchestrator.domain.json import digest
from orchestrator.domain.model import Id, Model
from orchestrator.domain.steps import Context, Excerpt
from orchestrator.engine.runs import history
from orchestrator.engine.runs.tables import Run, Session
from orchestrator.infra.db.database import Tx

MAX_PHASES = 16


class OpenPhase(Model):
    id: Id
    share_context: bool = True


@dataclass(frozen=True)
class Seat:
    session_id: str | None
    """None for a new one."""
    is_private: bool
    beneath: Sequence[str] = ()
    """The sessions whose history comes first."""


def seat_in(
    session_id: str | None, phases: Sequence[OpenPhase], context: Context | None, owner_id: str
) -> Seat:
    """A phase's scratch history is a private session, under an id that no caller can give."""
    if context == "isolated":
        return Seat(None, is_private=True)
    scratch = (
        f"phase~{digest([owner_id, session_id, p.id])[:32]}" for p in phases if p.share_context
    )
    layers = [*([session_id] if session_id else []), *scratch]
    if context == "snapshot" or (phases and not phases[-1].share_context):
        return Seat(None, is_private=True, beneath=layers)
    return Seat(layers[-1] if layers else None, is_private=bool(phases), beneath=layers[:-1])


async def own_session(tx: Tx, run: Run, id: str) -> Session | None:
    session = await tx.get(Session, (run.tenant_id, id))
    if session is None:
        return None
    is_hidden = session.is_private and not id.startswith("phase~")
    if is_hidden or (session.owner_id, session.user_id) != (run.owner_id, run.user_id):
        raise NotFound(f"The session {id!r} is not yours. Choose another `sessionId`.")
    return session


async def earlier_history(tx: Tx, run: Run, seat: Seat) -> list[Excerpt]:
    excerpts = []
    for id in seat.beneath:
        if session := await own_session(tx, run, id):
            excerpts += await history.as_it_stands(tx, session)
    return excerpts


async def require_same_retention(tx: Tx, run: Run, session: Session) -> None:
    """A session's last run says how long all of it is kept."""
    if run.agent_id == session.agent_id:
        return
    last = select(Run).filter_by(
        tenant_id=run.tenant_id, session_id=session.id, number=session.runs
    )
    if (await tx.scalars(last)).one().retention != run.retention:
        raise Conflict(
            f"{run.agent_id} has another `retention` than the session {session.id!r}. "
            "Use another session for it.",
            code="other_agent",
        )
