"""A session's messages, in the order in which a model expects them."""

from sqlalchemy import Select, bindparam, select

from orchestrator.domain.json import compact
from orchestrator.domain.messages import Message
from orchestrator.domain.runs import Failure
from orchestrator.engine.runs.tables import Part, Run, Session, TranscriptEntry
from orchestrator.infra.db.database import Tx
from orchestrator.infra.db.paging import Page, Paging, cursor_at, position_of
from orchestrator.infra.db.tables import new_id

_ORDER = (
    TranscriptEntry.run_number,
    TranscriptEntry.segment,
    TranscriptEntry.part,
    TranscriptEntry.position,
    TranscriptEntry.seq,
)
_IS_FOR_AGENT = TranscriptEntry.part != Part.NOTES
_FOR_AGENT = (
    select(TranscriptEntry.message)
    .filter_by(tenant_id=bindparam("tenant"), session_id=bindparam("session"))
    .where(_IS_FOR_AGENT)
    .order_by(*_ORDER)
)


def add(tx: Tx, run: Run, segment: int, part: Part, message: Message, position: int = 0) -> None:
    tx.add(
        TranscriptEntry(
            run_id=run.id,
            id=message.id,
            tenant_id=run.tenant_id,
            session_id=run.session_id,
            run_number=run.number,
            segment=segment,
            part=part,
            position=position,
            message=message,
        )
    )


def failed_call(tool_call_id: str, failure: Failure) -> Message:
    return Message(
        id=new_id(),
        role="tool",
        tool_call_id=tool_call_id,
        content=compact({"error": failure.dump()}),
        error=f"{failure.code}: {failure.message}",
    )


async def of_session(tx: Tx, tenant_id: str, session_id: str) -> list[Message]:
    return [entry.message for entry in await tx.scalars(in_order(tenant_id, session_id))]


async def of_run(tx: Tx, run: Run) -> list[Message]:
    query = in_order(run.tenant_id, run.session_id).filter_by(run_number=run.number)
    return [entry.message for entry in await tx.scalars(query)]


async def for_agent(tx: Tx, run: Run) -> list[Message]:
    return list(await tx.scalars(_FOR_AGENT, {"tenant": run.tenant_id, "session": run.session_id}))


def meant_for_agent(run: Run) -> Select[TranscriptEntry]:
    return in_order(run.tenant_id, run.session_id).where(_IS_FOR_AGENT)


def newest_first(query: Select[TranscriptEntry]) -> Select[TranscriptEntry]:
    return query.order_by(None).order_by(*(column.desc() for column in _ORDER))


async def page(tx: Tx, session: Session, paging: Paging) -> Page[Message]:
    skipped = position_of(paging.cursor) if paging.cursor else 0
    query = in_order(session.tenant_id, session.id).offset(skipped).limit(paging.limit + 1)
    messages = [entry.message for entry in await tx.scalars(query)]
    more = len(messages) > paging.limit
    return Page(messages[: paging.limit], cursor_at(skipped + paging.limit) if more else None)


def in_order(tenant_id: str, session_id: str) -> Select[TranscriptEntry]:
    query = select(TranscriptEntry).filter_by(tenant_id=tenant_id, session_id=session_id)
    return query.order_by(*_ORDER)
