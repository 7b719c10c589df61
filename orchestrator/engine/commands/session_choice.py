"""Chooses the session that a run joins, and the other sessions whose history it reads."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import select

from orchestrator.domain.errors import Conflict, NotFound
from orchestrator.domain.flows import ContextMode, HistoryRange
from orchestrator.domain.json import digest
from orchestrator.domain.model import Id, Model
from orchestrator.engine.runs import transcript
from orchestrator.engine.runs.tables import Run, Session
from orchestrator.infra.db.database import Tx

MAX_PHASES = 16


class OpenPhase(Model):
    id: Id
    share_context: bool = True


@dataclass(frozen=True)
class SessionChoice:
    session_id: str | None
    """None means a new session."""
    is_private: bool
    earlier_sessions: Sequence[str] = ()
    """The sessions whose history the agent reads before this one's."""


def choose_session(
    session_id: str | None, phases: Sequence[OpenPhase], context: ContextMode | None, owner_id: str
) -> SessionChoice:
    """Chooses the session for a run.

    A phase's scratch history is a private session, with an id that no caller can send.
    """
    if context == "isolated":
        return SessionChoice(None, is_private=True)
    scratch = (
        f"phase~{digest([owner_id, session_id, p.id])[:32]}" for p in phases if p.share_context
    )
    layers = [*([session_id] if session_id else []), *scratch]
    if context == "snapshot" or (phases and not phases[-1].share_context):
        return SessionChoice(None, is_private=True, earlier_sessions=layers)
    return SessionChoice(
        layers[-1] if layers else None, is_private=bool(phases), earlier_sessions=layers[:-1]
    )


async def find_own_session(tx: Tx, run: Run, id: str) -> Session | None:
    session = await tx.get(Session, (run.tenant_id, id))
    if session is None:
        return None
    is_hidden = session.is_private and not id.startswith("phase~")
    if is_hidden or (session.owner_id, session.user_id) != (run.owner_id, run.user_id):
        raise NotFound(f"The session {id!r} is not yours. Choose another `sessionId`.")
    return session


async def earlier_history(tx: Tx, run: Run, choice: SessionChoice) -> list[HistoryRange]:
    excerpts = []
    for id in choice.earlier_sessions:
        if session := await find_own_session(tx, run, id):
            excerpts += await transcript.excerpts_of(tx, session)
    return excerpts


async def require_same_retention(tx: Tx, run: Run, session: Session) -> None:
    """Refuses a different policy, because the last run's retention applies to the whole session."""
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
